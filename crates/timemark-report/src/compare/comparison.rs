use std::fmt;

use serde_json::json;

use super::basis::Basis;
use super::change::{Change, duration};
use super::notes;
use super::options::Compare;
use super::shift::Thresholds;
use super::verdict::Verdict;
use crate::labels::{self, Labels};
use crate::table::{Row, Table, ms};
use crate::units::{Scaled, counted, grouped, or_unknown};

const FIELDS: &str = "name track verdict old_ms new_ms change noise old_runs new_runs notes \
    fails time_per slowest busy_verdict busy_old_ms busy_new_ms busy_change kernel";

/// The verdicts on two sets of runs. It displays as its [`table`](Self::table).
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub(super) options: Compare,
    pub(super) basis: Basis,
    /// How many old and new runs were given.
    pub(super) runs: [usize; 2],
    /// How many suites or profiles they came in.
    pub(super) files: [usize; 2],
    /// The labels that all old runs share, and those that all new runs do.
    pub(super) labels: [Labels; 2],
    pub(super) changes: Vec<Change>,
    pub(super) whole: Option<Change>,
    /// The wall time of commands that took turns.
    pub(super) untraced: Option<Change>,
    pub(super) notes: Vec<String>,
}

impl Comparison {
    /// Every case, in the order of the old runs, and then the added ones.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Of profiles, the wall time of a step without the set-ups, or that of the run where there are
    /// no steps. `None` if [`only`](Compare::only) chose cases, or a new run cannot pass.
    pub fn whole(&self) -> Option<&Change> {
        self.whole.as_ref()
    }

    /// Of commands that took turns, the wall time of their runs with no tracing.
    #[doc(hidden)]
    pub fn untraced(&self) -> Option<&Change> {
        self.untraced.as_ref()
    }

    /// Whether it does not pass: a case or the whole [fails](Change::fails). By default, that is
    /// one that is slower or missing, or leaves it [`undecided`](Self::undecided).
    pub fn failed(&self) -> bool {
        self.rows().any(Change::fails)
    }

    /// What would settle it, if it [`failed`](Self::failed) only for what looks over 25% slower
    /// and is too noisy to judge.
    pub fn undecided(&self) -> Option<String> {
        let is_decided =
            |row: &Change| row.fails && (row.verdict != Verdict::TooNoisy || self.options.strict);
        notes::to_settle(self.wholes().chain(&self.changes), self.runs)
            .filter(|_| !self.rows().any(is_decided))
    }

    /// The sentences under the table: absent ranks, runs that cannot pass, what changed beside the
    /// times, and errors.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How many old runs were given. The ranks of a job are one.
    pub fn old_runs(&self) -> usize {
        self.runs[0]
    }

    /// How many new runs were given. The ranks of a job are one.
    pub fn new_runs(&self) -> usize {
        self.runs[1]
    }

