//! Adds activities to the pairs of marks around them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::task::Poll;

use rustc_hash::FxHashMap;
use timemark_core::{Activity, Error, ErrorKind, Result};

use super::executed::Executed;

/// Activities wait for the earlier ones that may overlap them. Past this many, half go on without.
const MOST_HELD: usize = 1 << 17;
/// Queues whose last activity is remembered. A program may create and destroy any number.
const MOST_QUEUES: usize = 4096;

#[derive(Default)]
pub(super) struct Ledger {
    /// The pairs that may get more activities, by the order of their starts. Inner ones come later.
    pairs: BTreeMap<u64, Pair>,
    /// Those that will get no more.
    whole: FxHashMap<u64, Result<Executed>>,
    held: Vec<Activity>,
    /// For each queue, the latest stretch in which it was busy throughout.
    tails: FxHashMap<u64, Range<i64>>,
    paused: bool,
}

struct Pair {
    queue: u64,
    end: Option<u64>,
    keep_slices: usize,
    executed: Executed,
}

impl Ledger {
    pub(super) fn open(&mut self, queue: u64, start: u64, keep_slices: usize) -> bool {
        let pair = Pair {
            queue,
            end: None,
            keep_slices,
            executed: Executed::default(),
        };
        self.pairs.extend((!self.paused).then_some((start, pair)));
        !self.paused
    }

    pub(super) fn close(&mut self, start: u64, end: u64) {
        if let Some(pair) = self.pairs.get_mut(&start) {
            pair.end = Some(end);
        }
    }

    pub(super) fn take(&mut self, start: u64) -> Poll<Result<Option<Executed>>> {
        match self.pairs.contains_key(&start) {
            true => Poll::Pending,
            false => Poll::Ready(self.whole.remove(&start).transpose()),
        }
    }

    pub(super) fn release(&mut self, start: u64) {
        self.whole.remove(&start);
        self.pairs.remove(&start);
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        if paused {
            self.pairs.retain(|_, pair| pair.end.is_some());
        }
    }

    pub(super) fn closed(&self) -> usize {
        (self.pairs.values().filter(|pair| pair.end.is_some())).count()
    }

    pub(super) fn lose(&mut self, why: &Error) {
        let starts = std::mem::take(&mut self.pairs).into_keys();
        (self.whole).extend(starts.map(|start| (start, Err(why.clone()))));
    }

    pub(super) fn add(&mut self, activities: impl IntoIterator<Item = Activity>) {
        self.held.extend(activities);
        if self.held.len() > MOST_HELD {
            self.held.sort_by_key(order_of);
            self.settle(self.held.len() / 2);
        }
    }

    pub(super) fn complete_before(&mut self, order: u64) {
        self.held.sort_by_key(order_of);
        self.settle(self.held.partition_point(|it| order_of(it) < order));
        let is_whole = |_: &u64, pair: &mut Pair| pair.end.is_some_and(|end| end <= order);
        let whole = self.pairs.extract_if(.., is_whole);
        (self.whole).extend(whole.map(|(start, pair)| (start, Ok(pair.executed))));
    }

    /// Adds the first `count` held activities, which are sorted, to their pairs.
    fn settle(&mut self, count: usize) {
        let activities = &self.held[..count];
        let Some(last) = activities.last().map(order_of) else {
            return;
        };
        let fresh_ns = fresh_times(activities, &mut self.tails);
        let (mut is_taken, mut spoiled) = (vec![false; count], Vec::new());
        for (&start, pair) in self.pairs.range_mut(..=last).rev() {
            let index_of = |order| activities.partition_point(|it| order_of(it) < order);
            let executed = &mut pair.executed;
            for index in index_of(start)..pair.end.map_or(count, index_of) {
                let Activity { name, time_ns, .. } = &activities[index];
                if activities[index].launch.queue != pair.queue {
                    let ns = time_ns.as_ref().map_or(0, |time| time.end - time.start);
                    executed.elsewhere.record(ns as u64);
                    continue;
                }
                let Some(time_ns) = time_ns else {
                    spoiled.push(start);
                    break;
                };
                executed.add(name, time_ns, fresh_ns[index]);
                if !std::mem::replace(&mut is_taken[index], true) {
                    executed.add_own(name, time_ns, fresh_ns[index], pair.keep_slices);
                }
            }
        }
        for start in spoiled {
            self.pairs.remove(&start);
            self.whole.insert(start, Err(timeless()));
        }
        self.held.drain(..count);
    }
}

fn order_of(activity: &Activity) -> u64 {
    activity.launch.moment.order
}

/// For each activity, the part of its time in which no earlier one of its queue ran. Work does not
/// overlap across a mark, so these add up to the busy time of any pair.
fn fresh_times(activities: &[Activity], tails: &mut FxHashMap<u64, Range<i64>>) -> Vec<i64> {
    if tails.len() > MOST_QUEUES {
        tails.clear();
    }
    let timed = |(index, it): (usize, &Activity)| Some((it.time_ns.clone()?, index));
    let mut by_start: Vec<_> = activities.iter().enumerate().filter_map(timed).collect();
    by_start.sort_by_key(|(time, _)| time.start);
    let mut fresh_ns = vec![0; activities.len()];
    for (time, index) in by_start {
        let busy = tails.entry(activities[index].launch.queue).or_default();
        let shared_ns = (time.end.min(busy.end) - time.start.max(busy.start)).max(0);
        fresh_ns[index] = time.end - time.start - shared_ns;
        *busy = match shared_ns {
            0 if time.is_empty() => continue,
            0 => time,
            _ => busy.start.min(time.start)..busy.end.max(time.end),
        };
    }
    fresh_ns
}

fn timeless() -> Error {
    let message = "some kernels' records have no time, so the calls around them have no busy time; \
                   let the device finish before kernel times end";
    Error::new(ErrorKind::InvalidTime, message)
}

#[cfg(test)]
mod tests;
