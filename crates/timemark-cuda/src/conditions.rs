//! A device's clock, throttling and processes, from NVML. Nothing is ever set.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use nvml_wrapper::bitmasks::device::ThrottleReasons as Reasons;
use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::{Device, Nvml};
use timemark_core::lock::lock;
use timemark_core::{Conditions, Throttle};

/// Idling and clocks that an administrator has set are not throttling.
const THROTTLES: [(Reasons, Throttle); 6] = [
    (Reasons::SW_POWER_CAP, Throttle::Power),
    (Reasons::HW_POWER_BRAKE_SLOWDOWN, Throttle::Power),
    (Reasons::SW_THERMAL_SLOWDOWN, Throttle::Heat),
    (Reasons::HW_THERMAL_SLOWDOWN, Throttle::Heat),
    (Reasons::HW_SLOWDOWN, Throttle::Other),
    (Reasons::SYNC_BOOST, Throttle::Other),
];

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(load);
/// By UUID, since NVML numbers the devices its own way and ignores `CUDA_VISIBLE_DEVICES`.
static GPUS: Mutex<BTreeMap<String, Option<Gpu>>> = Mutex::new(BTreeMap::new());

struct Gpu {
    device: Device<'static>,
    top_clock_mhz: Option<u32>,
}

/// `None` without NVML, or if it does not know the device.
pub(crate) fn read(uuid: &str) -> Option<Conditions> {
    let mut gpus = lock(&GPUS);
    let gpu = gpus
        .entry(uuid.to_owned())
        .or_insert_with(|| Gpu::find(uuid));
    gpu.as_ref().map(Gpu::conditions)
}

fn load() -> Option<Nvml> {
    if !cfg!(windows) {
        return Nvml::init().ok();
    }
    // By its whole path, since Windows would look in the working folder too.
    let path = Path::new(&env::var_os("SystemRoot")?).join(r"System32\nvml.dll");
    Nvml::builder().lib_path(path.as_os_str()).init().ok()
}

impl Gpu {
    fn find(uuid: &str) -> Option<Self> {
        let device = NVML.as_ref()?.device_by_uuid(uuid).ok()?;
        Some(Self {
            top_clock_mhz: device.max_clock_info(Clock::SM).ok(),
            device,
        })
    }

    fn conditions(&self) -> Conditions {
        let clock_mhz = self.device.clock_info(Clock::SM).ok();
        // A limit that is touched at the top clock has cost nothing.
        let is_at_top = clock_mhz.is_some() && clock_mhz == self.top_clock_mhz;
        let reasons = self.device.current_throttle_reasons().ok();
        let reasons = reasons.filter(|_| !is_at_top).unwrap_or(Reasons::NONE);
        let throttles = THROTTLES
            .into_iter()
            .filter(|(bit, _)| reasons.intersects(*bit));
        // Never listed: driver 535 writes larger entries than the others, past the list's end.
        // This process has a context, so a count of 0 is one that the driver hides.
        let processes = self.device.running_compute_processes_count().ok();
        let others = processes.and_then(|count| count.checked_sub(1));
        Conditions::default()
            .with_clock_mhz(clock_mhz)
            .with_throttles(throttles.map(|(_, throttle)| throttle))
            .with_other_processes(others)
    }
}
