use serde::{Deserialize, Serialize};

use super::{Checked, Device, ensure};
use crate::file::Named;
use crate::labels::Labels;
use crate::raw::{self, BenchData};
use crate::{BenchResult, BenchWarning};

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
            stop: data.stop.name().to_owned(),
            warnings: data
                .warnings
                .iter()
                .map(|warning| warning.name().to_owned())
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
        }
    }

    fn read(self) -> Checked<BenchResult> {
        let (stated, found) = (self.samples, self.samples_ns.len() as u64);
        ensure(stated == found, || {
            format!("the counts disagree: `samples` is {stated}, and {found} are listed")
        })?;
        ensure(found > 0, || "there is no sample".to_owned())?;
        let (device, clock) = self.device.read()?;
        let warnings = self
            .warnings
            .iter()
            .map(|name| BenchWarning::from_name(name));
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
            stop: Named::from_name(&self.stop)?,
            warnings: warnings.collect::<Checked<_>>()?,
        }))
    }
}
