//! From CUPTI's clock to the host's monotonic one.
//!
//! CUPTI can be given another clock, but only for the whole process and for good. Its own runs at
//! the host's rate, so one offset serves until somebody sets the system's time.

use std::ops::Range;

use timemark_core::{Moment, Result, host_ns};
use timemark_cuda_sys::cupti::Cupti;

use super::error::checked;

/// An offset that is out by less than this is kept, so that times stay in their order.
const SLACK_NS: i64 = 1_000;
/// More than this, and a thousandth of the time since the last reading, is no drift.
const JUMP_NS: i64 = 1_000_000;

/// One look at both clocks.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    host_ns: i64,
    offset_ns: i64,
    doubt_ns: i64,
}

impl Reading {
    /// The closest of a few, since the thread may be interrupted in one.
    pub(super) fn take(cupti: &Cupti) -> Result<Self> {
        let once = || {
            let (before_ns, mut ns) = (host_ns(), 0);
            // SAFETY: the pointer is to a local.
            checked(cupti, unsafe { cupti.cuptiGetTimestamp(&mut ns) })?;
            let doubt_ns = (host_ns() - before_ns) / 2;
            Ok(Self {
                host_ns: before_ns,
                offset_ns: (before_ns + doubt_ns).wrapping_sub_unsigned(ns),
                doubt_ns,
            })
        };
        (0..3).try_fold(once()?, |best, _| {
            once().map(|next| std::cmp::min_by_key(best, next, |reading| reading.doubt_ns))
        })
    }
}

#[derive(Default)]
pub(super) struct Clock {
    /// The offset in use, and when it was last checked.
    kept: Option<Reading>,
    /// What was launched before this may have been stamped on either side of a jump.
    sound_from: Moment,
}

impl Clock {
    /// Follows CUPTI's clock, and says whether that has jumped.
    pub(super) fn follow(&mut self, reading: Reading) -> bool {
        let kept = self.kept.get_or_insert(reading);
        let change_ns = reading.offset_ns.wrapping_sub(kept.offset_ns);
        let error_ns = change_ns.saturating_abs() - reading.doubt_ns - kept.doubt_ns;
        let jumped = error_ns > JUMP_NS + (reading.host_ns - kept.host_ns).abs() / 1000;
        kept.host_ns = reading.host_ns;
        if error_ns > SLACK_NS {
            *kept = reading;
        }
        if jumped {
            self.sound_from = Moment::now();
        }
        jumped
    }

    /// The host's time for work that was launched at `launched`.
    pub(super) fn to_host(&self, time_ns: Range<u64>, launched: Moment) -> Option<Range<i64>> {
        let offset_ns = self.kept.filter(|_| launched >= self.sound_from)?.offset_ns;
        let convert = |ns| offset_ns.wrapping_add_unsigned(ns);
        Some(convert(time_ns.start)..convert(time_ns.end)).filter(|time| time.start <= time.end)
    }
}
