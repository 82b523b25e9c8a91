use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use timemark_core::{Error, ErrorKind, Result};
use timemark_report::raw::{Kernels, Sum};

/// The names that one call tells apart: more than a row keeps, so that the row picks the longest.
const MOST_NAMES: usize = 1024;

/// All that one call executed. What is its "own" was launched in no call inside it.
#[derive(Debug, Default)]
pub(crate) struct Executed {
    /// The time in which at least one of its activities ran.
    pub(crate) busy_ns: u64,
    pub(crate) own_busy_ns: u64,
    pub(crate) own_idle_ns: u64,
    /// The time of its collectives, and the part of it in which other work ran.
    pub(crate) collective_ns: u64,
    pub(crate) hidden_ns: u64,
    /// What was launched on the device's other queues, between its marks.
    pub(crate) elsewhere: Sum,
    /// The latest of its own activities, for a timeline.
    pub(crate) slices: VecDeque<(Arc<str>, Range<i64>)>,
    pub(crate) kernels: KernelSums,
}

/// The runs of kernels, copies and fills: all of them, and the own ones.
#[derive(Debug, Default)]
pub(crate) struct KernelSums {
    /// By the address of the name, which is far quicker to compare than its text.
    named: FxHashMap<usize, (Arc<str>, [Sum; 2])>,
    rest: [Sum; 2],
}

impl Executed {
    /// Adds an activity, which made the busy time grow by `fresh_ns`.
    pub(crate) fn add(&mut self, name: &Arc<str>, time_ns: &Range<i64>, fresh_ns: i64) {
        self.busy_ns = self.busy_ns.saturating_add(fresh_ns as u64);
        self.kernels.of(name)[0].record((time_ns.end - time_ns.start) as u64);
    }

    /// Notes that the activity which was just added is its own.
    pub(crate) fn add_own(
        &mut self,
        name: &Arc<str>,
        time_ns: &Range<i64>,
        fresh_ns: i64,
        keep_slices: usize,
    ) {
        self.own_busy_ns = self.own_busy_ns.saturating_add(fresh_ns as u64);
        self.kernels.of(name)[1].record((time_ns.end - time_ns.start) as u64);
        if keep_slices > 0 {
            (self.slices).drain(..(self.slices.len() + 1).saturating_sub(keep_slices));
            self.slices.push_back((name.clone(), time_ns.clone()));
        }
    }

    /// Moves its slices into a span that marks measured, and refuses activities that cannot lie in
    /// it. The two are from different clocks.
    pub(crate) fn fit(&mut self, span_ns: i64, end_ns: Option<i64>) -> Result<()> {
        if self.busy_ns as i64 > span_ns + span_ns / 50 + 10_000 {
            let message = "some kernels' records are longer than the span around them, so those \
                           calls have no busy time; run `timemark check`";
            return Err(Error::new(ErrorKind::InvalidTime, message));
        }
        let first_ns = self.slices.iter().map(|(_, time)| time.start).min();
        let last_ns = self.slices.iter().map(|(_, time)| time.end).max();
        let Some(((first_ns, last_ns), end_ns)) = first_ns.zip(last_ns).zip(end_ns) else {
            self.slices.clear();
            return Ok(());
        };
        let shift_ns = (end_ns - last_ns).min(0).max(end_ns - span_ns - first_ns);
        for (_, time) in &mut self.slices {
            *time = time.start + shift_ns..time.end + shift_ns;
        }
        Ok(())
    }
}

impl KernelSums {
    fn of(&mut self, name: &Arc<str>) -> &mut [Sum; 2] {
        let key = Arc::as_ptr(name).addr();
        if self.named.len() >= MOST_NAMES && !self.named.contains_key(&key) {
            return &mut self.rest;
        }
        let new = || (name.clone(), Default::default());
        &mut self.named.entry(key).or_insert_with(new).1
    }

    pub(crate) fn len(&self) -> usize {
        self.named.len()
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        let merge = |ours: &mut [Sum; 2], theirs: &[Sum; 2]| {
            ours[0].merge(theirs[0]);
            ours[1].merge(theirs[1]);
        };
        for (name, runs) in other.named.values() {
            merge(self.of(name), runs);
        }
        merge(&mut self.rest, &other.rest);
    }

    pub(crate) fn add_to(&self, all: &mut Kernels, own: &mut Kernels) {
        for (which, kernels) in [all, own].into_iter().enumerate() {
            for (name, runs) in self.named.values().filter(|it| it.1[which].calls > 0) {
                kernels.add(name, runs[which]);
            }
            kernels.rest.merge(self.rest[which]);
        }
    }
}
