//! The options of a comparison, and how people write them.

use std::time::Duration;

use timemark_core::{Error, ErrorKind, Result};

use super::shift::Thresholds;
use super::verdict::Verdict;

/// What looks slower by this share does not pass unless it is cleared.
pub(super) const UNDECIDED_ABOVE: f64 = 0.25;

/// Compares runs of benchmarks or of a profiled program, for a gate in CI.
///
/// A change counts if it passes both thresholds and the noise. Give three or more runs a side where
/// you can: with fewer, the usual scatter between runs is assumed, which is wide for the host's time.
/// The ranks of a [job](crate::Jobs) are one run, whose figure is that of its slowest rank. A new
/// run that failed, hung, had not ended, lost its device or many calls, or lacks a rank, cannot pass.
///
/// ```no_run
/// use timemark_report::{Compare, Suite};
///
/// let (old, new) = (Suite::load("old.json")?, Suite::load("new.json")?);
/// let comparison = Compare::new().fail_above_share(0.03).suites([&old], [&new])?;
/// assert!(!comparison.failed(), "{comparison}");
/// # Ok::<(), timemark_core::Error>(())
/// ```
///
/// # What is compared
///
/// | Case | Matched by | Figure |
/// |---|---|---|
/// | A benchmark | Name and parameters | `raw`, so that the floor's error stays out |
/// | A region that recurs with the steps | Path and track name | Its time a step |
/// | A region whose calls do not grow with them, such as a set-up | The same | Its total |
/// | A region of a process with no steps | The same | Its mean call |
///
/// A benchmark goes by its median, and by its mean where only that rose. A region goes by its mean,
/// and by its median call where a few long calls make the mean too noisy. An address is no part of
/// a name. Cases that share a name and parameters are matched by their order: they can be slower,
/// but never the same. A region that sampling or the depth skipped is too noisy, and not missing.
///
/// `(timemark)` is left out of the whole, and `(outside)` fails only if the whole does. A slower
/// busy time fails only if the span rose past the thresholds too.
///
/// # Noise
///
/// A case's noise is half the 95% confidence interval of the ratio of new to old, from the scatter
/// between runs or from their samples, whichever gives more. A change must also stand out from the
/// usual standard deviation between runs:
///
/// | Time | Usual scatter |
/// |---|---|
/// | The device's own | 1.2%, or what the table's device-bound rows show, if that is more |
/// | The host's | 25% for the whole, and up to 38% for a small part of it |
/// | Of under five samples | A further 15% for each sample |
///
/// A row's scatter goes with the host's share of it: its idle share where that is known, and else
/// its launch-bound share. A gated benchmark has none. The chance of a false alarm is 0.5% for the
/// whole, and 1% for all rows together. The whole is also slower if it gained a quarter in time
/// that no old region holds, beyond 2.5 times what the old runs had of such time.
///
/// What is too noisy and looks over 25% slower is undecided. Among many short regions some always
/// meet a stall, so those must rise further, unless [`only`](Self::only) chose them:
///
/// | It adds to its run | Its mean rose by | Or its median, of five calls or more |
/// |---|---|---|
/// | Over 5% | 25% | 25% |
/// | Over 1% | 80% | 25% |
/// | Less | | 50% |
///
/// # Runs that cannot pass
///
/// A run hung if a wait ran out with calls pending, or if it has fewer steps than every old run and
/// unfinished calls that they have not. It lost many calls if over a tenth of a case's are lost, or
/// if its pending share is over a half, or a tenth above the old runs'. A case also fails if it
/// fell to the time of its bare marks, or its queue no longer ran anything.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Compare {
    pub(super) thresholds: Thresholds,
    /// Whether the relative threshold was given with its sign.
    has_unit: bool,
    pub(super) only: Vec<String>,
    pub(super) strict: bool,
    pub(super) allow_noisy: bool,
    pub(super) allow_missing: bool,
    pub(super) any_device: bool,
}

