//! The names that files, CSV and JSON give to each enum's variants. None may change.

use timemark_core::{Clock, DeviceKind, ErrorKind, Throttle};

use crate::{BenchMethod, BenchStop, BenchWarning, CacheMode, Loss, RegionMethod, Role};

/// An enum whose variants have fixed names.
pub trait Named: Sized {
    /// The name of this variant.
    fn name(self) -> &'static str;

    /// The variant of that name, or a message that there is none.
    fn from_name(name: &str) -> Result<Self, String>;
}

/// An enum of another crate needs the `else`. For ours, a variant without a name does not compile.
macro_rules! names {
    ($type:ty, $what:literal, { $($variant:ident: $name:literal),+ } $(else $other:literal)?) => {
        impl Named for $type {
            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                    $(_ => $other,)?
                }
            }

            fn from_name(name: &str) -> Result<Self, String> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(format!("{name:?} is no {} that this release knows", $what)),
                }
            }
        }
    };
}

names!(Clock, "clock", { Span: "span", Busy: "busy" } else "other");
names!(DeviceKind, "kind of device", {
    Accelerator: "accelerator",
    Cpu: "cpu",
    Host: "host"
} else "other");
names!(Loss, "reason for a loss", {
    Invalid: "invalid",
    Driver: "driver",
    DeviceLost: "device_lost",
    Backlog: "backlog",
    TrackLimit: "track_limit",
    WrongThread: "wrong_thread",
    RingOverflow: "ring_overflow",
    Forgotten: "forgotten",
    Records: "records",
    NotRun: "not_run",
    Other: "other"
});
names!(Role, "role of a row", {
    Region: "region",
    Outside: "outside",
    Tracing: "tracing",
    Overlap: "overlap",
    StartUp: "start_up"
});
names!(RegionMethod, "method", {
    Host: "host",
    Marks: "marks",
    Stamps: "stamps",
    Traced: "traced"
});
names!(ErrorKind, "kind of error", {
    DriverMissing: "driver_missing",
    NotCompiled: "not_compiled",
    NoDevice: "no_device",
    Unsupported: "unsupported",
    Misuse: "misuse",
    Mismatch: "mismatch",
    Reversed: "reversed",
    InvalidTime: "invalid_time",
    BadClock: "bad_clock",
    Capturing: "capturing",
    Driver: "driver",
    DeviceLost: "device_lost",
    Timeout: "timeout",
    Io: "io",
    Format: "format"
} else "other");
names!(BenchMethod, "method", {
    Gated: "gated",
    Ungated: "ungated",
    NoGate: "no_gate",
    GateBlocked: "gate_blocked"
});
names!(CacheMode, "cache mode", { Warm: "warm", Cold: "cold" });
names!(BenchStop, "reason to stop", {
    Converged: "converged",
    Budget: "budget",
    SampleLimit: "sample_limit",
    Eliminated: "eliminated",
    Other: "other"
});
names!(BenchWarning, "warning", {
    Drift: "drift",
    NearFloor: "near_floor",
    NoWork: "no_work",
    NoFloor: "no_floor",
    CannotFlush: "cannot_flush",
    InvalidSamples: "invalid_samples",
    Uneven: "uneven",
    Throttled: "throttled",
    Shared: "shared",
    OtherQueue: "other_queue",
    Crowded: "crowded",
    QueueFull: "queue_full",
    HostBound: "host_bound",
    NoKernelTimes: "no_kernel_times",
    Blocked: "blocked"
});
names!(Throttle, "reason to throttle", { Power: "power", Heat: "heat" } else "other");