    /// How many cases have this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.changes
            .iter()
            .filter(|change| change.verdict == verdict)
            .count()
    }

    /// The table, with the outcome in its first line.
    pub fn table(&self) -> Table {
        let (subject, legend) = match self.basis {
            Basis::Sample => (
                "benchmark",
                "Times are raw medians, with the cost of the marks.",
            ),
            Basis::Run => ("region", "Times are for one run."),
            Basis::Step(_) => ("region", "Times are for one step."),
            Basis::Call => (
                "region",
                "Times are for one call, as some run has no steps.",
            ),
        };
        let headings = [
            subject, "track", "old", "new", "change", "noise", "verdict", "slowest", "busy",
            "notes",
        ];
        let mut table = Table::new(headings, FIELDS);
        let Thresholds { relative, absolute } = self.options.thresholds;
        let [old_runs, new_runs] = self.runs;
        let [old, new] = [(0, "old run"), (1, "new run")].map(|(side, noun)| {
            let runs = counted(self.runs[side] as u64, noun);
            match self.files[side] {
                files if files == self.runs[side] => runs,
                files => format!("{runs} ({})", counted(files as u64, "rank")),
            }
        });
        let (percent, least) = ((relative * 100.0) as f32, Scaled(absolute));
        let mut terms = vec![
            format!("{old} against {new}"),
            format!("thresholds {percent}% and {least}"),
        ];
        terms.extend(self.options.strict.then(|| "strict".to_owned()));
        terms.extend(
            self.options
                .allow_missing
                .then(|| "missing cases allowed".to_owned()),
        );
        terms.extend(self.options.allow_noisy.then(|| "noise allowed".to_owned()));
        let only = &self.options.only;
        terms.extend((!only.is_empty()).then(|| format!("only {}", only.join(", "))));
        table.title = vec![self.outcome(), terms.join("   ")];
        for (side, labels) in ["old", "new"].iter().zip(&self.labels) {
            table
                .title
                .extend(labels::summary(labels).map(|labels| format!("{side}: {labels}")));
        }
        table.about = vec![
            (
                "labels",
                json!({ "old": self.labels[0], "new": self.labels[1] }),
            ),
            ("failed", self.failed().into()),
            ("undecided", self.undecided().is_some().into()),
            ("time_per", self.basis.name().into()),
            ("fail_above", relative.into()),
            ("ignore_below_ms", ms(absolute)),
            ("strict", self.options.strict.into()),
            ("only", json!(only)),
            ("allow_noisy", self.options.allow_noisy.into()),
            ("allow_missing", self.options.allow_missing.into()),
            ("any_device", self.options.any_device.into()),
            ("runs", json!({ "old": old_runs, "new": new_runs })),
        ];
        table.rows = self.rows().map(row).collect();
        table.notes = vec![legend.to_owned()];
        if self.basis != Basis::Run && self.changes.iter().any(|one| one.basis == Basis::Run) {
            let total =
                "Those in total are for the whole run, as their calls do not grow with the steps.";
            table.notes.push(total.to_owned());
        }
        if self.basis != Basis::Call && self.changes.iter().any(|one| one.basis == Basis::Call) {
            let per_call = "Those of a process with no steps are for one call.";
            table.notes.push(per_call.to_owned());
        }
        if self.files != self.runs {
            let slowest = "A job's time is that of its slowest rank.";
            table.notes.push(slowest.to_owned());
        }
        table.notes.extend(self.notes.iter().cloned());
        table.notes.extend(self.undecided());
        table
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().chain(self.wholes())
    }

    fn wholes(&self) -> impl Iterator<Item = &Change> {
        self.whole.iter().chain(&self.untraced)
    }

    fn outcome(&self) -> String {
        use Verdict::{Added, Faster, Missing, Same, Slower, TooNoisy};
        let counts = [Slower, Missing, TooNoisy, Faster, Same, Added]
            .map(|verdict| (self.count(verdict), verdict));
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts = Vec::from_iter(
            counts.map(|(count, verdict)| format!("{} {verdict}", grouped(*count as u64))),
        );
        let outcome = match (self.undecided(), self.failed()) {
            (Some(_), _) => "Undecided",
            (None, true) => "Failed",
            (None, false) => "Passed",
        };
        let wholes = (self.wholes()).filter(|whole| whole.verdict != Same || counts.is_empty());
        let wholes = wholes.map(|whole| {
            let name = whole.name.trim_matches(['(', ')']);
            format!("the {name} is {}", whole.verdict)
        });
        let counts = (!counts.is_empty()).then(|| counts.join(", "));
        let parts = Vec::from_iter(counts.into_iter().chain(wholes));
        format!("{outcome}: {}", parts.join("; "))
    }
}

fn signed(share: f64) -> String {
    format!("{:+.1}%", share * 100.0)
}

fn row(change: &Change) -> Row {
    let mut cells = vec![
        change.name.clone(),
        change.track.clone().unwrap_or_default(),
    ];
    let times = [change.old_time(), change.new_time()];
    cells.extend(times.map(|time| time.map_or("-".to_owned(), |time| Scaled(time).to_string())));
    cells.extend(if times.contains(&None) {
        Default::default()
    } else {
        let relative = change.relative().map(signed);
        let noise = change.noise().map(|share| format!("{:.1}%", share * 100.0));
        [relative, noise].map(or_unknown)
    });
    let busy = change.busy_verdict().map(|verdict| {
        format!(
            "{verdict} {}",
            or_unknown(change.busy_relative().map(signed))
        )
    });
    cells.extend([
        change.verdict.to_string(),
        change.rank().unwrap_or_default().to_owned(),
        busy.unwrap_or_default(),
        change.notes.join(", "),
    ]);
    let word = |verdict: Verdict| verdict.to_string().replace(' ', "_");
    let record = vec![
        ("name", change.name().into()),
        ("track", change.track().into()),
        ("verdict", word(change.verdict).into()),
        ("old_ms", ms(change.old_time())),
        ("new_ms", ms(change.new_time())),
        ("change", change.relative().into()),
        ("noise", change.noise().into()),
        ("old_runs", change.runs[0].into()),
        ("new_runs", change.runs[1].into()),
        ("notes", change.notes.join(", ").into()),
        ("fails", change.fails.into()),
        ("time_per", change.basis.name().into()),
        ("slowest", change.rank().into()),
        ("busy_verdict", change.busy_verdict().map(word).into()),
        (
            "busy_old_ms",
            ms(change.busy.map(|busy| duration(busy.old_ns))),
        ),
        (
            "busy_new_ms",
            ms(change.busy.map(|busy| duration(busy.new_ns))),
        ),
        ("busy_change", change.busy_relative().into()),
        ("kernel", change.kernel().into()),
    ];
    Row::new(cells, record, change.new_time(), change.runs[1] as u64)
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}
