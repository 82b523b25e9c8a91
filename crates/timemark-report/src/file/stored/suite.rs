use serde::{Deserialize, Serialize};
use timemark_core::Throttle;

use super::{Checked, Device, ensure, is_default};
use crate::file::Named;
use crate::labels::Labels;
use crate::raw::{self, BenchData, Kernels, Sum};
use crate::{BenchResult, BenchStop, BenchWarning, KernelStats};

#[derive(Serialize, Deserialize)]
pub(crate) struct Suite {
    labels: Labels,
    results: Vec<Case>,
}

#[derive(Serialize, Deserialize)]
struct Case {
    name: String,
    params: Vec<Param>,
    device: Device,
    method: String,
    cache: String,
    stop: String,
    warnings: Vec<String>,
    bytes: Option<u64>,
    flops: Option<u64>,
    tick_ns: Option<u64>,
    floor: Option<Floor>,
    busy_ns: Option<u64>,
    invalid_samples: u64,
    samples: u64,
    samples_ns: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host_ns: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    all_queues: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    sustained: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    conditions: Option<Conditions>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    kernels: Vec<Kernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel_problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Conditions {
    clock_mhz: Option<u32>,
    throttles: Vec<String>,
    other_processes: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Kernel {
    /// `None` for those whose names found no room.
    name: Option<String>,
    calls: u64,
    total_ns: u64,
}

#[derive(Serialize, Deserialize)]
struct Param {
    name: String,
    value: String,
}

#[derive(Serialize, Deserialize)]
struct Floor {
    ns: u64,
    error_ns: u64,
}

impl From<&crate::Suite> for Suite {
    fn from(suite: &crate::Suite) -> Self {
        Self {
            labels: suite.labels.clone(),
            results: suite.results.iter().map(Case::new).collect(),
        }
    }
}

impl Suite {
    pub(crate) fn read(self) -> Checked<crate::Suite> {
        let results = self.results.into_iter().map(|case| {
            let name = case.name.clone();
            case.read()
                .map_err(|cause| format!("in the benchmark {name:?}, {cause}"))
        });
        Ok(crate::Suite {
            labels: self.labels,
            results: results.collect::<Checked<_>>()?,
        })
    }
}

impl Case {
    fn new(result: &BenchResult) -> Self {
        let data = &result.data;
        Self {
            name: data.name.clone(),
            params: data
                .params
                .iter()
                .cloned()
                .map(|(name, value)| Param { name, value })
                .collect(),
            device: Device::new(&data.device, data.clock),
            method: data.method.name().to_owned(),
            cache: data.cache.name().to_owned(),
            stop: result.stop_name().to_owned(),
            warnings: data
                .warnings
                .iter()
                .map(|warning| warning.name().to_owned())
                .chain(data.unknown_warnings.clone())
                .collect(),
            bytes: data.bytes,
            flops: data.flops,
            tick_ns: data.tick_ns,
            floor: data
                .floor
                .map(|raw::Floor { ns, error_ns }| Floor { ns, error_ns }),
            busy_ns: data.busy_ns,
            invalid_samples: data.invalid_samples,
            samples: result.samples(),
            samples_ns: data.samples_ns.clone(),
            host_ns: data.host_ns,
            all_queues: data.all_queues,
            sustained: data.sustained,
            conditions: data.conditions.as_ref().map(Conditions::new),
            kernels: result.kernels().iter().map(Kernel::new).collect(),
            kernel_problem: data.kernel_problem.clone(),
        }
    }

    fn read(self) -> Checked<BenchResult> {
        let (stated, found) = (self.samples, self.samples_ns.len() as u64);
        ensure(stated == found, || {
            format!("the counts disagree: `samples` is {stated}, and {found} are listed")
        })?;
        ensure(found > 0, || "there is no sample".to_owned())?;
        let (device, clock) = self.device.read()?;
        let stop = BenchStop::from_name(&self.stop).ok();
        let (mut warnings, mut unknown_warnings) = (Vec::new(), Vec::new());
        for name in self.warnings {
            match BenchWarning::from_name(&name) {
                Ok(warning) => warnings.push(warning),
                Err(_) => unknown_warnings.push(name),
            }
        }
        Ok(BenchResult::from(BenchData {
            name: self.name,
            params: self
                .params
                .into_iter()
                .map(|param| (param.name, param.value))
                .collect(),
            device,
            clock,
            samples_ns: self.samples_ns,
            invalid_samples: self.invalid_samples,
            busy_ns: self.busy_ns,
            floor: self
                .floor
                .map(|Floor { ns, error_ns }| raw::Floor { ns, error_ns }),
            tick_ns: self.tick_ns,
            bytes: self.bytes,
            flops: self.flops,
            method: Named::from_name(&self.method)?,
            cache: Named::from_name(&self.cache)?,
            stop: stop.unwrap_or(BenchStop::Other),
            unknown_stop: stop.is_none().then_some(self.stop),
            host_ns: self.host_ns,
            all_queues: self.all_queues,
            sustained: self.sustained,
            conditions: self.conditions.map(Conditions::read),
            kernels: Kernel::read_all(self.kernels),
            kernel_problem: self.kernel_problem,
            warnings,
            unknown_warnings,
        }))
    }
}

impl Conditions {
    fn new(seen: &timemark_core::Conditions) -> Self {
        let throttles = seen.throttles().iter();
        Self {
            clock_mhz: seen.clock_mhz(),
            throttles: throttles.map(|why| why.name().to_owned()).collect(),
            other_processes: seen.other_processes(),
        }
    }

    fn read(self) -> timemark_core::Conditions {
        let throttle = |name: &String| Throttle::from_name(name).unwrap_or(Throttle::Other);
        timemark_core::Conditions::default()
            .with_clock_mhz(self.clock_mhz)
            .with_throttles(self.throttles.iter().map(throttle))
            .with_other_processes(self.other_processes)
    }
}

impl Kernel {
    fn new(kernel: &KernelStats) -> Self {
        Self {
            name: kernel.name.as_deref().map(str::to_owned),
            calls: kernel.runs.calls,
            total_ns: kernel.runs.ns,
        }
    }

    fn read_all(listed: Vec<Self>) -> Kernels {
        let mut kernels = Kernels::default();
        for kernel in listed {
            let (ns, calls) = (kernel.total_ns, kernel.calls);
            match kernel.name {
                Some(name) => kernels.add(&name.into(), Sum { ns, calls }),
                None => kernels.rest.merge(Sum { ns, calls }),
            }
        }
        kernels
    }
}
