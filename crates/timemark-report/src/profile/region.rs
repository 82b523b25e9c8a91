use std::fmt;
use std::ops::Range;
use std::time::Duration;

use timemark_core::Clock;

use super::estimate::Estimate;
use super::history::Course;
use super::{LastingChange, RegionMethod, StepBlock};
use crate::model::step_totals::StepTotals;
use crate::raw::{Histogram, Share, Tally};
use crate::units::ratio;
use crate::{Loss, Role, path};

/// What became of one region's calls, on one track or folded over several.
///
/// Always, `calls = timed + skipped + open + pending + lost`. The times come from the timed calls,
/// and are `None` if there is none.
///
/// A row whose [`role`](Self::role) is not that of a region has a total, but no time of a call. It
/// counts a call for each step and each reading.
#[derive(Clone, PartialEq)]
pub struct RegionStats {
    pub(super) path: String,
    pub(super) name: String,
    pub(super) depth: usize,
    pub(super) role: Role,
    pub(super) method: Option<RegionMethod>,
    pub(crate) tally: Tally,
    pub(super) total: Estimate,
    pub(super) host: Estimate,
    /// Over the calls that `total` is of.
    pub(super) busy: Estimate,
    /// `None` if some of its rows have none, or they do not line up.
    pub(super) course: Option<Course>,
    pub(crate) steps: StepTotals,
    /// The steps of the longest window that it is of.
    pub(super) window_steps: u64,
    pub(super) clock: Option<Clock>,
    /// Whether any of it was timed on one queue, and so could be launch-bound.
    pub(super) marked: bool,
    pub(super) knows_own_kernels: bool,
}

impl RegionStats {
    /// Its ancestors' names and its own, escaped and joined by `/`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its own name, as the program gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many ancestors it has.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Whether it is a region, or one of a traced track's [remainders](super::Profile::remainders).
    pub fn role(&self) -> Role {
        self.role
    }

    /// How it was measured. `None` if it folds tracks that differ in that.
    pub fn method(&self) -> Option<RegionMethod> {
        self.method
    }

    /// What its times measure. `None` if it folds tracks with different clocks.
    pub fn clock(&self) -> Option<Clock> {
        self.clock
    }

    /// How often it was opened, or replayed in a graph. Exact, under sampling too. Only a budget
    /// makes it an estimate, for a PyTorch module and for a region in a traced graph.
    pub fn calls(&self) -> u64 {
        self.tally.calls()
    }

    /// The calls that have a time.
    pub fn timed(&self) -> u64 {
        self.tally.times.count()
    }

    /// The timed calls that are a graph's replays, and so have no [`host`](Self::host) time.
    pub fn replayed(&self) -> u64 {
        self.tally.replayed
    }

    /// The calls left untimed on purpose: by sampling, as too deep, or during a graph's capture.
    pub fn skipped(&self) -> u64 {
        self.tally.unsampled.saturating_add(self.tally.captured)
    }

    /// The calls that had not closed.
    pub fn open(&self) -> u64 {
        self.tally.open
    }

    /// The calls that had closed, and that the device had not finished.
    pub fn pending(&self) -> u64 {
        self.tally.pending
    }

    /// The calls that will never have a time.
    pub fn lost(&self) -> u64 {
        self.losses()
            .map(|(_, count)| count)
            .fold(0, u64::saturating_add)
    }

    /// The calls lost for one reason.
    pub fn lost_to(&self, reason: Loss) -> u64 {
        self.tally.lost.get(&reason).copied().unwrap_or(0)
    }

    /// Each reason for which calls were lost, with their number.
    pub fn losses(&self) -> impl Iterator<Item = (Loss, u64)> {
        let losses = self
            .tally
            .lost
            .iter()
            .map(|(&reason, &count)| (reason, count));
        losses.filter(|&(_, count)| count > 0)
    }

    /// The time of the timed calls, and of those that sampling or the depth skipped, taken at the
    /// mean. A first call, which is always timed and often slow, stays out of that mean: where it
    /// is the only one timed and others were skipped, the total is `None`. The skipped calls' part
    /// is then corrected for what timing cost the timed steps, and so that it fits the wall time.
    ///
    /// Open, pending and lost calls add nothing. Folded tracks are summed, even where they overlap.
    pub fn total(&self) -> Option<Duration> {
        self.total_ns().map(Duration::from_nanos)
    }

