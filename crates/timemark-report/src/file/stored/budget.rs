use serde::{Deserialize, Serialize};

use super::parts::Sum;
use super::{Checked, ensure, is_default};
use crate::raw::BudgetData;

#[derive(Serialize, Deserialize)]
pub(super) struct Budget {
    share: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    by_time: bool,
    bursts: u64,
    cost_ns: u64,
    cost_doubt_ns: u64,
    untimed_steps: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    stalls: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    longest_stall: Option<Stall>,
    #[serde(default, skip_serializing_if = "is_default")]
    stays_because: Option<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stall {
    step: u64,
    ns: u64,
}

impl Budget {
    pub(super) fn new(data: &BudgetData) -> Self {
        Self {
            share: data.share,
            by_time: data.by_time,
            bursts: data.bursts,
            cost_ns: data.cost_ns,
            cost_doubt_ns: data.cost_doubt_ns,
            untimed_steps: data.untimed_steps,
            stalls: data.stalls.into(),
            longest_stall: data.longest_stall.map(|(ns, step)| Stall { step, ns }),
            stays_because: data.stays_because.clone(),
        }
    }

    pub(super) fn read(self) -> Checked<BudgetData> {
        ensure(self.share > 0.0 && self.share <= 1.0, || {
            format!("a budget of {} is no share of the time", self.share)
        })?;
        Ok(BudgetData {
            share: self.share,
            by_time: self.by_time,
            bursts: self.bursts,
            cost_ns: self.cost_ns,
            cost_doubt_ns: self.cost_doubt_ns,
            untimed_steps: self.untimed_steps,
            stalls: self.stalls.into(),
            longest_stall: self.longest_stall.map(|Stall { step, ns }| (ns, step)),
            stays_because: self.stays_because,
        })
    }
}
