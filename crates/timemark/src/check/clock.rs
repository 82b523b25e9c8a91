//! Whether the device's clocks run at the host's rate, and count what they should.

use std::time::Duration;

use timemark_core::Clock;
use timemark_report::raw::Scaled;

use super::outcome::{Judged, cannot_tell, fail, skip};
use super::probe::{Probe, Reading, Work, mismatch};

/// The shortest time that says anything of a clock's rate.
const SHORT: Duration = Duration::from_millis(20);
/// Longer than a loaded machine keeps a thread waiting, as a rule.
const LONG: Duration = Duration::from_millis(150);
const FILLS_READ_ZERO: &str = "fills read 0 on the busy clock, which may count only kernels; hold \
                               a kernel of your own against the host's clock";

/// Work between two marks takes about as long as the host waited for it.
pub(super) fn scale(probe: Probe, work: &mut Work) -> Judged {
    if !work.is_real() {
        return cannot_tell("the backend has no scratch memory to fill, so no work was timed");
    }
    time_work(probe, work)?.map_or_else(|| cannot_tell(FILLS_READ_ZERO), Ok)
}

/// A busy clock beside the span counts work, and nothing else.
pub(super) fn busy_time(probe: Probe, work: &mut Work) -> Judged {
    idle_gaps(probe)?;
    if !work.is_real() {
        return skip("the backend has no scratch memory to fill");
    }
    time_work(probe, work)?.map_or_else(|| skip(FILLS_READ_ZERO), Ok)
}

/// Doubles the work until the host's own delays no longer matter. `None` if a busy clock does not
/// count fills.
fn time_work(probe: Probe, work: &mut Work) -> Judged<Option<String>> {
    let mut long_tries = Vec::new();
    for fills in (0..20).map(|doublings| 1 << doublings) {
        // Waited for, because a driver may hold it back until the work is flushed.
        let start = probe.reach()?;
        work.enqueue(fills)?;
        let end = probe.reach()?;
        let Reading { time, most, .. } = probe.read(&start, &end)?;
        if time >= SHORT && time >= most.mul_f64(0.9) {
            return Ok(Some(agreement(time, most)));
        }
        if most >= LONG {
            long_tries.push((time, most));
        }
        // A wait that grows with the work is the work's, and not the scheduler's.
        if let [.., (_, quarter), _, (_, last)] = long_tries[..]
            && (last >= quarter * 3 || last >= LONG * 30)
        {
            break;
        }
    }

    let share = |(time, most): &(Duration, Duration)| time.div_duration_f64(*most);
    let best = long_tries
        .iter()
        .max_by(|a, b| share(a).total_cmp(&share(b)));
    let Some(best @ &(time, most)) = best else {
        return cannot_tell("the fills took too little time to judge a clock by");
    };
    match share(best) {
        _ if time.is_zero() && probe.clock == Clock::Busy => Ok(None),
        0.75.. => Ok(Some(agreement(time, most))),
        0.25.. => cannot_tell(mismatch(time, "the work take", most) + "; try on an idle machine"),
        _ => fail(mismatch(time, "the work take", most)),
    }
}

fn agreement(time: Duration, host: Duration) -> String {
    let (time, host) = (Scaled(time), Scaled(host));
    format!("fills read {time}, and the host waited {host}")
}

/// A span counts the time in which the queue is empty, and busy time does not.
pub(super) fn idle_gaps(probe: Probe) -> Judged {
    let mut tightest = f64::INFINITY;
    for gap in (0..7).map(|doublings| SHORT * (1 << doublings)) {
        let start = probe.reach()?;
        probe.sleep(gap);
        let end = probe.reach()?;
        let Reading { time, least, most } = probe.read(&start, &end)?;
        if probe.clock == Clock::Busy {
            let detail = format!("{} of idling read {} busy", Scaled(gap), Scaled(time));
            return if time < gap / 2 {
                Ok(detail)
            } else {
                fail(detail)
            };
        }
        // The rate is known only as well as the host's bounds allow.
        let doubt = (most - least + probe.slack(most)).div_duration_f64(least);
        tightest = tightest.min(doubt);
        if doubt < 0.03 {
            break;
        }
    }
    if tightest > 0.25 {
        return cannot_tell("the host saw the marks too late to judge; try on an idle machine");
    }
    let percent = tightest * 100.0;
    Ok(format!(
        "they count, at the host's rate to within {percent:.1}%"
    ))
}
