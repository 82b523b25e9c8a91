//! What is summed over a region's calls.

use std::collections::BTreeMap;

use super::histogram::Histogram;
use super::kernels::Kernels;
use super::loss::Loss;
use super::sum::Sum;

/// What became of a region's calls. Each call is in `times`, `unsampled`, `captured`, `open`,
/// `pending` or `lost`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// The timed calls.
    pub times: Histogram,
    /// Calls that sampling or the depth skipped. With any, the total is an estimate.
    pub unsampled: u64,
    /// Those of `unsampled` that were deeper than the profiler timed.
    pub too_deep: u64,
    /// Those of `unsampled` that nothing counted, between a budget's bursts. It is worked out as a
    /// profile is made, and no file holds it.
    pub presumed: u64,
    /// The calls inside which no other was counted.
    pub hiding: u64,
    /// The timed calls that are no fair sample, and stay out of the mean that estimates the
    /// `unsampled`: a row's first call, and those timed only because they lay inside one.
    pub warm_up: Sum,
    /// The timed calls that opened in an earlier window, which may have counted their children.
    pub carried: Sum,
    /// The timed calls on another queue than their parent's, which are no part of its time.
    pub beside_parent: Sum,
    /// The timed calls that are a graph's replays. They have no host time.
    pub replayed: u64,
    /// The host's own time from open to close, of the timed calls that are no graph's replays.
    pub host: Sum,
    /// The part of `host` that is of the calls in `warm_up`.
    pub warm_up_host: Sum,
    /// Calls skipped because a graph was being captured.
    pub captured: u64,
    /// Calls that have not closed.
    pub open: u64,
    /// Calls that closed, and that the device has not finished.
    pub pending: u64,
    /// Calls with no time, by reason.
    pub lost: BTreeMap<Loss, u64>,
    /// The calls lost to [`Loss::Other`], by the word that their file has for the reason.
    pub other_losses: BTreeMap<String, u64>,
    /// The sum of the busy times that are known.
    pub busy_ns: u64,
    /// The timed calls whose busy time is known.
    pub busy_calls: u64,
    /// The part of `busy_ns` and `busy_calls` that is of the calls in `warm_up`.
    pub warm_up_busy: Sum,
    /// The spans of the calls whose busy time is complete, and so not from attached commands.
    pub fully_seen: Sum,
    /// The busy time of the `fully_seen` calls. The rest of their spans is idle.
    pub fully_seen_busy_ns: u64,
    /// What the `fully_seen` calls executed, where the vendor tells.
    pub kernels: Kernels,
    /// The part of `kernels` that the calls launched outside their children.
    pub own_kernels: Kernels,
    /// The time in which any of `own_kernels` ran.
    pub own_busy_ns: u64,
    /// On a traced track, the idle time that is charged to the calls and to no child of theirs.
    pub own_idle_ns: u64,
    /// On a traced track, the time of those `kernels` that are collectives.
    pub collective_ns: u64,
    /// The part of `collective_ns` in which their device also ran other work.
    pub hidden_ns: u64,
    /// What was launched on other queues of the device while the `fully_seen` calls were open.
    pub elsewhere: Sum,
    /// The work that the program stated, over all calls that closed.
    pub work: Work,
    /// The part of `work` that is of timed calls.
    pub timed_work: Work,
    /// The part of `work` that is of the `busy_calls`.
    pub busy_work: Work,
    /// The timed calls that closed on a queue that had run dry.
    pub launch_bound: Share,
    /// The timed calls during which another queue of the device had a span.
    pub overlapped: Share,
}

impl Tally {
    /// The number of calls.
    pub fn calls(&self) -> u64 {
        let kept = [
            self.times.count(),
            self.unsampled,
            self.captured,
            self.open,
            self.pending,
        ];
        kept.iter()
            .chain(self.lost.values())
            .fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// The timed calls.
    pub(crate) fn timed(&self) -> Sum {
        Sum {
            ns: self.times.totals().map_or(0, |totals| totals.total_ns),
            calls: self.times.count(),
        }
    }

    /// Adds the calls of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.times.merge(&other.times);
        for (&reason, &count) in &other.lost {
            let lost = self.lost.entry(reason).or_default();
            *lost = lost.saturating_add(count);
        }
        for (word, &count) in &other.other_losses {
            let lost = self.other_losses.entry(word.clone()).or_default();
            *lost = lost.saturating_add(count);
        }
        for (ours, theirs) in [
            (&mut self.unsampled, other.unsampled),
            (&mut self.presumed, other.presumed),
            (&mut self.hiding, other.hiding),
            (&mut self.too_deep, other.too_deep),
            (&mut self.fully_seen_busy_ns, other.fully_seen_busy_ns),
            (&mut self.own_busy_ns, other.own_busy_ns),
            (&mut self.own_idle_ns, other.own_idle_ns),
            (&mut self.collective_ns, other.collective_ns),
            (&mut self.hidden_ns, other.hidden_ns),
            (&mut self.replayed, other.replayed),
            (&mut self.captured, other.captured),
            (&mut self.open, other.open),
            (&mut self.pending, other.pending),
            (&mut self.busy_ns, other.busy_ns),
            (&mut self.busy_calls, other.busy_calls),
            (&mut self.launch_bound.yes, other.launch_bound.yes),
            (&mut self.launch_bound.known, other.launch_bound.known),
            (&mut self.overlapped.yes, other.overlapped.yes),
            (&mut self.overlapped.known, other.overlapped.known),
        ] {
            *ours = ours.saturating_add(theirs);
        }
        self.warm_up.merge(other.warm_up);
        self.carried.merge(other.carried);
        self.beside_parent.merge(other.beside_parent);
        self.host.merge(other.host);
        self.warm_up_host.merge(other.warm_up_host);
        self.warm_up_busy.merge(other.warm_up_busy);
        self.fully_seen.merge(other.fully_seen);
        self.kernels.merge(&other.kernels);
        self.own_kernels.merge(&other.own_kernels);
        self.elsewhere.merge(other.elsewhere);
        self.work.merge(other.work);
        self.timed_work.merge(other.timed_work);
        self.busy_work.merge(other.busy_work);
    }
}

/// Answers to a question that cannot always be answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// The calls for which the answer is yes.
    pub yes: u64,
    /// The calls for which it is known.
    pub known: u64,
}

impl Share {
    /// Adds one known answer.
    #[inline]
    pub fn record(&mut self, yes: bool) {
        self.yes += u64::from(yes);
        self.known += 1;
    }
}

/// What a program says that its calls did. One GPU passes 2^64 operations in a few hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Bytes moved.
    pub bytes: u128,
    /// Floating-point operations.
    pub flops: u128,
    /// Cells, tokens, or whatever else the program counts.
    pub items: u128,
}

impl Work {
    /// Adds the work of `other`.
    pub fn merge(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.flops = self.flops.saturating_add(other.flops);
        self.items = self.items.saturating_add(other.items);
    }
}
