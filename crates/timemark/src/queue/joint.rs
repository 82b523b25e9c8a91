//! Several vendors' tracers as one, for one sink.

use std::sync::{Arc, Mutex};

use timemark_core::{Activity, Capture, Error, Moment, Rest, Result, TraceSink, Tracer};

use crate::lock::lock;

pub(super) struct JointTracer {
    tracers: Vec<Box<dyn Tracer>>,
    joint: Arc<Mutex<Joint>>,
}

/// Its lock gives the sink one call at a time.
struct Joint {
    sink: Arc<dyn TraceSink>,
    /// `None` for a tracer that did not start.
    parts: Vec<Option<Progress>>,
    told: Moment,
}

struct Progress {
    complete: Moment,
    is_dormant: fn() -> bool,
}

/// The sink of one vendor's tracer.
struct Part {
    joint: Arc<Mutex<Joint>>,
    index: usize,
}

impl JointTracer {
    pub(super) fn new(sink: Arc<dyn TraceSink>) -> Self {
        let (tracers, parts, told) = Default::default();
        let joint = Arc::new(Mutex::new(Joint { sink, parts, told }));
        Self { tracers, joint }
    }

    /// Adds a tracer. While it `is_dormant` it can have seen no launch, and holds up no other.
    pub(super) fn start(
        &mut self,
        trace: impl FnOnce(Arc<dyn TraceSink>) -> Result<Box<dyn Tracer>>,
        is_dormant: fn() -> bool,
    ) -> Result<()> {
        let (joint, complete) = (self.joint.clone(), Moment::default());
        let index = lock(&joint).parts.len();
        lock(&joint).parts.push(Some(Progress {
            complete,
            is_dormant,
        }));
        let started = trace(Arc::new(Part { joint, index }));
        (self.tracers).push(started.inspect_err(|_| lock(&self.joint).parts[index] = None)?);
        Ok(())
    }

    /// One's failure does not keep the call from the others.
    fn each(&self, call: impl Fn(&dyn Tracer) -> Result<()>) -> Result<()> {
        let outcomes = Vec::from_iter(self.tracers.iter().map(|tracer| call(&**tracer)));
        outcomes.into_iter().collect()
    }
}

impl Tracer for JointTracer {
    fn set_recording(&self, on: bool) -> Result<()> {
        self.each(|tracer| tracer.set_recording(on))
    }

    fn rest(&self) -> Result<Rest> {
        let rests = Vec::from_iter(self.tracers.iter().map(|tracer| tracer.rest()));
        (rests.into_iter()).try_fold(Rest::Free, |all, rest| Ok(all.max(rest?)))
    }

    fn flush(&self) -> Result<()> {
        self.each(|tracer| tracer.flush())
    }

    fn force_flush(&self) -> Result<()> {
        self.each(|tracer| tracer.force_flush())
    }
}

impl TraceSink for Part {
    fn add(&self, activities: &[Activity]) {
        lock(&self.joint).sink.add(activities);
    }

    fn complete_before(&self, moment: Moment) {
        let mut joint = lock(&self.joint);
        if let Some(own) = &mut joint.parts[self.index] {
            own.complete = moment;
        }
        let awake = (joint.parts.iter().flatten()).filter(|part| !(part.is_dormant)());
        let complete = awake.map(|part| part.complete).min().unwrap_or(moment);
        if complete > joint.told {
            joint.told = complete;
            joint.sink.complete_before(complete);
        }
    }

    fn lose(&self, why: Error) {
        lock(&self.joint).sink.lose(why);
    }

    fn add_capture(&self, capture: &Capture) {
        lock(&self.joint).sink.add_capture(capture);
    }

    fn drop_capture(&self, id: u64, moment: Moment) {
        lock(&self.joint).sink.drop_capture(id, moment);
    }
}

#[cfg(test)]
mod tests {
    use timemark_core::ErrorKind;

    use super::*;

    #[derive(Default)]
    struct Told(Mutex<Vec<u64>>);

    impl TraceSink for Told {
        fn add(&self, _: &[Activity]) {}

        fn complete_before(&self, moment: Moment) {
            lock(&self.0).push(moment.order);
        }

        fn lose(&self, _: Error) {}
    }

    /// Each flush completes it to the next of its orders.
    struct Scripted(Arc<dyn TraceSink>, Mutex<Vec<u64>>);

    impl Tracer for Scripted {
        fn set_recording(&self, _: bool) -> Result<()> {
            Ok(())
        }

        fn flush(&self) -> Result<()> {
            let order = lock(&self.1).remove(0);
            self.0.complete_before(Moment { order, ns: 0 });
            Ok(())
        }

        fn force_flush(&self) -> Result<()> {
            self.flush()
        }
    }

    #[test]
    fn it_is_complete_as_far_as_all_that_started_and_are_awake() {
        let told = Arc::new(Told::default());
        let mut joint = JointTracer::new(told.clone());
        let scripted = |orders: [u64; 3]| {
            move |sink| Ok(Box::new(Scripted(sink, Mutex::new(orders.into()))) as Box<dyn Tracer>)
        };
        joint.start(scripted([5, 9, 30]), || false).unwrap();
        let absent = |_| Err(Error::new(ErrorKind::DriverMissing, "absent"));
        joint.start(absent, || false).unwrap_err();
        joint.start(scripted([1, 1, 1]), || true).unwrap();
        joint.start(scripted([7, 7, 20]), || false).unwrap();
        (0..3).for_each(|_| joint.flush().unwrap());
        assert_eq!(*lock(&told.0), [5, 7, 20]);
    }
}
