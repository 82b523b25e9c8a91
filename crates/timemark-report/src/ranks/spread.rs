use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use crate::RegionStats;
use crate::labels::Member;
use crate::model::step_totals::StepTotals;
use crate::profile::share_of;
use crate::units::ratio;

/// How one region's time is spread over members that work side by side: ranks, devices or tracks.
///
/// [`min`](Self::min), [`mean`](Self::mean) and [`max`](Self::max) are of the members' totals. A
/// member that never called the region, or that has no time for it, is not among them. A member's
/// lost and pending calls are taken at its mean, so that losing calls does not make it seem fast.
#[derive(Clone, Debug, PartialEq)]
pub struct Spread {
    stats: RegionStats,
    maxima: StepTotals,
    /// From the members' first step to their last.
    window: Range<u64>,
    members: u64,
    /// The profiles of a job that the members are of.
    pub(super) processes: u64,
    /// The most that one member took in an average kept step.
    own_step_ns: u64,
    /// The most that one member was busy.
    busiest_ns: Option<u64>,
    totals: Option<Totals>,
}

/// The totals of the members that have one.
#[derive(Clone, Debug, PartialEq)]
struct Totals {
    count: u64,
    sum_ns: u128,
    /// Of equals the first member, so that the order of adding does not matter.
    fastest: (u64, Member),
    slowest: (u64, Reverse<Member>, Load),
}

/// What one member did in a region, in each of the [`UNITS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    work: [Option<u128>; 3],
    /// The bits of each rate, which order as the rates do.
    rates: [Option<u64>; 3],
}

/// The units of work, in the order in which one is picked for a table.
const UNITS: [&str; 3] = ["FLOP/s", "B/s", "items/s"];

impl Load {
    fn of(stats: &RegionStats) -> Self {
        let rates = [
            stats.flops_per_second(),
            stats.bytes_per_second(),
            stats.items_per_second(),
        ];
        Self {
            work: [stats.flops(), stats.bytes(), stats.items()],
            rates: rates.map(|rate| rate.map(f64::to_bits)),
        }
    }
}

/// The slowest member's work beside that of all, which tells more work from a slower device.
pub(super) struct Pace {
    pub(super) unit: &'static str,
    /// The rate of all members' calls together.
    pub(super) rate: f64,
    pub(super) slowest_rate: Option<f64>,
    /// The slowest member's work over the mean of the members'.
    pub(super) slowest_work: f64,
}

impl Spread {
    /// The spread of one member, whose profile covers the steps in `window`.
    pub(crate) fn new(member: &Member, stats: RegionStats, window: Range<u64>) -> Self {
        Self {
            maxima: stats.steps.clone(),
            own_step_ns: mean_step_ns(&stats.steps).unwrap_or(0),
            busiest_ns: stats.whole_busy_ns(),
            window,
            members: u64::from(stats.calls() > 0),
            processes: 0,
            totals: stats.whole_ns().map(|ns| Totals {
                count: 1,
                sum_ns: ns.into(),
                fastest: (ns, member.clone()),
                slowest: (ns, Reverse(member.clone()), Load::of(&stats)),
            }),
            stats,
        }
    }

    /// Adds the members of `other`.
    pub(crate) fn merge(&mut self, other: Self) {
        self.stats.merge(&other.stats);
        self.maxima.combine(&other.maxima, u64::max);
        self.window.start = self.window.start.min(other.window.start);
        self.window.end = self.window.end.max(other.window.end);
        self.members += other.members;
        self.processes += other.processes;
        self.own_step_ns = self.own_step_ns.max(other.own_step_ns);
        self.busiest_ns = self.busiest_ns.max(other.busiest_ns);
        self.totals = match (self.totals.take(), other.totals) {
            (Some(ours), Some(theirs)) => Some(Totals {
                count: ours.count + theirs.count,
                sum_ns: ours.sum_ns + theirs.sum_ns,
                fastest: ours.fastest.min(theirs.fastest),
                slowest: ours.slowest.max(theirs.slowest),
            }),
            (ours, theirs) => ours.or(theirs),
        };
    }

    /// The region's path, and the statistics of every member's calls together.
    pub fn stats(&self) -> &RegionStats {
        &self.stats
    }

