//! Adds records to the pairs of marks around them.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use timemark_core::{Error, ErrorKind, KernelRecord, Position};

use super::executed::Executed;

/// Records wait for the earlier ones that may overlap them. Past this many, half go on without.
const MOST_HELD: usize = 1 << 17;
/// Queues whose last record is remembered. A program may create and destroy any number.
const MOST_QUEUES: usize = 4096;

pub(super) struct Ledger<T> {
    /// The pairs that may get more records, by their number. Inner ones come later.
    pairs: BTreeMap<u64, Pair<T>>,
    /// Those that have all their records, and that the caller has not finished.
    whole: FxHashMap<u64, Executed>,
    opened: u64,
    held: Vec<KernelRecord>,
    tails: FxHashMap<u64, Tail>,
    complete_before: u64,
    paused: bool,
    pub(super) keep_slices: usize,
    pub(super) results: Vec<(T, Executed)>,
    pub(super) error: Option<Error>,
}

struct Pair<T> {
    start: Position,
    end: Option<u64>,
    tag: Option<T>,
    executed: Executed,
}

/// What was last settled on one queue.
#[derive(Default)]
struct Tail {
    order: u64,
    /// The latest stretch in which the queue was busy throughout.
    busy_ns: Range<u64>,
}

impl<T> Ledger<T> {
    pub(super) fn new() -> Self {
        Self {
            pairs: BTreeMap::new(),
            whole: FxHashMap::default(),
            opened: 0,
            held: Vec::new(),
            tails: FxHashMap::default(),
            complete_before: 0,
            paused: false,
            keep_slices: 0,
            results: Vec::new(),
            error: None,
        }
    }

    pub(super) fn open(&mut self, start: Position) -> Option<u64> {
        if self.paused || self.is_passed(start) {
            return None;
        }
        self.opened += 1;
        let pair = Pair {
            start,
            end: None,
            tag: None,
            executed: Executed::default(),
        };
        self.pairs.insert(self.opened, pair);
        Some(self.opened)
    }

    pub(super) fn close(&mut self, number: u64, end: Option<Position>) {
        let end = end.filter(|&end| !self.is_passed(end));
        match (self.pairs.get_mut(&number), end) {
            (Some(pair), Some(end)) if pair.start.queue() == end.queue() => {
                pair.end = Some(end.order());
            }
            _ => drop(self.pairs.remove(&number)),
        }
    }

    /// Whether later records were settled before the thread that placed `mark` could tell of it.
    fn is_passed(&self, mark: Position) -> bool {
        (self.tails.get(&mark.queue())).is_some_and(|tail| tail.order > mark.order())
    }

    pub(super) fn finish(&mut self, number: u64, tag: T) {
        if let Some(executed) = self.whole.remove(&number) {
            self.results.push((tag, executed));
        } else if let Some(pair) = self.pairs.get_mut(&number) {
            pair.tag = pair.end.map(|_| tag);
        }
    }

    /// Forgets a pair, unless it was finished.
    pub(super) fn release(&mut self, number: u64) {
        self.whole.remove(&number);
        if (self.pairs.get(&number)).is_some_and(|pair| pair.tag.is_none()) {
            self.pairs.remove(&number);
        }
    }

    pub(super) fn discard(&mut self) {
        self.results.clear();
        self.pairs.retain(|_, pair| pair.tag.is_none());
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        if paused {
            self.pairs.retain(|_, pair| pair.end.is_some());
        }
    }

    pub(super) fn waiting(&self) -> usize {
        (self.pairs.values().filter(|pair| pair.end.is_some())).count()
    }

    pub(super) fn lose(&mut self, why: Error) {
        if !self.pairs.is_empty() {
            self.pairs.clear();
            self.error = Some(why);
        }
    }

    pub(super) fn add(&mut self, records: &[KernelRecord]) {
        self.held.extend_from_slice(records);
        if self.held.len() > MOST_HELD {
            self.held.sort_by_key(order_of);
            // No slices: they would pile up for as long as the missing records stay away.
            self.settle(self.held.len() / 2, 0);
        }
    }

    pub(super) fn complete_before(&mut self, order: u64) {
        // A pair can close at a mark that is already complete, so the same order is news too.
        let advanced = order > self.complete_before;
        self.complete_before = self.complete_before.max(order);
        if advanced {
            self.held.sort_by_key(order_of);
            let ready = self.held.partition_point(|record| order_of(record) < order);
            self.settle(ready, self.keep_slices);
        }
        let is_whole = |_: &u64, pair: &mut Pair<T>| pair.end.is_some_and(|end| end <= order);
        for (number, pair) in self.pairs.extract_if(.., is_whole) {
            match pair.tag {
                Some(tag) => self.results.push((tag, pair.executed)),
                None => drop(self.whole.insert(number, pair.executed)),
            }
        }
    }

    /// Adds the first `count` held records, which are sorted, to their pairs.
    fn settle(&mut self, count: usize, keep_slices: usize) {
        let records = &self.held[..count];
        let fresh_ns = fresh_times(records, &mut self.tails);
        let mut sliced = vec![keep_slices == 0; count];
        let mut spoiled = Vec::new();
        for (&number, pair) in self.pairs.iter_mut().rev() {
            let index_of = |order| records.partition_point(|record| order_of(record) < order);
            let executed = &mut pair.executed;
            for index in index_of(pair.start.order())..pair.end.map_or(count, index_of) {
                let record = &records[index];
                let ns = record.time_ns().map(|time| time.end - time.start);
                if record.position().queue() != pair.start.queue() {
                    executed.elsewhere.record(ns.unwrap_or(0));
                    continue;
                }
                let Some(ns) = ns else {
                    spoiled.push(number);
                    break;
                };
                executed.busy_ns = executed.busy_ns.saturating_add(fresh_ns[index]);
                executed.count(record.name(), ns);
                if !std::mem::replace(&mut sliced[index], true) {
                    if executed.slices.len() >= keep_slices {
                        executed.slices.pop_front();
                    }
                    executed.slices.push_back(record.clone());
                }
            }
        }
        for number in spoiled {
            self.pairs.remove(&number);
            self.error = Some(timeless());
        }
        self.held.drain(..count);
    }
}

fn order_of(record: &KernelRecord) -> u64 {
    record.position().order()
}

/// For each record, the part of its time in which no earlier one of its queue ran. Work does not
/// overlap across a mark, so these add up to the busy time of any pair.
fn fresh_times(records: &[KernelRecord], tails: &mut FxHashMap<u64, Tail>) -> Vec<u64> {
    if tails.len() > MOST_QUEUES {
        tails.clear();
    }
    let timed = |(index, record): (usize, &KernelRecord)| Some((record.time_ns()?, index));
    let mut by_start: Vec<_> = records.iter().enumerate().filter_map(timed).collect();
    by_start.sort_by_key(|(time, _)| time.start);
    let mut fresh_ns = vec![0; records.len()];
    for (time, index) in by_start {
        let position = records[index].position();
        let tail = tails.entry(position.queue()).or_default();
        tail.order = tail.order.max(position.order());
        let busy = &mut tail.busy_ns;
        let shared_ns = (time.end.min(busy.end)).saturating_sub(time.start.max(busy.start));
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
