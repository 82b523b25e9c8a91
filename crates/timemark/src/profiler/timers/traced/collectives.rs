//! How much of each collective ran while its device also did other work.

use std::ops::Range;

use timemark_core::Moment;

use super::tree::{Owner, Tree, extend};

/// The collectives of one device. Activities come by their start.
pub(super) struct Collectives {
    /// Those that a later activity may yet overlap.
    running: Vec<(Owner, Range<i64>)>,
    /// When the last other activity ended.
    work_until_ns: i64,
}

impl Collectives {
    pub(super) fn new() -> Self {
        Self {
            running: Vec::new(),
            work_until_ns: i64::MIN,
        }
    }

    pub(super) fn add(
        &mut self,
        tree: &mut Tree,
        owner: Owner,
        (name, time_ns): (&str, &Range<i64>),
    ) {
        self.trim(time_ns.start);
        if timemark_report::raw::is_collective(name) {
            let hidden = time_ns.start..self.work_until_ns.min(time_ns.end);
            tree.charge_collective(owner, length(time_ns), length(&hidden));
            self.running.push((owner, time_ns.clone()));
        } else {
            let from_ns = time_ns.end - extend(&mut self.work_until_ns, time_ns);
            for (owner, collective) in &self.running {
                let hidden = from_ns..collective.end.min(time_ns.end);
                tree.charge_collective(*owner, 0, length(&hidden));
            }
        }
    }

    /// Forgets those that had ended by `ns`, before which no more activities start.
    pub(super) fn trim(&mut self, ns: i64) {
        self.running.retain(|(_, time_ns)| time_ns.end > ns);
    }

    /// The launches whose calls may yet be charged more.
    pub(super) fn launches(&self) -> impl Iterator<Item = Moment> {
        self.running.iter().map(|&((_, launched), _)| launched)
    }
}

fn length(time_ns: &Range<i64>) -> u64 {
    time_ns.end.saturating_sub(time_ns.start).max(0) as u64
}
