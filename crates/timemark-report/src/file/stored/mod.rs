//! The format, as structs that read every version and write the latest. So a new field needs a
//! default, and none may change.
//!
//! Each `read` checks all that the rest of the crate relies on, and fails with the cause.

mod budget;
mod parts;
mod profile;
mod row;
mod run;
mod suite;
mod timeline;

pub(super) use profile::Profile;
pub(super) use run::Run;
use serde::{Deserialize, Serialize};
pub(super) use suite::Suite;
use timemark_core::{Clock, DeviceInfo, DeviceKind};

use super::Named;

type Checked<T> = Result<T, String>;

fn ensure(sound: bool, cause: impl FnOnce() -> String) -> Checked<()> {
    if sound { Ok(()) } else { Err(cause()) }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize, Deserialize)]
struct Device {
    id: String,
    name: String,
    kind: String,
    clock: String,
    memory_bytes: Option<u64>,
    cache_bytes: Option<u64>,
    driver: Option<String>,
    stable_id: Option<String>,
}

impl Device {
    fn new(info: &DeviceInfo, clock: Clock) -> Self {
        Self {
            id: info.id().to_owned(),
            name: info.name().to_owned(),
            kind: info.kind().name().to_owned(),
            clock: clock.name().to_owned(),
            memory_bytes: info.memory_bytes(),
            cache_bytes: info.cache_bytes(),
            driver: info.driver().map(str::to_owned),
            stable_id: info.stable_id().map(str::to_owned),
        }
    }

    fn read(self) -> Checked<(DeviceInfo, Clock)> {
        let info = DeviceInfo::new(self.id, self.name, DeviceKind::from_name(&self.kind)?)
            .with_memory_bytes(self.memory_bytes)
            .with_cache_bytes(self.cache_bytes)
            .with_driver(self.driver)
            .with_stable_id(self.stable_id);
        Ok((info, Clock::from_name(&self.clock)?))
    }
}
