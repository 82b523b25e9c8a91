//! Which call each thread had open, and when.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use timemark_core::{Launch, Moment};

/// Queues whose last launcher is remembered. A program may create and destroy any number.
const MOST_QUEUES: usize = 4096;

/// What a thread was in.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Place {
    #[default]
    Outside,
    Call(u64),
    /// The profiler's own work.
    Ours,
}

/// A value, from each of some moments on.
#[derive(Default)]
pub(super) struct History<T>(VecDeque<(Moment, T)>);

#[derive(Default)]
pub(super) struct Threads {
    threads: FxHashMap<u64, Thread>,
    /// For each queue, the last thread that launched on it with a region open.
    pub(super) stand_ins: FxHashMap<u64, u64>,
}

#[derive(Default)]
struct Thread {
    /// The ids of its open calls, which rise. The last is the innermost.
    open: VecDeque<u64>,
    places: History<Place>,
}

impl<T: Copy + Default> History<T> {
    pub(super) fn push(&mut self, moment: Moment, value: T) {
        self.0.push_back((moment, value));
    }

    pub(super) fn last(&self) -> Option<T> {
        self.0.back().map(|&(_, value)| value)
    }

    /// The value at `moment`, and since when it had held.
    pub(super) fn at(&self, moment: Moment) -> (Moment, T) {
        let after = self.0.partition_point(|(from, _)| *from < moment);
        (after.checked_sub(1).map(|at| self.0[at])).unwrap_or_default()
    }

    /// Parts a stretch of time by its values.
    pub(super) fn during(&self, time_ns: Range<i64>) -> impl Iterator<Item = (Range<i64>, T)> {
        let (mut from_ns, to_ns) = (time_ns.start, time_ns.end);
        let mut next = self.0.partition_point(|(from, _)| from.ns <= from_ns);
        std::iter::from_fn(move || {
            (from_ns < to_ns).then(|| {
                let value = next
                    .checked_sub(1)
                    .map_or_else(T::default, |at| self.0[at].1);
                let until_ns = self.0.get(next).map_or(to_ns, |(at, _)| at.ns.min(to_ns));
                let part = from_ns..until_ns.max(from_ns);
                (from_ns, next) = (part.end, next + 1);
                (part, value)
            })
        })
    }

    /// Forgets what held only before both the order and the time of `moment`.
    pub(super) fn trim(&mut self, moment: Moment) {
        let is_past = |(from, _): &(Moment, T)| from.order < moment.order && from.ns <= moment.ns;
        let past = self.0.partition_point(is_past);
        self.0.drain(..past.saturating_sub(1));
    }
}

impl Threads {
    pub(super) fn open(&mut self, thread: u64, moment: Moment, id: u64) {
        let thread = self.threads.entry(thread).or_default();
        thread.open.push_back(id);
        thread.places.push(moment, Place::Call(id));
    }

    pub(super) fn close(&mut self, thread: u64, id: u64, moment: Moment) {
        let thread = self.threads.entry(thread).or_default();
        if let Ok(at) = thread.open.binary_search(&id) {
            thread.open.remove(at);
        }
        thread.places.push(moment, thread.innermost());
    }

    pub(super) fn set_ours(&mut self, thread: u64, moment: Moment, is_ours: bool) {
        let thread = self.threads.entry(thread).or_default();
        let place = match is_ours {
            true => Place::Ours,
            false => thread.innermost(),
        };
        thread.places.push(moment, place);
    }

    /// The call that a launch belongs to, and the thread that answers for it. Launches come in order.
    pub(super) fn owner(&mut self, launch: &Launch) -> (Option<u64>, u64) {
        let call_on = |thread| match self.threads.get(&thread)?.places.at(launch.moment) {
            (_, Place::Call(id)) => Some(id),
            _ => None,
        };
        if let Some(id) = call_on(launch.thread) {
            if self.stand_ins.len() > MOST_QUEUES {
                self.stand_ins.clear();
            }
            self.stand_ins.insert(launch.queue, launch.thread);
            return (Some(id), launch.thread);
        }
        let stand_in = self.stand_ins.get(&launch.queue);
        match stand_in.map(|&thread| (call_on(thread), thread)) {
            Some((None, _)) if self.threads.contains_key(&launch.thread) => (None, launch.thread),
            owner => owner.unwrap_or((None, launch.thread)),
        }
    }

    /// Where `thread` was during some time.
    pub(super) fn during(
        &self,
        thread: u64,
        time_ns: Range<i64>,
    ) -> impl Iterator<Item = (Range<i64>, Place)> {
        static NONE: History<Place> = History(VecDeque::new());
        let places = self.threads.get(&thread).map(|thread| &thread.places);
        places.unwrap_or(&NONE).during(time_ns)
    }

    pub(super) fn trim(&mut self, moment: Moment) {
        self.threads.retain(|_, thread| {
            thread.places.trim(moment);
            thread.places.0.len() > 1 || thread.places.last() != Some(Place::Outside)
        });
    }
}

impl Thread {
    fn innermost(&self) -> Place {
        (self.open.back()).map_or(Place::Outside, |&id| Place::Call(id))
    }
}
