//! A call that has been counted, and whose kernels are still to come.

use timemark_core::{Error, ErrorKind, Result};
use timemark_report::raw::{KernelSlice, Tally, Work};

use crate::kernels::Executed;
use crate::profiler::names::RowId;

pub(crate) struct Watched {
    pub(crate) row: RowId,
    pub(super) lane: u64,
    pub(super) apart: bool,
    pub(super) work: [u64; 3],
    pub(super) ns: i64,
    pub(super) end_ns: Option<i64>,
}

impl Watched {
    /// Refuses records that cannot lie within the span.
    pub(crate) fn check(&self, executed: &Executed) -> Result<()> {
        // The two are from different clocks.
        let most_ns = self.ns as u64 + self.ns as u64 / 50 + 10_000;
        let message = "some kernels' records are longer than the span around them, so those calls \
                       have no busy time; run `timemark check`";
        (executed.busy_ns <= most_ns)
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::InvalidTime, message))
    }

    pub(crate) fn count(&self, executed: &Executed, tally: &mut Tally) {
        tally.busy_ns = tally.busy_ns.saturating_add(executed.busy_ns);
        tally.busy_calls += 1;
        tally.watched.record(self.ns as u64);
        tally.watched_busy_ns = tally.watched_busy_ns.saturating_add(executed.busy_ns);
        if self.apart {
            tally.busy_apart.record(executed.busy_ns);
        }
        let [bytes, flops, items] = self.work.map(u128::from);
        tally.busy_work.merge(Work {
            bytes,
            flops,
            items,
        });
        tally.elsewhere.merge(executed.elsewhere);
        executed.add_to(&mut tally.kernels);
    }

    /// Its kernels on the host's clock, which is `offset_ns` from that of their records.
    pub(crate) fn slices(
        &self,
        executed: &Executed,
        offset_ns: Option<i64>,
    ) -> impl Iterator<Item = KernelSlice> {
        let times = || executed.slices.iter().filter_map(|slice| slice.time_ns());
        // The two clocks are aligned apart, and may disagree. The kernels did run inside the span.
        let fitted = || {
            let first_ns = times().map(|time| time.start).min()?;
            let last_ns = times().map(|time| time.end).max()?;
            let least_ns = (self.end_ns? - self.ns).wrapping_sub_unsigned(first_ns);
            let most_ns = self.end_ns?.wrapping_sub_unsigned(last_ns);
            Some(offset_ns?.min(most_ns).max(least_ns))
        };
        let offset_ns = fitted();
        executed.slices.iter().filter_map(move |slice| {
            let time_ns = slice.time_ns()?;
            Some(KernelSlice {
                name: slice.name().clone(),
                row: self.row as usize,
                lane: self.lane,
                start_ns: offset_ns?.wrapping_add_unsigned(time_ns.start),
                duration_ns: time_ns.end - time_ns.start,
            })
        })
    }
}
