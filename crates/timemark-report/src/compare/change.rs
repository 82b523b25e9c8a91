use std::sync::Arc;
use std::time::Duration;

use super::basis::Basis;
use super::options::{Compare, UNDECIDED_ABOVE};
use super::shift::Shift;
use super::verdict::Verdict;

/// How one benchmark, one region, or the [whole](crate::Comparison::whole) changed.
///
/// A benchmark's time is its [`raw`](crate::BenchResult::raw) median. A region's is its time in a
/// step; or its total, if its calls do not grow with the steps; or its time in a
/// call, if some run has no steps. The [`notes`](Self::notes) tell of any other figure.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub(super) name: String,
    pub(super) track: Option<String>,
    pub(super) basis: Basis,
    pub(super) verdict: Verdict,
    pub(super) fails: bool,
    pub(super) old_ns: Option<f64>,
    pub(super) new_ns: Option<f64>,
    pub(super) margin_ns: Option<f64>,
    pub(super) busy: Option<Shift>,
    pub(super) kernel: Option<Arc<str>>,
    pub(super) rank: Option<Arc<str>>,
    /// How many old and new runs have a time for it.
    pub(super) runs: [usize; 2],
    /// The most that it takes of an old run, or 0 if it leaves its verdict to the whole.
    pub(super) share_of_run: f64,
    pub(super) notes: Vec<String>,
}

pub(super) fn duration(ns: f64) -> Duration {
    Duration::from_nanos(ns.round() as u64)
}

impl Change {
    /// A row for one figure of whole runs.
    pub(super) fn of_whole(name: &str, shift: Shift, runs: [usize; 2], compare: &Compare) -> Self {
        Self {
            name: name.to_owned(),
            track: None,
            basis: Basis::Run,
            verdict: shift.verdict,
            fails: compare.fails(shift.verdict, shift.rose_by(UNDECIDED_ABOVE)),
            old_ns: Some(shift.old_ns),
            new_ns: Some(shift.new_ns),
            margin_ns: shift.noise_ns,
            busy: None,
            kernel: None,
            rank: None,
            runs,
            share_of_run: 1.0,
            notes: Vec::new(),
        }
    }

    /// A benchmark's name with its parameters, as in `saxpy n=1024`, or a region's path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of a region's track.
    pub fn track(&self) -> Option<&str> {
        self.track.as_deref()
    }

    /// The conclusion.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Whether it fails the gate, under the options of its comparison. One that is too noisy does
    /// if it looks over 25% slower, which leaves the comparison [undecided](crate::Comparison::undecided).
    pub fn fails(&self) -> bool {
        self.fails
    }

    /// Of jobs, the new ones' slowest rank, such as `rank 3`, whose time is the job's.
    pub fn rank(&self) -> Option<&str> {
        self.rank.as_deref()
    }

    /// The conclusion on its busy time, where both sides have one. A case that is slower with the
    /// same busy time waited longer, for the host or for another queue.
    pub fn busy_verdict(&self) -> Option<Verdict> {
        Some(self.busy?.verdict)
    }

    /// The change of its busy time, as a share of the old one.
    pub fn busy_relative(&self) -> Option<f64> {
        let busy = self.busy.filter(|busy| busy.old_ns > 0.0)?;
        Some((busy.new_ns - busy.old_ns) / busy.old_ns)
    }

    /// The full name of the kernel that moved its busy time most, where that is slower or faster.
    pub fn kernel(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    /// The reasons for the verdict, and what its runs warned of, each in a few words.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How many old runs have a time for it.
    pub fn old_runs(&self) -> usize {
        self.runs[0]
    }

    /// How many new runs have a time for it.
    pub fn new_runs(&self) -> usize {
        self.runs[1]
    }

    /// The mean of the old runs' times.
    pub fn old_time(&self) -> Option<Duration> {
        self.old_ns.map(duration)
    }

    /// The mean of the new runs' times.
    pub fn new_time(&self) -> Option<Duration> {
        self.new_ns.map(duration)
    }

    /// The change as a share of the old time: 0.1 is 10% slower.
    pub fn relative(&self) -> Option<f64> {
        self.share_of_old(self.new_ns? - self.old_ns?)
    }

    /// The noise as a share of the old time: half the 95% confidence interval of
    /// [`relative`](Self::relative). `None` if the samples are too few to tell.
    pub fn noise(&self) -> Option<f64> {
        self.share_of_old(self.margin_ns?)
    }

    fn share_of_old(&self, ns: f64) -> Option<f64> {
        Some(ns / self.old_ns.filter(|&old_ns| old_ns > 0.0)?)
    }
}
