//! The cells that the tables of regions share.

use std::time::Duration;

use super::RegionStats;
use crate::units::{self, fixed, millis, or_unknown, percent, time_text};

/// The headings of [`rate_cells`].
pub(crate) const RATE_HEADINGS: [&str; 3] = ["bandwidth", "compute", "items/s"];

/// What a table divides its totals by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    /// With none, totals are shown whole.
    pub(crate) steps: u64,
    /// The ranks or devices whose calls a total holds.
    pub(crate) members: u64,
}

impl Scale {
    /// That of one profile.
    pub(crate) fn of(steps: u64) -> Self {
        Self { steps, members: 1 }
    }

    pub(crate) fn heading(self) -> &'static str {
        if self.steps == 0 { "total" } else { "ms/step" }
    }

    pub(crate) fn ms_per_step(self, total_ns: Option<u64>) -> Option<f64> {
        let total = self.share(total_ns?);
        (self.steps > 0).then(|| millis(total) / self.steps as f64)
    }

    pub(crate) fn cell(self, total_ns: Option<u64>, inexact: bool) -> String {
        let text = match self.ms_per_step(total_ns) {
            Some(ms) => Some(fixed(ms, 3)),
            None => total_ns.map(|ns| time_text(Some(self.share(ns)))),
        };
        marked(text, inexact)
    }

    fn share(self, total_ns: u64) -> Duration {
        Duration::from_nanos(total_ns / self.members.max(1))
    }
}

/// A figure, after `~` if it is `inexact`.
pub(crate) fn marked(text: Option<String>, inexact: bool) -> String {
    let mark = if inexact { "~" } else { "" };
    or_unknown(text.map(|text| format!("{mark}{text}")))
}

/// The cells `busy` and `idle`, empty where the vendor told nothing.
pub(crate) fn busy_cells(region: &RegionStats, scale: Scale) -> [String; 2] {
    let inexact = region.is_inexact() || region.busy_calls() < region.timed();
    let busy = region
        .busy()
        .map(|_| scale.cell(region.whole_busy_ns(), inexact));
    [busy, region.idle().map(percent)].map(Option::unwrap_or_default)
}

/// A cell for each kind of work, empty where none was stated.
pub(crate) fn rate_cells(region: &RegionStats) -> [String; 3] {
    let cell = |stated: Option<u128>, rate: Option<f64>, unit: &str| {
        let text = rate.map(|rate| units::prefixed(rate, unit));
        stated.map_or_else(String::new, |_| or_unknown(text))
    };
    [
        cell(region.bytes(), region.bytes_per_second(), "B/s"),
        cell(region.flops(), region.flops_per_second(), "FLOP/s"),
        cell(region.items(), region.items_per_second(), ""),
    ]
}
