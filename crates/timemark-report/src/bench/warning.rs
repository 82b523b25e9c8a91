use std::fmt;

/// A reason to doubt a benchmark's time. It displays as a sentence that says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum BenchWarning {
    /// The device's speed changed: early and late samples disagree, or the floor moved.
    Drift,
    /// The time is small beside the floor that was taken off it.
    NearFloor,
    /// The samples are no longer than two marks with nothing between them.
    NoWork,
    /// No floor could be measured, so the time includes the cost of the marks.
    NoFloor,
    /// A cold cache was asked for, and the device cannot flush.
    CannotFlush,
    /// The driver gave times that cannot be true, and they were dropped.
    InvalidSamples,
    /// Some runs take far longer than others, so the mean is far from the median.
    Uneven,
    /// The device held its clock down, for power or for heat.
    Throttled,
    /// Another process was using the device.
    Shared,
    /// Part of the work ran on another queue. It is in the time only if this queue waited for it.
    OtherQueue,
    /// Kernel times were asked for, and could not be had.
    NoKernelTimes,
    /// A few runs blocked behind the gate, and were left out.
    Blocked,
    /// Other work of this process was running or being captured, so it is unsure which of the work
    /// on other queues is the benchmark's.
    Crowded,
    /// The work blocked behind the gate because it launches more than a queue holds.
    QueueFull,
    /// The host takes longer to launch the work than the device to run it, by 100 us or more.
    HostBound,
}

impl BenchWarning {
    /// Its name in a table's notes.
    pub(crate) fn brief(self) -> &'static str {
        match self {
            Self::Drift => "drift",
            Self::NearFloor => "near floor",
            Self::NoWork => "no work seen",
            Self::NoFloor => "no floor",
            Self::CannotFlush => "cannot flush",
            Self::InvalidSamples => "invalid samples",
            Self::Uneven => "uneven",
            Self::Throttled => "throttled",
            Self::Shared => "shared",
            Self::OtherQueue => "other queue",
            Self::NoKernelTimes => "no kernel times",
            Self::Blocked => "blocked",
            Self::Crowded => "crowded",
            Self::QueueFull => "queue full",
            Self::HostBound => "host-bound",
        }
    }
}

impl fmt::Display for BenchWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Drift => {
                "the device's speed changed meanwhile; warm up longer, or use `sustained`"
            }
            Self::NearFloor => "the time is small beside the floor; put more work in a sample",
            Self::NoWork => {
                "the reading is no longer than two bare marks; did the work go to another queue?"
            }
            Self::NoFloor => "no floor was measured, so the time includes the cost of the marks",
            Self::CannotFlush => "this device cannot flush its cache, so the samples are warm",
            Self::InvalidSamples => "impossible times were dropped; run `timemark check`",
            Self::Uneven => "some runs take far longer than others; many runs cost the mean each",
            Self::Throttled => "the device held its clock down, so it is faster from rest",
            Self::Shared => "another process was using the device; stop it, and measure again",
            Self::OtherQueue => {
                "work ran on another queue; it is in the time only if this queue waits for it"
            }
            Self::NoKernelTimes => "kernel times were asked for, and could not be had",
            Self::Blocked => {
                "a few runs blocked behind the gate, as a free or a wait does, and were left out"
            }
            Self::Crowded => {
                "other work of this process was under way, so the time may hold some of that, or \
                 lack the work's own on other queues; measure it alone"
            }
            Self::QueueFull => {
                "the work launches more than a queue holds, so its time holds the launch delay; \
                 measure a part of it, or a graph of it"
            }
            Self::HostBound => {
                "the host's launching is the limit, so a loop takes the host's time for each run; \
                 launch less, or use a graph"
            }
        })
    }
}