    /// The host's own time from opening to closing it, over the calls that [`total`](Self::total)
    /// is of, and estimated in the same way. A graph's replays have none.
    pub fn host(&self) -> Option<Duration> {
        self.host.total_ns().map(Duration::from_nanos)
    }

    /// Whether sampling or the depth skipped calls, which makes [`total`](Self::total) an estimate.
    pub fn is_estimate(&self) -> bool {
        self.tally.unsampled > 0
    }

    /// Half the width of the 95% interval of an estimated [`total`](Self::total), as a share of it.
    /// `None` if that is no estimate, or if too few stretches of the run were timed to tell.
    pub fn doubt(&self) -> Option<f64> {
        let course = self.course.as_ref().filter(|_| self.is_sampled())?;
        let estimated = ratio(self.total.others_ns(), self.total_ns()?)?;
        Some(course.doubt(self.tally.warm_up.calls)? * estimated)
    }

    /// Whether [`total`](Self::total) lacks calls: lost, pending or open ones.
    pub fn is_partial(&self) -> bool {
        self.uncounted() > 0 || self.open() > 0
    }

    /// The mean time of a call.
    pub fn mean(&self) -> Option<Duration> {
        let total_ns = self.call_times()?.totals()?.total_ns;
        Some(Duration::from_nanos(total_ns / self.timed()))
    }

    /// The shortest call.
    pub fn min(&self) -> Option<Duration> {
        self.quantile(0.0)
    }

