//! The queues of one device, and their lanes.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::lane::Lane;
use crate::Queue;
use crate::profiler::link::{DriverContext, Link};
use crate::profiler::shared::Shared;
use crate::profiler::span::Span;
use crate::queue::QueueKey;

#[derive(Default)]
pub(super) struct Lanes {
    /// In order of creation. A lane outlives its tracks, so that a track for each request is cheap.
    lanes: BTreeMap<u64, Arc<Lane>>,
    /// By the address of a link, which its lanes keep alive, and a thread's slot or a root.
    numbers: FxHashMap<(usize, u32), u64>,
    links: FxHashMap<QueueKey, Weak<Link>>,
    contexts: FxHashMap<u64, Weak<DriverContext>>,
    /// The spans that retired lanes still had for the user's callback.
    pub(super) left_spans: Vec<Span>,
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

    /// Adds a track to a lane, if that exists. It is under this lock, or a sweep could retire it.
    pub(super) fn attach(&self, link: &Arc<Link>, part: u32) -> Option<Arc<Lane>> {
        let lane = &self.lanes[self.numbers.get(&(Arc::as_ptr(link).addr(), part))?];
        lane.attach();
        Some(lane.clone())
    }

    /// Adds a lane, with its first track.
    pub(super) fn add(&mut self, part: u32, lane: Lane) -> Arc<Lane> {
        let (lane, number) = (Arc::new(lane), self.created);
        self.created += 1;
        (self.numbers).insert((Arc::as_ptr(&lane.link).addr(), part), number);
        self.lanes.insert(number, lane.clone());
        if number > 0 {
            self.lanes.get(&0).inspect(|first| first.note_company());
            lane.note_company();
        }
        lane.attach();
        lane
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
        (retired.iter()).for_each(|(_, lane)| lane.take_spans(&mut self.left_spans));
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
