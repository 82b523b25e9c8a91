//! How far the runs of one program usually differ, and how often the gate may be wrong about it.
//!
//! The test `gate_rates` counts the false alarms and the misses that these constants give.

use super::basis::Basis;
use super::cases::Case;
use super::estimate::scatter;

/// The standard deviation between runs of the logarithm of a device's own time, and of the host's.
/// On H200s, identical launch-bound loops took from 7 to 13 ms a step.
const DEVICE_SCATTER: f64 = 0.012;
const HOST_SCATTER: f64 = 0.25;
/// A small part of a run scatters by so much more than the whole: some of those loops' rows did.
const MORE_IN_A_PART: f64 = 0.5;
/// The chance of a false alarm on the whole, and on all the rows of a table together.
const WHOLE_CHANCE: f64 = 0.005;
const ROWS_CHANCE: f64 = 0.01;
/// A row with less of the host's time tells of the device's scatter, if so many rows do.
const DEVICE_BOUND: f64 = 0.02;
const LEAST_ROWS: usize = 4;
/// The median of a few runs' standard deviation is about this share of the true one.
const MEDIAN_DEVIATION: f64 = 0.85;

/// What a change of one figure must stand out from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Noise {
    device_scatter: f64,
    host_scatter: f64,
    /// The host's time that the figure goes with, as a share of it.
    pub(super) host_share: f64,
    /// The chance of a false alarm that it may take.
    pub(super) chance: f64,
    /// As in [`Look`].
    pub(super) rounds: Option<usize>,
}

/// One of the looks at commands that take turns.
#[derive(Clone, Copy)]
pub(super) struct Look {
    /// Its share of the chance of a false alarm.
    pub(super) share: f64,
    /// How many rounds there were, if they are enough to judge by their ratios alone.
    pub(super) rounds: Option<usize>,
}

impl Noise {
    /// The usual standard deviation of the figure's logarithm.
    pub(super) fn scatter(&self) -> f64 {
        self.device_scatter
            .hypot(self.host_scatter * self.host_share)
    }

    /// Whether most of the usual scatter is the host's.
    pub(super) fn is_the_hosts(&self) -> bool {
        self.host_scatter * self.host_share > 2.0 * self.device_scatter
    }

    pub(super) fn without_host(self) -> Self {
        Self {
            host_share: 0.0,
            ..self
        }
    }
}

/// Shares the chance of a false alarm out over a table.
pub(super) struct Allowance {
    device_scatter: f64,
    rows: f64,
    shares_of_run: f64,
    look: Option<Look>,
}

impl Allowance {
    pub(super) fn of(cases: &[(Case, Basis)], look: Option<Look>) -> Self {
        let on_device = cases
            .iter()
            .filter(|(case, _)| case.host_share() < DEVICE_BOUND);
        let seen = on_device.filter_map(|(case, basis)| {
            let [old, new] = case.estimates(*basis, basis.usual_figure());
            scatter(&old, &new)
        });
        let mut seen = Vec::from_iter(seen);
        seen.sort_by(f64::total_cmp);
        // One row's few runs tell little of a restless device, and a table's rows together much.
        let typical = (seen.len() >= LEAST_ROWS).then(|| seen[seen.len() / 2] / MEDIAN_DEVIATION);
        Self {
            device_scatter: typical.unwrap_or(0.0).max(DEVICE_SCATTER),
            rows: cases.len() as f64,
            shares_of_run: cases.iter().map(|(case, _)| case.share_of_run()).sum(),
            look,
        }
    }

    /// Half of the rows' chance is shared evenly, and half by their times.
    pub(super) fn row(&self, case: &Case) -> Noise {
        let by_time = case.share_of_run() / self.shares_of_run.max(f64::MIN_POSITIVE);
        Noise {
            device_scatter: self.device_scatter,
            host_scatter: HOST_SCATTER * (1.0 + MORE_IN_A_PART * (1.0 - case.share_of_run())),
            host_share: case.host_share(),
            chance: ROWS_CHANCE
                * (1.0 / self.rows).midpoint(by_time)
                * self.look.map_or(1.0, |look| look.share),
            rounds: self.look.and_then(|look| look.rounds),
        }
    }

    pub(super) fn whole(&self, host_share: f64) -> Noise {
        Noise {
            device_scatter: self.device_scatter,
            host_scatter: HOST_SCATTER,
            host_share,
            // In turns there are two wholes, the traced and the untraced.
            chance: WHOLE_CHANCE * self.look.map_or(1.0, |look| look.share / 2.0),
            rounds: self.look.and_then(|look| look.rounds),
        }
    }
}
