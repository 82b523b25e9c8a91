//! Compares two commands that take turns, and says when to stop.
//!
//! A verdict that is sought after every round would in the end be had by chance. So the looks share
//! one comparison's chance of a false alarm: the last has half, and the others' shares sum to half.

use std::time::Duration;

use timemark_core::Result;

use super::basis::Basis;
use super::cases::cannot_compare;
use super::change::Change;
use super::comparison::Comparison;
use super::estimate::Estimate;
use super::noise::{Allowance, Look};
use super::options::Compare;
use super::profiles;
use super::reading::Process;
use super::shift::Shift;
use super::verdict::Verdict;
use crate::Profile;

/// Fewer rounds tell too little of their own scatter to stop on.
const LEAST_ROUNDS: usize = 5;
/// A row with less of the run is not waited for, unless it would fail or was chosen.
const LEAST_SHARE: f64 = 0.05;

const UNTRACED: &str = "(untraced run)";

/// What one command gave in one round.
#[derive(Debug, Default)]
pub struct Turn {
    /// The wall time of its run with no tracing.
    pub untraced: Duration,
    /// That of its traced run.
    pub traced: Duration,
    /// Those of the traced run's processes. There are none if it used no device and no region.
    pub profiles: Vec<Profile>,
}

/// The rounds so far.
#[expect(missing_debug_implementations, reason = "it is not public API")]
pub struct Turns {
    compare: Compare,
    sides: [Vec<Process>; 2],
    untraced: [Vec<Estimate>; 2],
    /// How much longer the old command's traced runs took, in all.
    tracing_ns: f64,
}

impl Turns {
    /// # Errors
    ///
    /// If an option is unsound.
    pub fn new(compare: Compare) -> Result<Self> {
        compare.check_options()?;
        let (sides, untraced, tracing_ns) = Default::default();
        Ok(Self {
            compare,
            sides,
            untraced,
            tracing_ns,
        })
    }

    /// Adds the old and the new command's turns.
    ///
    /// # Errors
    ///
    /// If only some traced runs have profiles.
    pub fn add(&mut self, round: [Turn; 2]) -> Result<()> {
        let [old, new] = round.each_ref().map(|turn| !turn.profiles.is_empty());
        if old != new || (self.rounds() > 0 && old == self.sides[0].is_empty()) {
            let side = if old { "new" } else { "old" };
            return Err(cannot_compare(&format!(
                "only some runs used a device or a region, and one of the {side} command did not; \
                 see what `timemark run` says of it"
            )));
        }
        self.tracing_ns += (round[0].traced.as_secs_f64() - round[0].untraced.as_secs_f64()) * 1e9;
        for (side, turn) in round.iter().enumerate() {
            let read = |profile| profiles::read(profile, None, self.compare.any_device);
            self.sides[side].extend(turn.profiles.iter().map(read));
            self.untraced[side].push(Estimate::of_one(turn.untraced.as_nanos() as f64));
        }
        Ok(())
    }

    /// How many were added.
    pub fn rounds(&self) -> usize {
        self.untraced[0].len()
    }

    /// The comparison, if no more rounds are needed. It may be asked once after each.
    ///
    /// # Errors
    ///
    /// As for [`Compare::profiles`].
    pub fn if_sure(&mut self) -> Result<Option<Comparison>> {
        let rounds = self.rounds();
        let share = LEAST_ROUNDS as f64 / (2 * rounds * (rounds + 1)) as f64;
        // An early look only finds what cannot be compared.
        let (comparison, is_sure) = self.look(share)?;
        Ok((is_sure && rounds >= LEAST_ROUNDS).then_some(comparison))
    }

    /// The comparison, now that there will be no more rounds.
    ///
    /// # Errors
    ///
    /// As for [`Compare::profiles`].
    pub fn finish(mut self) -> Result<Comparison> {
        Ok(self.look(0.5)?.0)
    }