    /// How many members called the region.
    pub fn members(&self) -> u64 {
        self.members
    }

    /// How many of them have a time for it.
    pub fn timed_members(&self) -> u64 {
        self.totals.as_ref().map_or(0, |totals| totals.count)
    }

    /// The least total of a member.
    pub fn min(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.totals.as_ref()?.fastest.0))
    }

    /// The mean of the members' totals.
    pub fn mean(&self) -> Option<Duration> {
        let totals = self.totals.as_ref()?;
        let mean_ns = totals.sum_ns / u128::from(totals.count);
        Some(Duration::from_nanos(mean_ns as u64))
    }

    /// The greatest total of a member.
    pub fn max(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.totals.as_ref()?.slowest.0))
    }

    /// The name of the member with the greatest total, such as `rank 3`.
    pub fn slowest(&self) -> Option<&str> {
        let (_, Reverse(member), _) = &self.totals.as_ref()?.slowest;
        Some(&member.name)
    }

    /// The name of the member with the least total. In a region that waits for the others, such as
    /// a collective, that is the one that came last.
    pub fn fastest(&self) -> Option<&str> {
        Some(&self.totals.as_ref()?.fastest.1.name)
    }

    /// The greatest busy time of a member, with the timed calls that have none taken at its mean.
    pub fn max_busy(&self) -> Option<Duration> {
        self.busiest_ns.map(Duration::from_nanos)
    }

    /// How far the slowest member lies above the mean: 0.25 is 25%.
    pub fn imbalance(&self) -> Option<f64> {
        let totals = self.totals.as_ref().filter(|totals| totals.sum_ns > 0)?;
        let excess_ns = u128::from(totals.slowest.0) * u128::from(totals.count) - totals.sum_ns;
        Some(excess_ns as f64 / totals.sum_ns as f64)
    }

    /// The slowest member's time in each step that all members kept, and in which any called the
    /// region. The time is `None` if some call of that step has none.
    pub fn step_maxima(&self) -> impl Iterator<Item = (u64, Option<Duration>)> {
        self.maxima.durations()
    }

    /// The sum of the known [`step_maxima`](Self::step_maxima): what the region costs a job whose
    /// members wait for each other in every step. `None` if none is known.
    ///
    /// Where their steps do not line up, one wait counts in two steps, and it can pass the wall time.
    pub fn sum_of_step_maxima(&self) -> Option<Duration> {
        let sum_ns = self.maxima.known_ns().reduce(u64::saturating_add);
        sum_ns.map(Duration::from_nanos)
    }

    /// The share of the steps, from 0 to 1, that the sum covers. It lacks those that a member no
    /// longer kept, did not sample or lost a call of. `None` if there are no steps.
    pub fn step_coverage(&self) -> Option<f64> {
        ratio(self.maxima.covered(), self.window.end - self.window.start)
    }

    /// The slowest member's time in an average kept step. A step whose maximum is unknown is taken
    /// at the mean of the known ones.
    pub fn mean_step_maximum(&self) -> Option<Duration> {
        mean_step_ns(&self.maxima).map(Duration::from_nanos)
    }

    /// The most that one member took in an average kept step.
    pub(super) fn own_step(&self) -> Duration {
        Duration::from_nanos(self.own_step_ns)
    }

    /// `None` if the region has no rate of work.
    pub(super) fn pace(&self) -> Option<Pace> {
        let (all, slowest) = (Load::of(&self.stats), self.totals.as_ref()?.slowest.2);
        let unit = all.rates.iter().position(Option::is_some)?;
        let mean_work = all.work[unit]? as f64 / self.members.max(1) as f64;
        Some(Pace {
            unit: UNITS[unit],
            rate: f64::from_bits(all.rates[unit]?),
            slowest_rate: slowest.rates[unit].map(f64::from_bits),
            slowest_work: slowest.work[unit].unwrap_or(0) as f64 / mean_work,
        })
    }
}

fn mean_step_ns(steps: &StepTotals) -> Option<u64> {
    let sum_ns = steps.known_ns().reduce(u64::saturating_add)?;
    let (called, known) = (steps.totals().len(), steps.known_ns().count());
    let kept = steps.kept();
    Some(share_of(sum_ns, called as u64, known as u64) / (kept.end - kept.start))
}
