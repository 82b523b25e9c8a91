//! The sinks of all tracers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use timemark_core::{Activity, Capture, Error, Moment, TraceSink};

use super::error::panicked;
use super::graphs::News;

struct Listener {
    sink: Arc<dyn TraceSink>,
    /// When its tracer started, which no other did. It is told of no earlier launch.
    since: Moment,
}

#[derive(Default)]
pub(super) struct Sinks {
    all: Vec<Listener>,
    /// The latest that they were told.
    pub(super) complete: Moment,
}

impl Sinks {
    /// Adds a sink, which learns of the `captures` that came before it. Gives its key.
    pub(super) fn insert(&mut self, sink: Arc<dyn TraceSink>, captures: &[Arc<Capture>]) -> Moment {
        let since = Moment::now();
        let listener = Listener { sink, since };
        listener.tell(|sink| {
            captures
                .iter()
                .for_each(|capture| sink.add_capture(capture))
        });
        self.all.push(listener);
        since
    }

    /// The caller drops it, with no lock held.
    pub(super) fn remove(&mut self, key: Moment) -> Option<Arc<dyn TraceSink>> {
        let index = self.all.iter().position(|listener| listener.since == key)?;
        Some(self.all.remove(index).sink)
    }

    pub(super) fn add(&self, activities: &[Activity]) {
        let Some(earliest) = activities.iter().map(|one| one.launch.moment).min() else {
            return;
        };
        for listener in &self.all {
            if earliest > listener.since {
                listener.tell(|sink| sink.add(activities));
            } else {
                let own = (activities.iter()).filter(|one| one.launch.moment > listener.since);
                listener.tell(|sink| sink.add(&Vec::from_iter(own.cloned())));
            }
        }
    }

    pub(super) fn announce(&self, news: Vec<News>) {
        for news in news {
            let moment = Moment::now();
            self.tell(|sink| match &news {
                News::Captured(capture) => sink.add_capture(capture),
                News::Dropped(id) => sink.drop_capture(*id, moment),
            });
        }
    }

    pub(super) fn complete_before(&mut self, moment: Moment) {
        if moment > self.complete {
            self.complete = moment;
            self.tell(|sink| sink.complete_before(moment));
        }
    }

    pub(super) fn lose(&self, why: &Error) {
        self.tell(|sink| sink.lose(why.clone()));
    }

    fn tell(&self, call: impl Fn(&dyn TraceSink)) {
        self.all.iter().for_each(|listener| listener.tell(&call));
    }
}

impl Listener {
    /// A sink that panics loses what it was being told, and the others lose nothing.
    fn tell(&self, call: impl FnOnce(&dyn TraceSink)) {
        if catch_unwind(AssertUnwindSafe(|| call(&*self.sink))).is_err() {
            _ = catch_unwind(AssertUnwindSafe(|| self.sink.lose(panicked())));
        }
    }
}
