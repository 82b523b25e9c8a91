//! The user's closures, and what they return.

use std::convert::Infallible;
use std::fmt;

use timemark_core::Error;

/// What a benchmark's closure may return: `()` or any `Result`. The trait is sealed.
///
/// A returned value is kept until the sample has run, so it may own the work's buffers.
#[diagnostic::on_unimplemented(
    message = "a benchmark's closure cannot return `{Self}`",
    note = "return `()` or a `Result`; `Ok::<_, Infallible>(value)` keeps a value alive until the sample has run"
)]
pub trait WorkResult: sealed::Sealed {
    /// The closure's error, which comes back in a [`BenchError`].
    type Error;

    #[doc(hidden)]
    fn into_result(self) -> Result<impl Sized, Self::Error>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for () {}
    impl<T, E> Sealed for Result<T, E> {}
}

impl WorkResult for () {
    type Error = Infallible;

    fn into_result(self) -> Result<impl Sized, Infallible> {
        Ok(())
    }
}

impl<T, E> WorkResult for Result<T, E> {
    type Error = E;

    fn into_result(self) -> Result<impl Sized, E> {
        self
    }
}

/// Why a benchmark has no result: the work's own error `W`, the setup's `S`, or timemark's.
///
/// `?` turns it into a `Box<dyn Error>`, or into an [`Error`] if the closures have no other.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BenchError<W = Infallible, S = Infallible> {
    /// The work returned this error.
    Work(W),
    /// The setup returned this error.
    Setup(S),
    /// The work could not be timed.
    Timing(Error),
}

impl<W, S> From<Error> for BenchError<W, S> {
    fn from(error: Error) -> Self {
        Self::Timing(error)
    }
}

impl<W: Into<Self>, S: Into<Self>> From<BenchError<W, S>> for Error {
    fn from(error: BenchError<W, S>) -> Self {
        match error {
            BenchError::Work(error) => error.into(),
            BenchError::Setup(error) => error.into(),
            BenchError::Timing(error) => error,
        }
    }
}

impl<W: fmt::Display, S: fmt::Display> fmt::Display for BenchError<W, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Work(error) => write!(f, "the benchmarked work failed: {error}"),
            Self::Setup(error) => write!(f, "the benchmark's setup failed: {error}"),
            Self::Timing(error) => error.fmt(f),
        }
    }
}

// Not bounded by `Error`, which `Box<dyn Error>` and `String` lack. So the cause is in the message.
impl<W, S> std::error::Error for BenchError<W, S>
where
    W: fmt::Debug + fmt::Display,
    S: fmt::Debug + fmt::Display,
{
}

/// Something to sample: an untimed setup, and then a timed launch. What either returns is kept
/// until the launch has run.
pub(super) trait Job {
    type Error: From<Error>;
    type Ready;
    type Launched;

    fn set_up(&mut self) -> Result<Self::Ready, Self::Error>;
    fn launch(&mut self) -> Result<Self::Launched, Self::Error>;
}

/// The job of the user's two closures.
pub(super) fn job<T: ?Sized, S: WorkResult, W: WorkResult>(
    state: &mut T,
    mut setup: impl FnMut(&mut T) -> S,
    mut work: impl FnMut(&mut T) -> W,
) -> impl Job<Error = BenchError<W::Error, S::Error>> {
    Closures {
        state,
        setup: move |state: &mut T| setup(state).into_result().map_err(BenchError::Setup),
        work: move |state: &mut T| work(state).into_result().map_err(BenchError::Work),
    }
}

struct Closures<'a, T: ?Sized, S, W> {
    state: &'a mut T,
    setup: S,
    work: W,
}

impl<T: ?Sized, S, W, Ready, Launched, E: From<Error>> Job for Closures<'_, T, S, W>
where
    S: FnMut(&mut T) -> Result<Ready, E>,
    W: FnMut(&mut T) -> Result<Launched, E>,
{
    type Error = E;
    type Ready = Ready;
    type Launched = Launched;

    fn set_up(&mut self) -> Result<Ready, E> {
        (self.setup)(self.state)
    }

    fn launch(&mut self) -> Result<Launched, E> {
        (self.work)(self.state)
    }
}

/// A launch of timemark's own, which needs no setup.
pub(super) struct Own<F>(pub(super) F);

impl<F: FnMut() -> Result<(), Error>> Job for Own<F> {
    type Error = Error;
    type Ready = ();
    type Launched = ();

    fn set_up(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn launch(&mut self) -> Result<(), Error> {
        self.0()
    }
}