    /// The longest call.
    pub fn max(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.call_times()?.totals()?.max_ns))
    }

    /// The median call, to within 0.4%.
    pub fn median(&self) -> Option<Duration> {
        self.quantile(0.5)
    }

    /// The time that 99% of the calls did not exceed, to within 0.4%.
    pub fn p99(&self) -> Option<Duration> {
        self.quantile(0.99)
    }

    /// The time that a `share` of the calls, from 0 to 1, did not exceed, to within 0.4%.
    /// `None` for any other share.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        self.call_times()?
            .quantile_ns(share)
            .filter(|_| (0.0..=1.0).contains(&share))
            .map(Duration::from_nanos)
    }

    /// The share of calls, from 0 to 1, that closed on a queue that had run dry, and so measure
    /// the host. `None` if it is known for no call.
    ///
    /// That is a call whose last mark ran within the queue's dry delay of being placed, 15 us by
    /// default. A call can have waited for the host earlier, and not count.
    pub fn launch_bound(&self) -> Option<f64> {
        ratio(self.tally.launch_bound.yes, self.tally.launch_bound.known)
    }

    /// The share of calls, from 0 to 1, during which another queue of the device had a span.
    ///
    /// It is a share of the calls for which that is known, and under sampling those may be few.
    /// `None` if it is unknown for most, and none of the others was overlapped.
    /// It sees only the queues that its profiler times.
    pub fn overlapped(&self) -> Option<f64> {
        let Share { yes, known } = self.tally.overlapped;
        ratio(yes, known).filter(|_| yes > 0 || known >= self.timed().div_ceil(2))
    }

    /// The latest steps, for which totals were kept. Steps count from the profiler's creation.
    pub fn kept_steps(&self) -> Range<u64> {
        self.steps.kept()
    }

    /// Its time in each of the [`kept_steps`](Self::kept_steps) in which it was called. The time
    /// is `None` if some call of that step has none.
    pub fn step_totals(&self) -> impl Iterator<Item = (u64, Option<Duration>)> {
        self.steps.durations()
    }

    /// Its time over all the steps that ended in the window, in at most 128 blocks of equal length
    /// but for the last. Empty if no step ended, its calls are estimated, or its file is older than
    /// histories.
    pub fn history(&self) -> Vec<StepBlock> {
        let blocks = |course: &Course| course.blocks(self.tally.warm_up, self.pending() == 0);
        let course = self.course.as_ref().filter(|_| self.tally.presumed == 0);
        course.map(blocks).unwrap_or_default()
    }

    /// Where its [`history`](Self::history) moved by 15% or more, and stayed so to the end.
    ///
    /// Each level must last four blocks and a twentieth of the run, so a warm-up or a stall is no
    /// such change. Only one is told, and none of the overlap or of tracing's own time.
    pub fn lasting_change(&self) -> Option<LastingChange> {
        let is_the_programs = matches!(self.role, Role::Region | Role::Outside);
        is_the_programs.then(|| LastingChange::find(&self.history()))?
    }

    fn call_times(&self) -> Option<&Histogram> {
        self.is_region().then_some(&self.tally.times)
    }

    pub(crate) fn is_region(&self) -> bool {
        self.role == Role::Region
    }

    pub(crate) fn is_traced(&self) -> bool {
        self.method == Some(RegionMethod::Traced)
    }

    /// Tracing's share and the overlap are listed only where there is any.
    pub(crate) fn is_listed(&self) -> bool {
        matches!(self.role, Role::Region | Role::Outside) || self.tally.timed().ns > 0
    }

    pub(crate) fn parent_path(&self) -> Option<&str> {
        let mut own = String::new();
        path::push_name(&mut own, true, &self.name);
        self.path.strip_suffix(&own).filter(|_| self.depth > 0)
    }

    pub(crate) fn total_ns(&self) -> Option<u64> {
        self.total.total_ns()
    }

    /// The time of one call, as the total has it.
    pub(super) fn per_call_ns(&self) -> Option<u64> {
        Some(self.total_ns()? / self.timed().saturating_add(self.tally.unsampled))
    }

    /// The time of its calls that opened after the last step, or 0 if that is not on record.
    pub(super) fn after_steps_ns(&self) -> u64 {
        let is_on_record = self.window_steps > 0
            && self.steps.covered() == self.window_steps
            && self.tally.carried.calls == 0;
        let in_steps_ns = self.steps.known_ns().fold(0, u64::saturating_add);
        let total_ns = self.total_ns().filter(|_| is_on_record);
        total_ns.unwrap_or(0).saturating_sub(in_steps_ns)
    }

    /// Whether sampling skipped calls, and not only the depth.
    pub(crate) fn is_sampled(&self) -> bool {
        self.tally.unsampled > self.tally.too_deep
    }

    /// Whether tables mark its total with `~`.
    pub(crate) fn is_inexact(&self) -> bool {
        self.is_estimate() || self.is_partial()
    }

    /// Whether it ran in under half the steps, so that its time a step says little of a call.
    pub(super) fn is_rare(&self) -> bool {
        let kept = self.steps.kept();
        let (called, steps) = match self.steps.totals().len() as u64 {
            0 => (self.calls(), self.window_steps),
            called => (called, kept.end - kept.start),
        };
        called < steps.div_ceil(2)
    }

    /// Whether at most a quarter of its time is of calls that opened in an earlier window.
    pub(super) fn is_mostly_own(&self) -> bool {
        self.tally.carried.ns <= self.total_ns().unwrap_or(0) / 4
    }

    /// The calls that ran or will run, and that [`total`](Self::total) leaves out.
    pub(crate) fn uncounted(&self) -> u64 {
        self.lost().saturating_add(self.pending())
    }

    /// The total with those calls taken at the mean.
    pub(crate) fn whole_ns(&self) -> Option<u64> {
        let rest_ns = self.total.at_the_mean_ns(self.uncounted())?;
        Some(self.total_ns()?.saturating_add(rest_ns))
    }

    /// Adds the calls of `other`.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.tally.merge(&other.tally);
        self.total.merge(&other.total);
        self.host.merge(&other.host);
        self.busy.merge(&other.busy);
        let courses = self.course.take().zip(other.course.as_ref());
        self.course = courses.and_then(|(ours, theirs)| ours.merged(theirs));
        self.steps.combine(&other.steps, u64::saturating_add);
        self.clock = self.clock.filter(|_| self.clock == other.clock);
        self.window_steps = self.window_steps.max(other.window_steps);
        self.method = self.method.filter(|_| self.method == other.method);
        self.marked |= other.marked;
        self.knows_own_kernels &= other.knows_own_kernels;
    }
}

impl fmt::Debug for RegionStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegionStats")
            .field("path", &self.path)
            .field("timed", &self.timed())
            .field("skipped", &self.skipped())
            .field("open", &self.open())
            .field("pending", &self.pending())
            .field("lost", &self.tally.lost)
            .field("total", &self.total())
            .finish_non_exhaustive()
    }
}
