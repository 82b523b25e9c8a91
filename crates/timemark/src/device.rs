use std::{env, fmt};

use timemark_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Result};

use crate::Queue;
use crate::backends::{BACKENDS, Backend};

const VARIABLE: &str = "TIMEMARK_DEVICE";

/// A device that queues can be created on. A program that has its own needs only [`Queue::wrap`].
///
/// ```
/// let device = timemark::Device::open("host")?;
/// let queue = device.new_queue()?;
/// assert_eq!(queue.info().device(), device.info());
/// # Ok::<(), timemark::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    info: DeviceInfo,
    index: usize,
    new_queue: fn(usize) -> Result<Queue>,
}

/// Every device, and why each backend that has none has none.
#[derive(Clone, Debug)]
pub struct DeviceList {
    devices: Vec<Device>,
    missing: Vec<Error>,
}

impl Device {
    /// Finds the devices of every backend. It loads their drivers, and opens no device.
    pub fn list() -> DeviceList {
        let mut list = DeviceList {
            devices: Vec::new(),
            missing: Vec::new(),
        };
        for backend in &BACKENDS {
            match devices_of(backend) {
                Ok(devices) => list.devices.extend(devices),
                Err(error) => list.missing.push(error),
            }
        }
        list
    }

    /// Finds a device by name: `host`, `cuda`, `cuda:1`, `hip:0`, `opencl:0`, `mlu:2` or `auto`, in
    /// any letter case. A backend's name alone means its device 0.
    ///
    /// `auto` reads the variable `TIMEMARK_DEVICE`. Without it, it takes the first accelerator,
    /// else an OpenCL CPU, else the host. No other name falls back.
    ///
    /// # Errors
    ///
    /// If the name is not of that form, the backend is not compiled in or has no driver, or there
    /// is no such device.
    pub fn open(name: &str) -> Result<Self> {
        match Self::chosen(name) {
            None => Self::best(),
            Some(chosen) if is_auto(name) => Self::named(&chosen)
                .map_err(|error| error.with_context(format!("{VARIABLE} is {chosen:?}"))),
            Some(chosen) => Self::named(&chosen),
        }
    }

    /// The device that `name` or the environment asks for, unless both leave the choice to us. It
    /// is not public API.
    #[doc(hidden)]
    pub fn chosen(name: &str) -> Option<String> {
        if !is_auto(name) {
            return Some(name.to_owned());
        }
        let variable = env::var_os(VARIABLE)?.to_string_lossy().into_owned();
        Some(variable).filter(|name| !name.trim().is_empty() && !is_auto(name))
    }

    /// The device's id, name, memory and driver.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Creates a queue, and so opens the device, which may block for a while. To launch work on
    /// it, see [`Queue::as_raw`].
    ///
    /// # Errors
    ///
    /// If the driver fails, or cannot time the device truly.
    pub fn new_queue(&self) -> Result<Queue> {
        (self.new_queue)(self.index)
    }

    fn best() -> Result<Self> {
        let mut cpu = None;
        // Lazily, so that a machine with CUDA does not load OpenCL too.
        for device in BACKENDS.iter().flat_map(devices_of).flatten() {
            if device.info.kind() == DeviceKind::Accelerator {
                return Ok(device);
            }
            cpu.get_or_insert(device);
        }
        cpu.map_or_else(|| Self::named("host"), Ok)
    }

    fn named(name: &str) -> Result<Self> {
        let (backend, index) = name.split_once(':').unwrap_or((name, "0"));
        let backend = BACKENDS
            .iter()
            .find(|known| known.name.eq_ignore_ascii_case(backend.trim()));
        let (Some(backend), Ok(index)) = (backend, index.trim().parse::<usize>()) else {
            let names = BACKENDS.each_ref().map(|backend| backend.name).join(", ");
            let message = format!(
                "{name:?} is not a device name; write auto, or one of {names}, with an index if \
                 you like, as in cuda:1"
            );
            return Err(Error::new(ErrorKind::NoDevice, message));
        };
        let devices = devices_of(backend)?;
        devices.get(index).cloned().ok_or_else(|| {
            let known: Vec<_> = devices
                .iter()
                .map(|device| device.info.to_string())
                .collect();
            let message = format!(
                "there is no device {index}; choose from {}",
                known.join(", ")
            );
            Error::new(ErrorKind::NoDevice, message).with_backend(backend.name)
        })
    }
}

fn is_auto(name: &str) -> bool {
    name.trim().eq_ignore_ascii_case("auto")
}

fn devices_of(backend: &Backend) -> Result<Vec<Device>> {
    let calls = backend.calls()?;
    let device = |(index, info)| Device {
        info,
        index,
        new_queue: calls.new_queue,
    };
    Ok((calls.devices)()?
        .into_iter()
        .enumerate()
        .map(device)
        .collect())
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info).finish()
    }
}

impl DeviceList {
    /// The devices, with the host last.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// One error for each backend that has no device, naming the cause and the cure.
    pub fn missing(&self) -> &[Error] {
        &self.missing
    }
}
