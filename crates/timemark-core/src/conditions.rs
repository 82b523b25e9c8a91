use std::fmt;

/// Why a device ran below its top clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Throttle {
    /// It drew as much power as it may.
    Power,
    /// It was too hot.
    Heat,
    /// Something else held it back, such as a slower device that it keeps in step with.
    Other,
}

impl fmt::Display for Throttle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Power => "power",
            Self::Heat => "heat",
            Self::Other => "other",
        })
    }
}

/// The state of a device that changes its speed: its clock, its limits and its other users.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    clock_mhz: Option<u32>,
    throttles: Vec<Throttle>,
    other_processes: Option<u32>,
}

impl Conditions {
    /// Sets [`clock_mhz`](Self::clock_mhz).
    #[must_use]
    pub fn with_clock_mhz(self, clock_mhz: Option<u32>) -> Self {
        Self { clock_mhz, ..self }
    }

    /// Sets [`throttles`](Self::throttles).
    #[must_use]
    pub fn with_throttles(self, throttles: impl IntoIterator<Item = Throttle>) -> Self {
        let mut throttles = Vec::from_iter(throttles);
        throttles.sort_unstable();
        throttles.dedup();
        Self { throttles, ..self }
    }

    /// Sets [`other_processes`](Self::other_processes).
    #[must_use]
    pub fn with_other_processes(self, other_processes: Option<u32>) -> Self {
        Self {
            other_processes,
            ..self
        }
    }

    /// The clock of the device's cores, where the vendor tells.
    pub fn clock_mhz(&self) -> Option<u32> {
        self.clock_mhz
    }

    /// The reasons that the vendor gave for holding the clock down.
    pub fn throttles(&self) -> &[Throttle] {
        &self.throttles
    }

    /// How many other processes were using the device for compute, where the vendor tells.
    pub fn other_processes(&self) -> Option<u32> {
        self.other_processes
    }
}
