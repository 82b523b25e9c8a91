//! How one test ends.

use timemark_core::{Error, ErrorKind};

/// How one test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The device agreed with the host.
    Passed,
    /// The device gave a false time, or broke a rule that timing relies on.
    Failed,
    /// The test does not apply to this queue.
    Skipped,
    /// The test applies but has no answer, as when a driver call fails.
    CannotTell,
}

/// What a test gives: the detail of a pass, or why it stopped short of one.
pub(super) type Judged<T = String> = Result<T, Stop>;

pub(super) struct Stop(pub(super) Outcome, pub(super) String);

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let outcome = match error.kind() {
            ErrorKind::Reversed | ErrorKind::InvalidTime | ErrorKind::BadClock => Outcome::Failed,
            _ => Outcome::CannotTell,
        };
        Self(outcome, error.to_string())
    }
}

/// Fails a test for `reason`.
pub(super) fn fail<T>(reason: impl Into<String>) -> Judged<T> {
    Err(Stop(Outcome::Failed, reason.into()))
}

/// Leaves out a test that does not apply to the queue.
pub(super) fn skip<T>(reason: impl Into<String>) -> Judged<T> {
    Err(Stop(Outcome::Skipped, reason.into()))
}

/// Ends a test that applies, but has no answer.
pub(super) fn cannot_tell<T>(reason: impl Into<String>) -> Judged<T> {
    Err(Stop(Outcome::CannotTell, reason.into()))
}
