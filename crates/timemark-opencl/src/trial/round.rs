//! Judges what the trial saw. Every bound here widens under load, and none narrows.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use timemark_core::Result;

use crate::mark::is_written;

/// How long the first rounds pause, in all.
const HOLD: Duration = Duration::from_millis(4);
/// After this many rounds a busy machine will not let us see more sharply.
const MAX_ROUNDS: u32 = 6;
/// How far the rate of a true clock may be from the host's.
const RATE_TOLERANCE: f64 = 0.05;
/// The error of a driver that maps the device's counter to another clock.
const JITTER: Duration = Duration::from_micros(100);

/// A mark's stamp, and two moments on the host between which the mark ran.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub(super) stamp_ns: u64,
    pub(super) earliest: Duration,
    pub(super) latest: Duration,
}

/// A lone mark, a pause, two marks around some work, a little work, a pause, and a lone mark.
pub(super) struct Round {
    pub(super) marks: [Seen; 4],
    /// The work's own stamps.
    pub(super) work_ns: Range<u64>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    Unwritten,
    Rate { device_ns: i128, host: Duration },
    MissesWork,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unwritten => f.write_str("it leaves stamps unwritten"),
            Self::Rate { device_ns, host } => {
                let (device_ms, host_ms) = (*device_ns as f64 / 1e6, host.as_secs_f64() * 1e3);
                write!(
                    f,
                    "it counted {device_ms:.3} ms while the host counted {host_ms:.3} ms"
                )
            }
            Self::MissesWork => f.write_str("its stamps leave out the work between them"),
        }
    }
}

/// Runs rounds until two agree. One alone decides nothing, since a host's clock can be stepped or
/// suspended. `round` takes the time to pause.
pub(super) fn choose(
    tick: Duration,
    mut round: impl FnMut(Duration) -> Result<Round>,
) -> Result<Option<Fault>> {
    let (mut hold, mut passes, mut failed, mut sharp) = (HOLD, 0, false, false);
    for _ in 0..MAX_ROUNDS {
        let round = round(hold)?;
        match round.fault(tick) {
            Some(fault) if failed => return Ok(Some(fault)),
            Some(_) => failed = true,
            None => {
                passes += 1;
                sharp |= round.is_sharp(tick);
                if !sharp {
                    hold *= 2;
                } else if passes >= 2 {
                    break;
                }
            }
        }
    }
    Ok(None)
}

impl Round {
    fn fault(&self, tick: Duration) -> Option<Fault> {
        let [first, start, end, last] = self.marks;
        if !self.marks.iter().all(|mark| is_written(mark.stamp_ns)) {
            return Some(Fault::Unwritten);
        }
        [
            (first, last),
            (first, start),
            (first, end),
            (start, end),
            (end, last),
        ]
        .into_iter()
        .find_map(|(from, to)| rate_fault(from, to, tick))
        .or_else(|| self.misses_work(tick).then_some(Fault::MissesWork))
    }

    fn misses_work(&self, tick: Duration) -> bool {
        let [first, start, end, last] = self.marks.map(|mark| mark.stamp_ns);
        let work = &self.work_ns;
        // A driver whose marks agree with the host is not refused for its fills' stamps.
        if work.is_empty() || work.start < first || work.end > last.saturating_add(last - first) {
            return false;
        }
        let own_ns = work.end - work.start;
        let slack_ns = (tick.as_nanos() as u64).saturating_mul(2);
        let early = end.saturating_add(slack_ns.saturating_add(own_ns / 4)) < work.end;
        let late = start >= work.end && own_ns > slack_ns;
        early || late
    }

    /// Whether the host saw the marks closely enough for a pass to mean much.
    fn is_sharp(&self, tick: Duration) -> bool {
        let (least, most) = host_bounds(self.marks[0], self.marks[3], tick);
        most <= least * 3 / 2
    }
}

