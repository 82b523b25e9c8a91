//! The queues of one device, and their lanes.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use crate::Queue;
use crate::profiler::link::{DriverContext, Link};
use crate::profiler::shared::Shared;
use crate::profiler::timer::KernelTimer;
use crate::profiler::track::{Lane, Watched};
use crate::queue::QueueKey;

#[derive(Default)]
pub(super) struct Lanes {
    /// In order of creation. A lane outlives its tracks, so that a track for each request is cheap.
    lanes: BTreeMap<u64, Arc<Lane>>,
    /// By the address of a link, which its lanes keep alive, and a thread's berth.
    numbers: FxHashMap<(usize, Option<u32>), u64>,
    links: FxHashMap<QueueKey, Weak<Link>>,
    contexts: FxHashMap<u64, Weak<DriverContext>>,
    created: u64,
    /// The size at which to look for lanes that are done with.
    sweep_at: usize,
}

impl Lanes {
    pub(super) fn link(&mut self, queue: &Queue, shared: &Shared) -> Arc<Link> {
        if let Some(link) = self.links.get(queue.key()).and_then(Weak::upgrade) {
            return link;
        }
        let known = self.contexts.entry(queue.info().context()).or_default();
        let context = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&context);
        let link = Arc::new(Link::new(queue, context, shared.problems.clone()));
        self.links
            .insert(queue.key().clone(), Arc::downgrade(&link));
        link
    }

    pub(super) fn unlink(&mut self, queue: &Queue) -> Option<Arc<Link>> {
        self.links.remove(queue.key())?.upgrade()
    }

    pub(super) fn lane(
        &mut self,
        link: &Arc<Link>,
        berth: Option<u32>,
        shared: &Arc<Shared>,
        kernels: &Arc<KernelTimer<Watched>>,
    ) -> Arc<Lane> {
        let key = (Arc::as_ptr(link).addr(), berth);
        let number = *self.numbers.entry(key).or_insert(self.created);
        if number == self.created {
            self.created += 1;
            self.lanes
                .insert(number, Arc::new(Lane::new(shared, link, kernels)));
            if number > 0 {
                let company = [0, number].map(|number| self.lanes.get(&number));
                company
                    .into_iter()
                    .flatten()
                    .for_each(|lane| lane.note_company());
            }
        }
        self.lanes[&number].clone()
    }

    /// The lane that follows the one numbered `after`, which it then moves on.
    pub(super) fn next(&self, after: &mut Option<u64>) -> Option<Arc<Lane>> {
        let later = (after.map_or(Unbounded, Excluded), Unbounded);
        let (&number, lane) = self.lanes.range(later).next()?;
        *after = Some(number);
        Some(lane.clone())
    }

    pub(super) fn should_sweep(&self) -> bool {
        self.lanes.len().max(self.links.len()) >= self.sweep_at.max(16)
    }

    /// Takes out the lanes that `retire` is done with.
    pub(super) fn sweep(&mut self, mut retire: impl FnMut(&Lane) -> bool) -> Vec<(u64, Arc<Lane>)> {
        let retired = Vec::from_iter(self.lanes.extract_if(.., |_, lane| retire(lane)));
        self.numbers
            .retain(|_, number| self.lanes.contains_key(number));
        self.links.retain(|_, link| link.strong_count() > 0);
        self.contexts
            .retain(|_, context| context.strong_count() > 0);
        self.sweep_at = 2 * self
            .lanes
            .len()
            .max(self.links.len().saturating_sub(retired.len()))
            + 16;
        retired
    }
}
