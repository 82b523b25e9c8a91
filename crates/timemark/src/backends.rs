//! The one list of backends. A new vendor needs a row here and a feature in `Cargo.toml`.

use timemark_core::{DeviceInfo, Error, ErrorKind, Result};

use crate::{Queue, host};

pub(crate) struct Backend {
    /// What comes before the colon in a device's id. For a vendor, also its feature.
    pub(crate) name: &'static str,
    /// `None` where the feature is off.
    calls: Option<Calls>,
}

#[derive(Clone, Copy)]
pub(crate) struct Calls {
    pub(crate) devices: fn() -> Result<Vec<DeviceInfo>>,
    pub(crate) new_queue: fn(usize) -> Result<Queue>,
}

macro_rules! vendor {
    ($feature:literal, $module:ident, $queue:ident) => {{
        #[cfg(feature = $feature)]
        let calls = Some(Calls {
            devices: crate::$module::devices,
            new_queue: |index| crate::$module::$queue::open(index).map(Queue::from_backend),
        });
        #[cfg(not(feature = $feature))]
        let calls = None;
        Backend {
            name: $feature,
            calls,
        }
    }};
}

/// In the order that `auto` prefers.
pub(crate) static BACKENDS: [Backend; 5] = [
    vendor!("cuda", cuda, CudaQueue),
    vendor!("hip", hip, HipQueue),
    vendor!("mlu", mlu, MluQueue),
    vendor!("opencl", opencl, OpenClQueue),
    Backend {
        name: "host",
        calls: Some(Calls {
            devices: || Ok(vec![host::device()]),
            new_queue: |_| Ok(Queue::host()),
        }),
    },
];

impl Backend {
    pub(crate) fn calls(&self) -> Result<Calls> {
        self.calls.ok_or_else(|| {
            let message = format!("not compiled in; build with the feature `{}`", self.name);
            Error::new(ErrorKind::NotCompiled, message).with_backend(self.name)
        })
    }
}
