//! One row's calls on one lane, since the device last took them.

use std::sync::Arc;

use timemark_report::raw::{Block, Hints, Tally, Work};

use super::outcome::{Outcome, Timed, Untimed};
use super::row_stats::RowStats;
use crate::kernels::{Executed, KernelSums};
use crate::profiler::calls::{Call, Source};
use crate::profiler::shared::Shared;
use crate::profiler::span::Label;

/// A row gathers this many names of kernels before it picks the longest.
const GATHERED_KERNELS: usize = 128;

#[derive(Default)]
pub(super) struct Row {
    /// Its calls of the latest step, which go into `stats` together.
    step: (u64, Block),
    pub(super) stats: RowStats,
    kernels: KernelSums,
    hints: Hints,
    pub(super) label: Option<Arc<Label>>,
}

impl Row {
    /// Adds `calls` like `call`. Only untimed ones come more than one at a time.
    #[inline(always)]
    pub(super) fn add(&mut self, call: &Call, outcome: &Outcome, calls: u64, shared: &Shared) {
        if self.step.0 != call.own.choice.step {
            self.end_step(shared);
            self.step.0 = call.own.choice.step;
        }
        let tally = &mut self.stats.tally;
        tally.hiding += u64::from(call.own.choice.hides_inside);
        if call.work != [0; 3] {
            add_work(tally, call.work, outcome);
        }
        match *outcome {
            Ok(ref timed) => self.add_timed(call, timed, shared),
            Err(why) => {
                self.step.1.untimed += calls;
                match why {
                    Untimed::Unsampled => tally.unsampled += calls,
                    _ => add_untimed(tally, why, calls),
                }
            }
        }
    }

    #[inline(always)]
    fn add_timed(&mut self, call: &Call, timed: &Timed, shared: &Shared) {
        let (tally, ns) = (&mut self.stats.tally, timed.ns as u64);
        self.step.1.merge(Block {
            ns,
            timed: 1,
            untimed: 0,
        });
        tally.times.record_hinted(ns, &mut self.hints);
        tally.replayed += u64::from(matches!(call.source, Source::Stamps | Source::Replay));
        let host_ns = (timed.host_ns).map(|(from_ns, to_ns)| (to_ns - from_ns) as u64);
        let busy_ns = timed.busy_ns.map(|ns| ns as u64);
        host_ns.inspect(|&ns| tally.host.record(ns));
        if let Some(busy_ns) = busy_ns {
            tally.busy_ns = tally.busy_ns.saturating_add(busy_ns);
            tally.busy_calls += 1;
            if timed.watched {
                tally.fully_seen.record(ns);
                tally.fully_seen_busy_ns = tally.fully_seen_busy_ns.saturating_add(busy_ns);
            }
        }
        if let Some(launch_bound) = timed.launch_bound {
            tally.launch_bound.record(launch_bound);
        }
        if call.own.choice.apart {
            tally.warm_up.record(ns);
            host_ns.inspect(|&ns| tally.warm_up_host.record(ns));
            busy_ns.inspect(|&ns| tally.warm_up_busy.record(ns));
            self.stats.first_was_sampled |= call.own.choice.sampled;
        }
        if shared.is_carried(call.window) {
            tally.carried.record(ns);
        }
        if call.beside_parent {
            tally.beside_parent.record(ns);
        }
    }

    /// Adds what the call that was just added executed.
    pub(super) fn add_executed(&mut self, executed: &Executed) {
        let tally = &mut self.stats.tally;
        tally.own_busy_ns = tally.own_busy_ns.saturating_add(executed.own_busy_ns);
        tally.own_idle_ns = tally.own_idle_ns.saturating_add(executed.own_idle_ns);
        tally.collective_ns = tally.collective_ns.saturating_add(executed.collective_ns);
        tally.hidden_ns = tally.hidden_ns.saturating_add(executed.hidden_ns);
        tally.elsewhere.merge(executed.elsewhere);
        self.kernels.merge(&executed.kernels);
        if self.kernels.len() > GATHERED_KERNELS {
            self.pick_kernels();
        }
    }

    fn pick_kernels(&mut self) {
        let tally = &mut self.stats.tally;
        std::mem::take(&mut self.kernels).add_to(&mut tally.kernels, &mut tally.own_kernels);
    }

    #[inline(never)]
    fn end_step(&mut self, shared: &Shared) {
        let calls = std::mem::take(&mut self.step.1);
        if calls != Block::default() {
            (self.stats).add_step(self.step.0, calls, shared.first_step(), shared.limits.steps);
        }
    }

    /// Takes its statistics, if it had calls, and leaves them empty.
    pub(super) fn take(&mut self, shared: &Shared) -> Option<RowStats> {
        self.end_step(shared);
        self.pick_kernels();
        (self.stats.tally.calls() > 0).then(|| std::mem::take(&mut self.stats))
    }
}

#[inline(never)]
fn add_work(tally: &mut Tally, work: [u64; 3], outcome: &Outcome) {
    let [bytes, flops, items] = work.map(u128::from);
    let work = Work {
        bytes,
        flops,
        items,
    };
    tally.work.merge(work);
    if let Ok(timed) = outcome {
        tally.timed_work.merge(work);
        timed.busy_ns.inspect(|_| tally.busy_work.merge(work));
    }
}

#[inline(never)]
fn add_untimed(tally: &mut Tally, why: Untimed, calls: u64) {
    tally.too_deep += calls * u64::from(matches!(why, Untimed::TooDeep));
    *match why {
        Untimed::Unsampled | Untimed::TooDeep => &mut tally.unsampled,
        Untimed::Captured => &mut tally.captured,
        Untimed::Lost(loss) => tally.lost.entry(loss).or_default(),
    } += calls;
}
