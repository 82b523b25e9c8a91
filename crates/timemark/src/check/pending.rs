//! Whether a mark that has not run reads as pending, at once, and runs by polling alone.

use std::sync::Arc;
use std::time::Duration;

use timemark_core::{DeviceKind, Gate, Result};

use super::outcome::{Judged, fail, skip};
use super::probe::{Probe, Stamp, Work};
use crate::watchdog::Watchdog;

/// How long a call may take behind a closed gate before it counts as blocked.
const BLOCKED: Duration = Duration::from_secs(3);
/// How long polling may take to see a fill finish.
const STUCK: Duration = Duration::from_secs(10);

pub(super) fn test(probe: Probe, work: &mut Work, gate: &Result<Option<Arc<dyn Gate>>>) -> Judged {
    if probe.queue.info().device().kind() == DeviceKind::Host {
        return skip("the host runs its work at once");
    }
    match gate.clone()? {
        Some(gate) => behind_gate(probe, work, gate),
        None => behind_work(probe, work),
    }
}

/// The gate makes this exact: the mark cannot have run before it opens.
fn behind_gate(probe: Probe, work: &mut Work, gate: Arc<dyn Gate>) -> Judged {
    let watchdog = Watchdog::start(gate)?;
    let start = probe.reach()?;
    // Declared before the gate, and so dropped after it opens.
    let mut end;
    let closed = watchdog.close(BLOCKED)?;
    work.enqueue(1)?;
    end = probe.place()?;
    probe.sleep(Duration::from_millis(10));
    if closed.was_forced() {
        return skip("the driver runs each command before it returns");
    }
    let polled = probe.poll(&start, &end)?;
    end.earliest = probe.now();
    if closed.open()? {
        return fail("a poll blocked until the queue moved");
    }
    if polled.is_some() {
        return fail("a mark behind a closed gate had a time already");
    }
    poll_to_the_end(probe, &start, &mut end)?;
    Ok("a mark behind a gate was pending, and was stamped once it opened".into())
}

/// Without a gate, the host has to get ahead of the device.
fn behind_work(probe: Probe, work: &mut Work) -> Judged {
    let mut slow_polls = 0;
    for fills in (2..10).map(|doublings| 1 << doublings) {
        let start = probe.reach()?;
        work.enqueue(fills)?;
        let mut end = probe.place()?;
        let asked = probe.now();
        let Some(polled) = probe.poll(&start, &end)? else {
            poll_to_the_end(probe, &start, &mut end)?;
            return Ok("a mark behind work was pending, and polling saw it finish".into());
        };
        // Load can make one poll outlast the enqueueing, but not nearly all of them.
        let polling = probe.now() - asked;
        slow_polls += u32::from(polling > asked - start.latest + Duration::from_micros(100));
        probe.wait(&mut end)?;
        if probe.read(&start, &end)?.time != polled {
            return fail("a poll gave one time, and the wait after it another");
        }
    }
    if slow_polls >= 6 {
        return fail("polls blocked until the work was done");
    }
    skip("the work was always done by the time that it was enqueued")
}

fn poll_to_the_end(probe: Probe, start: &Stamp, end: &mut Stamp) -> Judged<()> {
    let deadline = probe.now() + STUCK;
    loop {
        // Read first, so that a host which was suspended polls once more.
        let is_late = probe.now() > deadline;
        if probe.poll(start, end)?.is_some() {
            end.latest = probe.now();
            return probe.read(start, end).map(drop);
        }
        if is_late {
            return fail("a mark was still pending after 10 s of polling");
        }
        probe.sleep(Duration::from_micros(500));
    }
}
