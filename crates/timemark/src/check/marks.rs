//! Whether marks stay true in order, in reuse, on two queues and on several threads.

use std::thread;
use std::time::Duration;

use timemark_core::{Clock, ErrorKind, Result};
use timemark_report::raw::Scaled;

use super::outcome::{Judged, cannot_tell, fail, skip};
use super::probe::{Probe, Stamp, Work};
use crate::Queue;

/// Far more than the slack, so that a stale or misplaced stamp shows.
const GAP: Duration = Duration::from_millis(5);

/// Marks run in the order of their placing, and the parts of a time add up to it.
pub(super) fn order(probe: Probe, work: &mut Work) -> Judged {
    const PARTS: usize = 8;
    let mut stamps = vec![probe.place()?];
    for _ in 0..PARTS {
        work.enqueue(1)?;
        stamps.push(probe.place()?);
    }
    for stamp in stamps.iter_mut().rev() {
        probe.wait(stamp)?;
    }
    let mut sum = Duration::ZERO;
    for pair in stamps.windows(2) {
        sum += probe.read(&pair[0], &pair[1])?.time;
    }
    let (first, last) = (&stamps[0], &stamps[PARTS]);
    let whole = probe.read(first, last)?.time;
    let (parts, all) = (Scaled(sum), Scaled(whole));
    if sum.abs_diff(whole) > probe.slack(whole) {
        return fail(format!(
            "{PARTS} parts add up to {parts}, the whole is {all}"
        ));
    }
    // The profiler polls a lone mark in this way, which no vendor documents.
    if probe.poll(last, last)? != Some(Duration::ZERO) {
        return fail("the time from a finished mark to itself was not 0");
    }
    // A busy clock cannot run backwards, so there `Mark` refuses the swap itself.
    if probe.clock == Clock::Span && !whole.is_zero() {
        match probe.poll(last, first) {
            Err(error) if error.kind() == ErrorKind::Reversed => {}
            Err(error) => return Err(error.into()),
            Ok(_) => return fail("two marks in the wrong order were not refused"),
        }
    }
    Ok(format!("{PARTS} parts add up to their whole of {all}"))
}

/// A mark that is placed again forgets its old stamp, even one that is pending.
pub(super) fn reuse(probe: Probe, work: &mut Work) -> Judged {
    const ROUNDS: u32 = 6;
    let (mut start, mut end) = (probe.reach()?, probe.reach()?);
    for round in 0..ROUNDS {
        probe.place_again(&mut start)?;
        probe.wait(&mut start)?;
        // Long and short rounds take turns, so the last round's time is never right for this one.
        if round % 2 == 0 {
            work.enqueue(8)?;
            probe.place_again(&mut end)?;
            probe.sleep(GAP);
        }
        probe.place_again(&mut end)?;
        probe.wait(&mut end)?;
        probe.read(&start, &end)?;
    }
    Ok(format!("two marks gave {ROUNDS} fresh times"))
}

/// Two queues of one context share a clock, which the timeline relies on.
pub(super) fn two_queues(probe: Probe, sibling: &Result<Option<Queue>>) -> Judged {
    if probe.clock != Clock::Span {
        return skip("busy time belongs to one queue");
    }
    let Some(sibling) = sibling.as_ref().map_err(Clone::clone)? else {
        return skip("the backend makes no second queue");
    };
    let other = Probe::new(sibling);
    for (from, to) in [(probe, other), (other, probe)] {
        let start = from.reach()?;
        from.sleep(GAP * 4);
        to.read(&start, &to.reach()?)?;
    }
    Ok("marks of two queues share one clock".into())
}

/// Several threads place marks at once, and another one reads and drops them.
pub(super) fn threads(probe: Probe) -> Judged {
    const THREADS: usize = 4;
    const PAIRS: usize = 4;
    let pair = move |_| {
        let start = probe.reach()?;
        probe.sleep(GAP / 5);
        Ok((start, probe.reach()?))
    };
    let place = move || {
        (0..PAIRS)
            .map(pair)
            .collect::<Result<Vec<(Stamp, Stamp)>>>()
    };
    thread::scope(|scope| {
        let started = [(); THREADS].map(|()| thread::Builder::new().spawn_scoped(scope, place));
        for thread in started {
            let pairs = match thread.map(|thread| thread.join()) {
                Ok(Ok(pairs)) => pairs?,
                Ok(Err(_)) => return fail("the backend panicked on another thread"),
                Err(error) => return cannot_tell(format!("cannot start a thread: {error}")),
            };
            for (start, end) in &pairs {
                probe.read(start, end)?;
            }
        }
        Ok(format!(
            "{THREADS} threads placed marks, and a fifth read them"
        ))
    })
}