impl Default for Compare {
    fn default() -> Self {
        Self {
            thresholds: Thresholds {
                relative: 0.05,
                absolute: Duration::from_nanos(250),
            },
            has_unit: false,
            only: Vec::new(),
            strict: false,
            allow_noisy: false,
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

    /// Sets the relative threshold, as a share of the old time: 0.05 is 5%. A share of 1 or more
    /// is refused as a percentage by mistake; [`fail_above_text`](Self::fail_above_text) takes any.
    pub fn fail_above_share(mut self, share: f64) -> Self {
        (self.thresholds.relative, self.has_unit) = (share, false);
        self
    }

    /// Sets the relative threshold as the command takes it, such as `5%`.
    ///
    /// # Errors
    ///
    /// [`Misuse`](ErrorKind::Misuse) unless it is a percentage with its sign.
    pub fn fail_above_text(mut self, text: &str) -> Result<Self> {
        let cure = "give a percentage with its sign, such as 5% or 2.5%";
        let percent = quantity(text, &[("%", 1.0)], cure)?;
        (self.thresholds.relative, self.has_unit) = (percent / 100.0, true);
        Ok(self)
    }

    /// Sets the absolute threshold, which keeps the shortest cases from failing on a few ticks.
    pub fn ignore_below(mut self, time: Duration) -> Self {
        self.thresholds.absolute = time;
        self
    }

    /// Sets the absolute threshold as the command takes it, such as `250ns`.
    ///
    /// # Errors
    ///
    /// [`Misuse`](ErrorKind::Misuse) unless it is a time in ns, us, ms or s.
    pub fn ignore_below_text(self, text: &str) -> Result<Self> {
        let units = [
            ("ns", 1.0),
            ("us", 1e3),
            ("\u{b5}s", 1e3),
            ("\u{3bc}s", 1e3),
            ("ms", 1e6),
            ("s", 1e9),
        ];
        let cure = "give a time with its unit, such as 500ns or 1.5us";
        let ns = quantity(text, &units, cure)?;
        Ok(self.ignore_below(Duration::from_nanos(ns.round() as u64)))
    }

    /// Judges only the cases that this or another pattern chooses, and not the
    /// [whole](super::Comparison::whole).
    ///
    /// A pattern is the name of a benchmark, with or without its parameters, or that of a region
    /// or a track, or a part of a path. A region brings those inside it. `*` stands for any text,
    /// and letter case does not count. A pattern that chooses nothing is refused.
    pub fn only(mut self, pattern: &str) -> Self {
        self.only.push(pattern.to_owned());
        self
    }

    /// Whether every case that is too noisy to judge fails.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Whether what would be [undecided](super::Comparison::undecided) passes.
    pub fn allow_noisy(self, allow_noisy: bool) -> Self {
        Self {
            allow_noisy,
            ..self
        }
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

    pub(super) fn check_options(&self) -> Result<()> {
        let share = self.thresholds.relative;
        if !(0.0..f64::INFINITY).contains(&share) {
            return Err(misuse(format!(
                "the threshold {share} is no share; give 0.05 for 5%"
            )));
        }
        if share >= 1.0 && !self.has_unit {
            return Err(misuse(format!(
                "a share of {share} is {}%, which passes nearly anything; give {} for {share}%, \
                 or give the threshold as text with its % sign",
                share * 100.0,
                share / 100.0
            )));
        }
        if self.strict && self.allow_noisy {
            return Err(misuse(
                "strict fails what is noisy, and allow-noisy passes it; give one of them".into(),
            ));
        }
        Ok(())
    }

    pub(super) fn fails(&self, verdict: Verdict, looks_slower: bool) -> bool {
        let must_clear = self.strict || (looks_slower && !self.allow_noisy);
        verdict.fails() || (verdict == Verdict::TooNoisy && must_clear)
    }
}

pub(super) fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Misuse, message)
}

/// A number and one of `units`, each with its size. Only zero may go without: `0.5` could mean
/// half a percent or fifty.
fn quantity(given: &str, units: &[(&str, f64)], cure: &str) -> Result<f64> {
    let text = given.trim().to_lowercase();
    let unit = units
        .iter()
        .find_map(|(unit, size)| Some((text.strip_suffix(unit)?, *size)));
    let (number, size) = unit.map_or((&*text, None), |(number, size)| (number, Some(size)));
    (number.trim().parse().ok())
        .and_then(|number: f64| Some(number * size.or((number == 0.0).then_some(0.0))?))
        .filter(|value| (0.0..f64::INFINITY).contains(value))
        .ok_or_else(|| misuse(format!("{given:?} is no threshold; {cure}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_read_as_people_type_it_or_refused() {
        let share = |text| {
            Some(
                Compare::new()
                    .fail_above_text(text)
                    .ok()?
                    .thresholds
                    .relative,
            )
        };
        assert_eq!(["5%", " 5 % ", "+5.0%"].map(share), [Some(0.05); 3]);
        assert_eq!(share("0"), Some(0.0));
        for unclear in ["5", "0.05", "2,5%", "-1%", "nan%", "inf%", "%", ""] {
            assert_eq!(share(unclear), None, "{unclear}");
        }
        let time = |text| {
            Some(
                Compare::new()
                    .ignore_below_text(text)
                    .ok()?
                    .thresholds
                    .absolute,
            )
        };
        assert_eq!(
            ["1.5us", "1500 NS", "1.5µs", "0.0015ms"].map(time),
            [Some(Duration::from_nanos(1500)); 4]
        );
        assert_eq!(time("2"), None);
    }
}
