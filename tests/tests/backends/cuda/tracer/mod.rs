//! The tracer itself, with a sink that holds it to its contract.

/// Makes each `fn()` a test in a process of its own, on the stand-in and on a GPU.
#[cfg(target_os = "linux")]
macro_rules! processes {
    ($($name:ident),* $(,)?) => {
        mod stand_in {$(
            #[test]
            fn $name() {
                super::run(super::$name, |child| child.stand_in(&super::stand_in(&["recent"])))
                    .inspect(|outcome| _ = outcome.assert_no_violation());
            }
        )*}
        mod hardware {$(
            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn $name() {
                let _alone = super::alone();
                super::run(super::$name, |child| child);
            }
        )*}
    };
}

#[cfg(target_os = "linux")]
mod faults;
mod graphs;
mod launches;
#[cfg(target_os = "linux")]
mod leaving;
#[cfg(target_os = "linux")]
mod process;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use timemark::backend::{
    Activity, Capture, Moment, QueueBackend, TraceSink, Tracer, host_ns, thread_number,
};

use super::*;
use crate::conformance::MS;

#[derive(Default)]
struct Told {
    activities: Vec<Activity>,
    complete: Moment,
    losses: Vec<Error>,
    captures: BTreeMap<u64, Capture>,
    dropped: BTreeMap<u64, Moment>,
    /// A panic in the sink would be caught.
    breaches: Vec<String>,
}

#[derive(Default)]
struct Sink(Mutex<Told>);

impl TraceSink for Sink {
    fn add(&self, activities: &[Activity]) {
        let told = &mut *self.0.lock().unwrap();
        for activity in activities {
            let moment = activity.launch.moment;
            let is_replayable = |(id, index): (u64, u32)| {
                let has_node = |capture: &Capture| (index as usize) < capture.nodes.len();
                told.captures.get(&id).is_some_and(has_node)
                    && told
                        .dropped
                        .get(&id)
                        .is_none_or(|&dropped| moment < dropped)
            };
            let is_late = moment < told.complete || moment.ns < told.complete.ns;
            if is_late || !activity.node.is_none_or(is_replayable) {
                (told.breaches).push(format!("{activity:?} after {:?}", told.complete));
            }
        }
        told.activities.extend_from_slice(activities);
    }

    fn complete_before(&self, moment: Moment) {
        let told = &mut *self.0.lock().unwrap();
        if moment < told.complete {
            told.breaches.push(format!("back to {moment:?}"));
        }
        told.complete = moment;
    }

    fn lose(&self, why: Error) {
        self.0.lock().unwrap().losses.push(why);
    }

    fn add_capture(&self, capture: &Capture) {
        (self.0.lock().unwrap().captures).insert(capture.id, capture.clone());
    }

    fn drop_capture(&self, id: u64, moment: Moment) {
        let told = &mut *self.0.lock().unwrap();
        if told.dropped.insert(id, moment).is_some() || !told.captures.contains_key(&id) {
            told.breaches.push(format!("capture {id} is dropped amiss"));
        }
    }
}

struct Traced {
    tracer: Box<dyn Tracer>,
    sink: Arc<Sink>,
}

impl Traced {
    fn start() -> Self {
        let sink = Arc::new(Sink::default());
        let tracer = timemark::cuda::trace(sink.clone()).unwrap();
        Self { tracer, sink }
    }

    #[track_caller]
    fn told(&self) -> MutexGuard<'_, Told> {
        let told = self.sink.0.lock().unwrap();
        assert!(told.breaches.is_empty(), "{:?}", told.breaches.first());
        told
    }

    /// Flushes, and says whether that completed everything.
    fn flush(&self) -> bool {
        let before = Moment::now();
        self.tracer.flush().unwrap();
        self.told().complete > before
    }

    /// The new activities, in the order of their launches and nodes. All work has been waited for.
    #[track_caller]
    fn take(&self) -> Vec<Activity> {
        assert!(self.flush(), "nothing is outstanding");
        let mut told = self.told();
        assert_eq!(told.losses, []);
        (told.activities).sort_by_key(|activity| (activity.launch.moment, activity.node));
        std::mem::take(&mut told.activities)
    }
}

#[cfg(target_os = "linux")]
fn run(case: fn(), prepare: impl FnOnce(Process) -> Process) -> Option<Outcome> {
    if is_child() {
        case();
        return None;
    }
    let outcome = prepare(Process::this_test())
        .deadline(Duration::from_secs(100))
        .run();
    outcome.assert_success();
    Some(outcome)
}

fn during(work: impl FnOnce()) -> Range<Moment> {
    let began = Moment::now();
    work();
    began..Moment::now()
}

fn number_of(queue: &Queue) -> u64 {
    let backend = queue.backend::<CudaQueue>().unwrap();
    backend.traced_queue().unwrap().unwrap()
}

/// How long it ran, in whole tens of microseconds: the spins here are told apart by that.
fn tens_of_us(activity: &Activity) -> i64 {
    let time = activity.time_ns.as_ref().unwrap();
    (time.end - time.start + 3000) / 10_000
}
