//! Holds new runs against old ones.
//!
//! Each suite or profile becomes a `reading::Process`, the processes of a side become `runs`, and
//! their readings are matched into `cases`. For each case, `judge` asks `shift` for the statistics
//! and `evidence` whether the new runs can pass at all.

mod basis;
mod cases;
mod change;
mod comparison;
mod estimate;
mod evidence;
mod judge;
mod notes;
mod profiles;
mod reading;
mod runs;
mod shift;
mod suites;

use std::path::Path;
use std::time::Duration;

use basis::Basis;
use cases::cannot_compare;
pub use change::{Change, Verdict};
pub use comparison::Comparison;
use judge::Judge;
use reading::Process;
use shift::Thresholds;
use timemark_core::{Error, ErrorKind, Result};

use crate::{Profile, Saved, Suite, labels};

/// Compares runs of benchmarks or of a profiled program, for a gate in CI.
///
/// A change counts if it passes both thresholds and the noise. Give several runs a side where you
/// can: runs differ more than the samples within one do, and with one run a side only those tell.
/// The ranks of a [job](crate::Jobs) are one run, whose figure is that of its slowest rank. A new
/// run that hung, had not ended, lost its device or many calls, or lacks a rank, cannot pass.
///
/// ```no_run
/// use timemark_report::{Compare, Suite};
///
/// let (old, new) = (Suite::load("old.json")?, Suite::load("new.json")?);
/// let comparison = Compare::new().fail_above_share(0.03).suites([&old], [&new])?;
/// assert!(!comparison.failed(), "{comparison}");
/// # Ok::<(), timemark_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Compare {
    thresholds: Thresholds,
    strict: bool,
    allow_missing: bool,
    any_device: bool,
}

impl Default for Compare {
    fn default() -> Self {
        Self {
            thresholds: Thresholds {
                relative: 0.05,
                absolute: Duration::from_nanos(250),
            },
            strict: false,
            allow_missing: false,
            any_device: false,
        }
    }
}

impl Compare {
    /// Thresholds of 5% and 250 ns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the relative threshold, as a share of the old time: 0.05 is 5%.
    pub fn fail_above_share(mut self, share: f64) -> Self {
        self.thresholds.relative = share;
        self
    }

    /// Sets the absolute threshold, which keeps the shortest cases from failing on a few ticks.
    pub fn ignore_below(mut self, time: Duration) -> Self {
        self.thresholds.absolute = time;
        self
    }

    /// Whether a case that is too noisy to judge fails.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Whether a case may be absent from the new runs. One that lost its times, or whose run is
    /// not whole, still fails.
    pub fn allow_missing(self, allow_missing: bool) -> Self {
        Self {
            allow_missing,
            ..self
        }
    }

    /// Whether runs on different models of device, or backends, may be compared.
    pub fn any_device(self, any_device: bool) -> Self {
        Self { any_device, ..self }
    }

    /// Compares benchmarks by their names and parameters.
    ///
    /// A benchmark is judged by its median, and by its mean where that rose and the median did not.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) if a case was measured on another model of device, or with
    /// another clock, cache mode or method, or if the old runs have no time at all.
    /// [`Misuse`](ErrorKind::Misuse) if a side has no run, or the threshold is not a share.
    pub fn suites<'a>(
        &self,
        old: impl IntoIterator<Item = &'a Suite>,
        new: impl IntoIterator<Item = &'a Suite>,
    ) -> Result<Comparison> {
        let read = |suite| suites::read(suite, None, self.any_device);
        self.judge(&[
            old.into_iter().map(read).collect(),
            new.into_iter().map(read).collect(),
        ])
    }

    /// Compares regions by their paths and the names of their tracks.
    ///
    /// A region is judged by its mean. Where a few long calls make that too noisy, it is judged
    /// by its median call, and the table says so; but a mean that rose stays too noisy.
    ///
    /// # Errors
    ///
    /// As for [`suites`](Self::suites), and `Mismatch` if an old run hung, lost its device or had
    /// not ended.
    pub fn profiles<'a>(
        &self,
        old: impl IntoIterator<Item = &'a Profile>,
        new: impl IntoIterator<Item = &'a Profile>,
    ) -> Result<Comparison> {
        let read = |profile| profiles::read(profile, None, self.any_device);
        self.judge(&[
            old.into_iter().map(read).collect(),
            new.into_iter().map(read).collect(),
        ])
    }

    /// Compares saved files, which are all suites or all profiles. Their folders help to tell jobs
    /// apart, and only one is held in memory at a time. Blocks.
    ///
    /// # Errors
    ///
    /// As for [`profiles`](Self::profiles) and [`Saved::load`].
    pub fn files<P: AsRef<Path>>(&self, old: &[P], new: &[P]) -> Result<Comparison> {
        let mut sides: [Vec<Process>; 2] = Default::default();
        for (side, paths) in [old, new].into_iter().enumerate() {
            for path in paths.iter().map(AsRef::as_ref) {
                let saved = match sides[0].first().map(|first| first.progress) {
                    None => Saved::load(path)?,
                    Some(None) => Saved::Suite(Suite::load(path)?),
                    Some(Some(_)) => Saved::Profile(Profile::load(path)?),
                };
                sides[side].push(match saved {
                    Saved::Suite(suite) => suites::read(&suite, Some(path), self.any_device),
                    Saved::Profile(run) => profiles::read(&run, Some(path), self.any_device),
                });
            }
        }
        self.judge(&sides)
    }

    fn judge(&self, sides: &[Vec<Process>; 2]) -> Result<Comparison> {
        self.check(sides)?;
        let runs = runs::of(sides);
        let cases = cases::matched(&runs)?;
        let basis = Basis::usual(sides.iter().flatten());
        let changes = Vec::from_iter(cases.iter().filter_map(|case| {
            let (compare, runs, basis) = (*self, &runs, basis.of(case));
            Judge {
                compare,
                runs,
                case,
                basis,
            }
            .change()
        }));
        // A gate that has nothing to hold a run against could never fail.
        if changes.iter().all(|change| change.old_ns.is_none()) {
            return Err(cannot_compare(
                "the old runs hold no time; was timing turned off?",
            ));
        }
        Ok(Comparison {
            options: *self,
            basis,
            runs: runs.each_ref().map(Vec::len),
            files: sides.each_ref().map(Vec::len),
            labels: (sides.each_ref())
                .map(|side| labels::shared(side.iter().map(|one| &one.labels))),
            notes: notes::of_runs(&runs, &cases),
            changes,
        })
    }

    fn check(&self, [old, new]: &[Vec<Process>; 2]) -> Result<()> {
        let misuse = |message: &str| Err(Error::new(ErrorKind::Misuse, message));
        let share = self.thresholds.relative;
        if !(0.0..f64::INFINITY).contains(&share) {
            return misuse(&format!(
                "the threshold {share} is no share; give 0.05 for 5%"
            ));
        }
        if old.is_empty() || new.is_empty() {
            return misuse("a side of the comparison is empty; give each at least one run");
        }
        match old
            .iter()
            .find_map(|one| Some((one.progress?.ill_end()?, &one.name)))
        {
            Some((end, name)) => Err(cannot_compare(&format!(
                "an old run {end} ({name}); give only whole runs"
            ))),
            None => Ok(()),
        }
    }
}
