//! For devices that stamp a piece of work at both ends, and have no cheap mark between two pieces.

use crate::Error;

/// The stamps of a queue's passes. A pass is one piece of work that carries its own two stamps.
///
/// The profiler gives each pass a key, through `Region::as_pass`, and is told of that key once.
/// The backend bounds how many may be in flight.
pub trait PassStamps: Send + Sync {
    /// Adds the passes that have been settled since the last call, in any order.
    ///
    /// The profiler's lock is held, so it neither blocks nor runs any code of the user's.
    fn read(&self, settled: &mut Vec<(u64, Result<Stamped, Unstamped>)>);

    /// Lets the driver report what has finished. It is called when the program collects or waits,
    /// with no lock held. Never blocks.
    fn poll(&self) {}

    /// The program is about to wait: see to it that polling settles every pass begun so far, also
    /// one that will never run. No lock is held. Never blocks.
    fn flush(&self) {}
}

/// When a pass ran, on a clock that all the queues of its context share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamped {
    start_ns: u64,
    end_ns: u64,
}

impl Stamped {
    /// The two stamps as they were read. The profiler refuses an end before its start.
    pub fn new(start_ns: u64, end_ns: u64) -> Self {
        Self { start_ns, end_ns }
    }

    /// The stamp at its beginning.
    pub fn start_ns(self) -> u64 {
        self.start_ns
    }

    /// The stamp at its end.
    pub fn end_ns(self) -> u64 {
        self.end_ns
    }
}

/// Why a pass has no stamps. The profile counts the call as lost, and keeps the error's text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unstamped {
    /// Too many passes were in flight.
    NoRoom(Error),
    /// The device was never given it.
    NotRun(Error),
    /// The driver failed, or gave a stamp that cannot be true.
    Failed(Error),
}

impl From<Error> for Unstamped {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Unstamped> for Error {
    fn from(why: Unstamped) -> Self {
        let (Unstamped::NoRoom(error) | Unstamped::NotRun(error) | Unstamped::Failed(error)) = why;
        error
    }
}
