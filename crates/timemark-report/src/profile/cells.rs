//! The cells that the tables of regions share.

use std::time::Duration;

use super::RegionStats;
use crate::Role;
use crate::units::{self, fixed, grouped, millis, or_unknown, percent, time_text};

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
    let busy = (region.busy_calls() > 0).then(|| scale.cell(region.whole_busy_ns(), inexact));
    let busy = busy.map(|text| signed(region.role, text));
    [busy.unwrap_or_default(), idle_cell(region)]
}

pub(crate) fn idle_cell(region: &RegionStats) -> String {
    let idle = region.idle().filter(|_| region.role != Role::Overlap);
    idle.map(percent).unwrap_or_default()
}

/// The cell `calls`, empty for a row that is no region.
pub(crate) fn calls_cell(region: &RegionStats) -> String {
    let calls = || marked(Some(grouped(region.calls())), region.tally.presumed > 0);
    region.is_region().then(calls).unwrap_or_default()
}

pub(crate) fn total_cell(region: &RegionStats, scale: Scale) -> String {
    signed(
        region.role,
        scale.cell(region.total_ns(), region.is_inexact()),
    )
}

/// The `text` of a time, with a minus if its row is to be taken off the others.
pub(crate) fn signed(role: Role, mut text: String) -> String {
    if let Some(at) = text.find(|c: char| c.is_ascii_digit() || c == '<')
        && role == Role::Overlap
    {
        text.insert(at, '-');
    }
    text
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
