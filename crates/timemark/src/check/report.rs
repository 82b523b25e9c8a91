//! What the check found, as data and as text.

use std::fmt;

use timemark_core::QueueInfo;
use timemark_report::raw::Scaled;

use super::cost::Costs;
use super::outcome::{Judged, Outcome, Stop};

/// What [`run`](super::run) found. It displays in a form to paste into a bug report, with the
/// driver's version, the tick, the cost of a mark and what the queue supports.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report {
    queue: QueueInfo,
    findings: Vec<Finding>,
    pub(super) costs: Option<Costs>,
    pub(super) features: Vec<(&'static str, bool)>,
}

/// The result of one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    name: &'static str,
    outcome: Outcome,
    detail: String,
}

/// Whether a queue's times can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// Every test that applies passed.
    Sound,
    /// A test failed.
    Unsound,
    /// No test failed, but one has no answer.
    CannotTell,
}

impl Report {
    pub(super) fn new(queue: QueueInfo) -> Self {
        Self {
            queue,
            findings: Vec::new(),
            costs: None,
            features: Vec::new(),
        }
    }

    pub(super) fn record(&mut self, name: &'static str, judged: Judged) {
        let Stop(outcome, detail) =
            judged.map_or_else(|stop| stop, |detail| Stop(Outcome::Passed, detail));
        self.findings.push(Finding {
            name,
            outcome,
            detail,
        });
    }

    /// The sum of the findings.
    pub fn verdict(&self) -> Verdict {
        let any = |outcome| self.findings.iter().any(|found| found.outcome == outcome);
        if any(Outcome::Failed) {
            Verdict::Unsound
        } else if any(Outcome::CannotTell) {
            Verdict::CannotTell
        } else {
            Verdict::Sound
        }
    }

    /// One finding for each test, in the order that they ran.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    fn tick(&self) -> String {
        let seen = self.costs.as_ref().and_then(|costs| costs.finest_step);
        let figures = [
            (self.queue.tick(), "by the driver's word"),
            (seen, "is the finest step seen"),
        ];
        let known = figures.map(|(tick, source)| Some(format!("{} {source}", Scaled(tick?))));
        listed(known.into_iter().flatten(), "unknown")
    }

    fn features(&self, wanted: bool) -> String {
        let features = self.features.iter().filter(|(_, has)| *has == wanted);
        listed(features.map(|(name, _)| name.to_string()), "nothing")
    }
}

fn listed(items: impl Iterator<Item = String>, if_none: &str) -> String {
    let list = items.reduce(|list, item| list + ", " + &item);
    list.unwrap_or_else(|| if_none.into())
}

impl Finding {
    /// The test: `scale`, `idle gaps`, `busy time`, `order`, `reuse`, `pending`, `two queues` or
    /// `threads`. If none could run, the one finding is `start`. A later release may add tests.
    pub fn name(&self) -> &str {
        self.name
    }

    /// How it ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// What was measured, or why not, for a person to read.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use std::env::consts::{ARCH, OS};

        let device = self.queue.device();
        writeln!(f, "{device}")?;
        writeln!(
            f,
            "  timemark    {} on {ARCH} {OS}",
            env!("CARGO_PKG_VERSION")
        )?;
        if let Some(driver) = device.driver() {
            writeln!(f, "  driver      {driver}")?;
        }
        writeln!(f, "  clock       {}", self.queue.clock())?;
        writeln!(f, "  tick        {}", self.tick())?;
        if let Some(costs) = &self.costs {
            let (host, device) = (Scaled(costs.placing), Scaled(costs.adjacent));
            writeln!(
                f,
                "  a mark      costs the host {host}; two in a row read {device}"
            )?;
        }
        if !self.features.is_empty() {
            writeln!(f, "  supports    {}", self.features(true))?;
            writeln!(f, "  lacks       {}", self.features(false))?;
        }
        writeln!(f)?;
        for found in &self.findings {
            writeln!(
                f,
                "  {:<11} {:<11} {}",
                found.name, found.outcome, found.detail
            )?;
        }
        write!(f, "\n{}: {}", device.id(), self.verdict())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "FAILED",
            Self::Skipped => "skipped",
            Self::CannotTell => "cannot tell",
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sound => "sound",
            Self::Unsound => "NOT SOUND",
            Self::CannotTell => "cannot tell",
        })
    }
}
