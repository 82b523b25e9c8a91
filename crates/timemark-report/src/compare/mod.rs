//! Holds new runs against old ones.
//!
//! Each suite or profile becomes a `reading::Process`, the processes of a side become `runs`, and
//! their readings are matched into `cases`. For each case, `judge` asks `noise` what is usual,
//! `shift` for the statistics and `evidence` whether the new runs can pass at all. `whole` then
//! judges a profile's wall time. `turns` does all that after each round of two commands.

mod basis;
mod cases;
mod change;
mod comparison;
mod estimate;
mod evidence;
mod judge;
mod names;
mod noise;
mod notes;
mod options;
mod pairs;
mod profiles;
mod reading;
mod runs;
mod shift;
mod suites;
mod turns;
mod verdict;
mod whole;

use std::path::Path;

use basis::Basis;
use cases::cannot_compare;
pub use change::Change;
pub use comparison::Comparison;
use judge::Judge;
use noise::{Allowance, Look};
pub use options::Compare;
use reading::Process;
use timemark_core::Result;
pub use turns::{Turn, Turns};
pub use verdict::Verdict;

use crate::{Profile, Saved, Suite, labels};

impl Compare {
    /// Compares benchmarks by their names and parameters.
    ///
    /// A benchmark is judged by its median, and by its mean where that rose and the median did not.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](timemark_core::ErrorKind::Mismatch) if a case was measured on another model of device, or with
    /// another clock, cache mode or method, or if no case has a time on both sides.
    /// [`Misuse`](timemark_core::ErrorKind::Misuse) if a side has no run, or an option is unsound.
    pub fn suites<'a>(
        &self,
        old: impl IntoIterator<Item = &'a Suite>,
        new: impl IntoIterator<Item = &'a Suite>,
    ) -> Result<Comparison> {
        let read = |suite| suites::read(suite, None, self.any_device);
        self.judge([
            old.into_iter().map(read).collect(),
            new.into_iter().map(read).collect(),
        ])
    }

    /// Compares regions by their paths and the names of their tracks, and then the
    /// [whole](Comparison::whole) step.
    ///
    /// A region is judged by its mean. Where a few long calls make that too noisy, it is judged
    /// by its median call, and the table says so; but a mean that rose is never cleared.
    ///
    /// # Errors
    ///
    /// As for [`suites`](Self::suites), and `Mismatch` if an old run failed, hung, lost its device
    /// or had not ended, or if kernel times were on in only some runs.
    pub fn profiles<'a>(
        &self,
        old: impl IntoIterator<Item = &'a Profile>,
        new: impl IntoIterator<Item = &'a Profile>,
    ) -> Result<Comparison> {
        let read = |profile| profiles::read(profile, None, self.any_device);
        self.judge([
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
        self.judge(sides)
    }

    fn judge(&self, mut sides: [Vec<Process>; 2]) -> Result<Comparison> {
        self.judge_at(&mut sides, None)
    }

    fn judge_at(&self, sides: &mut [Vec<Process>; 2], look: Option<Look>) -> Result<Comparison> {
        self.check_options()?;
        check_runs(sides)?;
        names::choose(&self.only, sides)?;
        let runs = runs::of(sides);
        let usual = Basis::usual(runs.iter().flatten());
        let cases = cases::matched(&runs)?.into_iter().map(|case| {
            let basis = usual.of(&Vec::from_iter(case.all()));
            (case, basis)
        });
        let cases = Vec::from_iter(cases);
        let allowance = Allowance::of(&cases, look);
        let judges = cases.iter().map(|(case, basis)| Judge {
            compare: self,
            runs: &runs,
            case,
            basis: *basis,
            noise: allowance.row(case),
        });
        let mut rows =
            Vec::from_iter((judges.clone()).filter_map(|it| Some((it.case, it.change()?))));
        // A command with no regions has only `(outside)`, in which its start would hide its kernels.
        let is_bare = (cases.iter()).all(|(case, _)| case.all().all(|(_, one)| one.is_outside));
        let busy = judges.filter(|_| is_bare && look.is_some());
        let busy = Vec::from_iter(busy.filter_map(|judge| judge.busy_change()));
        check_compared(&Vec::from_iter(rows.iter().map(|(_, row)| row)))?;
        let whole = (self.only.is_empty())
            .then(|| whole::change(self, &runs, &cases, usual, &allowance))
            .flatten();
        if let Some(whole) = &whole {
            whole::decide_moved(whole, &mut rows, self.thresholds.relative);
        }
        Ok(Comparison {
            options: self.clone(),
            basis: if busy.is_empty() || usual != Basis::Call {
                usual
            } else {
                Basis::Run
            },
            runs: runs.each_ref().map(Vec::len),
            files: sides.each_ref().map(Vec::len),
            labels: (sides.each_ref())
                .map(|side| labels::shared(side.iter().map(|one| &one.labels))),
            notes: notes::of_runs(&runs, &Vec::from_iter(cases.iter().map(|(case, _)| case))),
            changes: rows.into_iter().map(|(_, row)| row).chain(busy).collect(),
            whole,
            untraced: None,
        })
    }
}

fn check_runs([old, new]: &[Vec<Process>; 2]) -> Result<()> {
    if old.is_empty() || new.is_empty() {
        return Err(options::misuse(
            "a side of the comparison is empty; give each at least one run".into(),
        ));
    }
    match old.iter().find_map(|one| Some((one.ill_end()?, &one.name))) {
        Some((end, name)) => Err(cannot_compare(&format!(
            "an old run {end} ({name}); give only whole runs"
        ))),
        None => Ok(()),
    }
}

/// A gate that held nothing against anything could never fail.
fn check_compared(rows: &[&Change]) -> Result<()> {
    let Some(old) = rows.iter().find(|row| row.old_ns.is_some()) else {
        return Err(cannot_compare(
            "the old runs hold no time for any of these cases; was timing turned off?",
        ));
    };
    if rows
        .iter()
        .any(|row| row.fails || row.old_ns.and(row.new_ns).is_some())
    {
        return Ok(());
    }
    let new = rows.iter().find(|row| row.new_ns.is_some());
    Err(cannot_compare(&format!(
        "no case has a time on both sides: the old runs have {}, and the new ones {}; give runs \
         of one program, whose names and parameters stay the same",
        old.name,
        new.map_or("none", |new| &new.name)
    )))
}
