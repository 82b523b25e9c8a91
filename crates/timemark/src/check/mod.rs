//! Tests a queue's timing against the host's clock. `timemark check` runs this.
//!
//! ```
//! use timemark::check::{self, Verdict};
//!
//! let report = check::run(&timemark::Queue::host());
//! println!("{report}");
//! // On a loaded machine it may not be able to tell.
//! assert_ne!(report.verdict(), Verdict::Unsound);
//! ```
//!
//! A mark runs after the host places it and before the host sees it finished, so each time has
//! bounds that hold however loaded the machine is. Load widens the bounds, and the tests then take
//! longer spans.
//!
//! A time fails only if it is outside its bounds by more than 1%, 100 us and two ticks together.
//!
//! | Test | Passes when | Catches |
//! |---|---|---|
//! | scale | Fills read about as long as the host waited for them. | A wrong unit; marks stamped ahead of the work |
//! | idle gaps | A span counts a pause at the host's rate, and a busy clock does not. | A clock at the wrong rate; fake stamps |
//! | busy time | A busy clock beside the span counts fills, and not pauses. | A wrong unit in the second clock |
//! | order | Eight parts add up to their whole, and swapped marks are refused. | Stamps out of order |
//! | reuse | Marks that are placed again, even while pending, give fresh times. | Stale stamps |
//! | pending | A mark behind a gate reads as pending, and polling alone finishes it. | A poll that blocks or reads 0 |
//! | two queues | Marks of two queues share one clock. | A false timeline |
//! | threads | Four threads place marks at once, and a fifth reads them. | State tied to one thread |
//!
//! `scale` looks for 90% of the host's wait. After three tries of 150 ms or more, 75% passes, under
//! 25% fails, and between them it cannot tell. That is the only lower bound on a busy clock, so
//! there the check finds a wrong unit but not an error of a few percent. It waits with the driver's
//! own calls, so a device that hangs will hang it.

mod clock;
mod cost;
mod marks;
mod outcome;
mod pending;
mod probe;
mod report;

use std::sync::Arc;

use timemark_core::{Clock, Result};

pub use self::outcome::Outcome;
use self::outcome::Stop;
use self::probe::{Probe, Work};
pub use self::report::{Finding, Report, Verdict};
use crate::Queue;

/// Runs every test on `queue`, which nothing else should use meanwhile.
///
/// It blocks, for well under a second on a sound and idle device and for a few seconds otherwise.
/// It allocates up to 64 MiB on the device, and starts threads. A driver's error becomes a finding.
pub fn run(queue: &Queue) -> Report {
    let mut report = Report::new(queue.info().clone());
    if let Err(stop) = run_tests(queue, &mut report) {
        report.record("start", Err(stop));
    }
    report
}

fn run_tests(queue: &Queue, report: &mut Report) -> Result<(), Stop> {
    let (info, backend) = (queue.info(), queue.erased());
    let probe = Probe::new(queue);
    // It refuses a capturing queue, and has the driver do its lazy setup.
    queue.mark()?.wait()?;
    let mut work = Work::new(probe)?;

    report.record("scale", clock::scale(probe, &mut work));
    report.record("idle gaps", clock::idle_gaps(probe));
    if info.has_busy() {
        report.record("busy time", clock::busy_time(probe.busy(), &mut work));
    }
    report.record("order", marks::order(probe, &mut work));
    report.record("reuse", marks::reuse(probe, &mut work));
    let gate = backend.gate().map(|gate| gate.map(Arc::from));
    report.record("pending", pending::test(probe, &mut work, &gate));
    let sibling = queue.sibling();
    report.record("two queues", marks::two_queues(probe, &sibling));
    report.record("threads", marks::threads(probe));

    // A driver that fails here has had its chance to fail a test, so these are only left out.
    report.costs = cost::measure(probe).ok();
    let is_span = info.clock() == Clock::Span;
    report.features = vec![
        ("spans", is_span),
        ("busy time", !is_span || info.has_busy()),
        ("timeline", is_span && offers(&sibling)),
        ("gate", offers(&gate)),
        ("cache flush", work.is_real()),
        ("empty kernel", offers(&backend.empty_kernel())),
    ];
    Ok(())
}

fn offers<T>(capability: &Result<Option<T>>) -> bool {
    matches!(capability, Ok(Some(_)))
}