    fn look(&mut self, share: f64) -> Result<(Comparison, bool)> {
        let (rounds, compare) = (self.rounds(), &self.compare);
        let look = Look {
            share,
            rounds: (rounds >= LEAST_ROUNDS).then_some(rounds),
        };
        let mut comparison = match self.sides[0].is_empty() {
            true if compare.only.is_empty() => self.without_profiles(),
            true => {
                return Err(cannot_compare(
                    "the commands have no region; leave out --only",
                ));
            }
            false => compare.judge_at(&mut self.sides, Some(look))?,
        };
        let noise = Allowance::of(&[], Some(look)).whole(1.0);
        let untraced = Shift::new(compare.thresholds, noise, &self.untraced);
        let untraced = untraced.filter(|_| compare.only.is_empty());
        let is_confirmed = untraced.is_none_or(|it| self.hold_against(it, &mut comparison));
        comparison.untraced =
            untraced.map(|it| Change::of_whole(UNTRACED, it, [rounds; 2], compare));

        let is_beyond = |row: &Change| {
            let least = row.relative().zip(row.noise());
            least.is_some_and(|(change, noise)| change - noise > compare.thresholds.relative)
        };
        let surely_fails = |row: &Change| match row.verdict {
            Verdict::Slower if row.is_of_tracing() => is_confirmed && is_beyond(row),
            Verdict::Slower => is_beyond(row) || row.busy_verdict() == Some(Verdict::Slower),
            verdict => verdict != Verdict::TooNoisy,
        };
        let is_open = |row: &Change| {
            let counts = row.share_of_run >= LEAST_SHARE || !compare.only.is_empty();
            row.fails || (counts && row.verdict == Verdict::TooNoisy)
        };
        let is_sure = (comparison.rows()).any(|row| row.fails && surely_fails(row))
            || !comparison.rows().any(is_open);
        Ok((comparison, is_sure))
    }

    /// Passes what is slower only when it is traced. Returns whether the `untraced` runs bear out
    /// a traced whole that rose, as far as they can tell of it.
    fn hold_against(&self, untraced: Shift, comparison: &mut Comparison) -> bool {
        let whole = comparison.whole.as_ref();
        let rose = |whole: &&Change| whole.relative() > Some(self.compare.thresholds.relative);
        let Some(whole) = whole.filter(rose) else {
            return true;
        };
        // The untraced runs hold a start that the whole does not, so times are compared, not shares.
        let wholes = self.sides[0]
            .iter()
            .map(|it| 1.0 / whole.basis.share_of_whole(it));
        let traced_ns = whole.old_ns.unwrap_or(0.0) * wholes.fold(1.0, f64::max);
        let least_ns = traced_ns - (self.tracing_ns / self.rounds() as f64).max(0.0);
        let counts_ns = least_ns * self.compare.thresholds.relative;
        let change_ns = untraced.new_ns - untraced.old_ns;
        let margin_ns = untraced.noise_ns.unwrap_or(f64::INFINITY);
        if least_ns > 0.0 && self.rounds() >= LEAST_ROUNDS && change_ns + margin_ns < counts_ns {
            let rows = comparison.changes.iter_mut().chain(&mut comparison.whole);
            for row in rows.filter(|row| row.fails && row.is_of_tracing()) {
                row.fails = false;
                row.notes.push("only when traced".to_owned());
            }
        }
        least_ns <= 0.0 || change_ns - margin_ns > counts_ns
    }

    fn without_profiles(&self) -> Comparison {
        let note =
            "No work of CUDA or OpenCL and no region was seen, so only wall times are compared.";
        Comparison {
            options: self.compare.clone(),
            basis: Basis::Run,
            runs: [self.rounds(); 2],
            files: [self.rounds(); 2],
            labels: Default::default(),
            changes: Vec::new(),
            whole: None,
            untraced: None,
            notes: vec![note.to_owned()],
        }
    }
}

impl Change {
    /// Whether it is slower in a way that the cost of tracing could explain.
    fn is_of_tracing(&self) -> bool {
        self.verdict == Verdict::Slower
            && self.busy_verdict() != Some(Verdict::Slower)
            && self.name != UNTRACED
    }
}
