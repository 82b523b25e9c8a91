//! What stands in for a borrowed stream when timemark is off and the stream's driver is not there.

use std::time::Duration;

use timemark_core::{DeviceInfo, DeviceKind, Error, ErrorKind, QueueBackend, QueueInfo, Result};

use crate::{Profiler, Queue};

/// A queue on which each mark fails with the reason.
struct Absent(Error);

impl QueueBackend for Absent {
    type Mark = ();

    fn info(&self) -> QueueInfo {
        QueueInfo::new(DeviceInfo::new(
            "absent",
            "no device",
            DeviceKind::Accelerator,
        ))
    }

    fn place(&self, _: &mut Option<()>) -> Result<()> {
        Err(self.0.clone())
    }

    fn elapsed(&self, (): &(), (): &()) -> Result<Option<Duration>> {
        Err(self.0.clone())
    }

    fn wait(&self, (): &()) -> Result<()> {
        Err(self.0.clone())
    }
}

impl Queue {
    /// What `borrow` gives. Under `TIMEMARK=off` a missing driver or device is no error until a
    /// mark needs it, since in C++ and Python an error would end a program that wants no timing.
    #[doc(hidden)]
    pub fn borrowed(borrow: impl FnOnce() -> Result<Self>) -> Result<Self> {
        use ErrorKind::{DriverMissing, NoDevice, NotCompiled};
        borrow().or_else(|error| match error.kind() {
            DriverMissing | NoDevice | NotCompiled if !Profiler::new().is_enabled() => {
                Ok(Self::from_backend(Absent(error)))
            }
            _ => Err(error),
        })
    }
}