/// The least and the most that a true clock can count between two marks.
fn host_bounds(from: Seen, to: Seen, tick: Duration) -> (Duration, Duration) {
    let slack = JITTER + tick * 2;
    let least = to
        .earliest
        .saturating_sub(from.latest)
        .mul_f64(1.0 - RATE_TOLERANCE);
    let most = to
        .latest
        .saturating_sub(from.earliest)
        .mul_f64(1.0 + RATE_TOLERANCE);
    (least.saturating_sub(slack), most + slack)
}

fn rate_fault(from: Seen, to: Seen, tick: Duration) -> Option<Fault> {
    let device_ns = i128::from(to.stamp_ns) - i128::from(from.stamp_ns);
    let (least, most) = host_bounds(from, to, tick);
    let fits = (least.as_nanos() as i128..=most.as_nanos() as i128).contains(&device_ns);
    let host = to.latest.saturating_sub(from.earliest);
    (!fits).then_some(Fault::Rate { device_ns, host })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_nanos(1);
    const US: Duration = Duration::from_micros(1);

    /// A round on a clock of `rate`, in which each wait of the host takes `lag` too long.
    fn round(hold: Duration, rate: f64, lag: Duration) -> Round {
        let stamp = |at: Duration| 1_000_000 + (at.as_nanos() as f64 * rate) as u64;
        let seen = |earliest, delay| Seen {
            stamp_ns: stamp(earliest + delay),
            earliest,
            latest: earliest + 300 * US + lag,
        };
        let first = seen(Duration::ZERO, 10 * US);
        let opened = first.latest + hold;
        let (start, end) = (seen(opened, 10 * US), seen(opened, 230 * US));
        Round {
            marks: [first, start, end, seen(end.latest, 10 * US)],
            work_ns: stamp(opened + 20 * US)..stamp(opened + 220 * US),
        }
    }

    fn verdict(rate: f64, lag: Duration) -> Option<Fault> {
        choose(TICK, |hold| Ok(round(hold, rate, lag))).unwrap()
    }

    #[test]
    fn no_load_fails_a_true_clock() {
        for lag_us in [0, 100, 10_000, 5_000_000] {
            assert_eq!(verdict(1.0, lag_us * US), None);
        }
    }

    #[test]
    fn a_wrong_rate_is_found_under_load_too() {
        for lag_us in [0, 10_000] {
            for rate in [0.0, 1.0 / 42.0, 0.5, 2.0, 1000.0] {
                let fault = verdict(rate, lag_us * US);
                assert!(
                    matches!(fault, Some(Fault::Rate { .. })),
                    "{rate}, {lag_us}"
                );
            }
        }
    }

    #[test]
    fn one_step_of_the_clock_is_forgiven() {
        let mut rates = [1000.0, 1.0, 1.0].into_iter();
        let fault = choose(TICK, |hold| {
            Ok(round(hold, rates.next().unwrap(), Duration::ZERO))
        });
        assert_eq!(fault, Ok(None));
    }

    #[test]
    fn marks_on_one_side_of_their_work_are_found() {
        for (moved, onto) in [(2, 1), (1, 2)] {
            let mut round = round(HOLD, 1.0, Duration::ZERO);
            round.marks[moved] = round.marks[onto];
            assert_eq!(round.fault(TICK), Some(Fault::MissesWork));
        }
    }

    #[test]
    fn a_mark_with_the_stamp_of_work_from_before_a_pause_is_found() {
        let mut round = round(HOLD, 1.0, Duration::ZERO);
        round.marks[3].earliest += HOLD / 2;
        round.marks[3].latest += HOLD / 2;
        assert!(matches!(round.fault(TICK), Some(Fault::Rate { .. })));
    }

    #[test]
    fn true_marks_pass_although_fills_have_no_stamps() {
        let mut round = round(HOLD, 1.0, Duration::ZERO);
        round.work_ns = 2..3;
        assert_eq!(round.fault(TICK), None);
    }
}
