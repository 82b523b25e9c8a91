use std::fmt;

/// Why a call of a region has no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// The driver's time was negative, not a number, or longer than the host saw.
    Invalid,
    /// A driver call failed.
    Driver,
    /// The device's context had failed for good.
    DeviceLost,
    /// Too many regions were open or pending on the track.
    Backlog,
    /// Too many tracks were alive.
    TrackLimit,
    /// It opened and closed on different threads, on a queue that is another on each thread.
    WrongThread,
    /// A graph's replay was overwritten before it was collected.
    RingOverflow,
    /// The profiler had been told to forget its queue.
    Forgotten,
    /// The tracer's records were dropped, or had no time.
    Records,
    /// Its pass never reached the device, or it held no pass.
    NotRun,
    /// A reason that a later release saved. Tables show its word.
    Other,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Invalid => "invalid time",
            Self::Driver => "driver error",
            Self::DeviceLost => "device lost",
            Self::Backlog => "backlog",
            Self::TrackLimit => "track limit",
            Self::WrongThread => "wrong thread",
            Self::RingOverflow => "ring overflow",
            Self::Forgotten => "queue forgotten",
            Self::Records => "no records",
            Self::NotRun => "not run",
            Self::Other => "another reason",
        })
    }
}
