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
