use std::time::Duration;

use timemark_core::{Error, ErrorKind, Result};
use timemark_report::CacheMode;

use super::series::Plan;
use crate::Queue;

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub(super) params: Vec<(String, String)>,
    pub(super) bytes: Option<u64>,
    pub(super) flops: Option<u64>,
    pub(super) cache: CacheMode,
    pub(super) plan: Plan,
    /// Whether the plan's budget is the user's own.
    pub(super) has_budget: bool,
    pub(super) warm_up: Duration,
    pub(super) gated: bool,
    pub(super) looks_elsewhere: bool,
    /// A framework's own queue.
    pub(super) known: Option<Queue>,
    pub(super) kernels: bool,
    pub(super) progress: bool,
    /// An option cannot fail, so a bad argument waits here for the run.
    pub(super) misuse: Option<&'static str>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            params: Vec::new(),
            bytes: None,
            flops: None,
            cache: CacheMode::Warm,
            plan: Plan {
                budget: Duration::from_millis(500),
                min_samples: 5,
                max_samples: 100_000,
                sustained: false,
                fixed: false,
            },
            has_budget: false,
            warm_up: Duration::from_millis(200),
            gated: true,
            looks_elsewhere: true,
            known: None,
            kernels: false,
            progress: false,
            misuse: None,
        }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        self.misuse
            .map_or(Ok(()), |why| Err(Error::new(ErrorKind::Misuse, why)))
    }

    /// How long the runs for kernel times take, after the samples. With none they are the least.
    pub(super) fn kernel_budget(&self) -> Duration {
        match self.plan.fixed {
            true => Duration::ZERO,
            false => self.plan.budget / 5,
        }
    }

    pub(super) fn count(&mut self, count: impl TryInto<u64>) -> Option<u64> {
        let count = count.try_into().ok();
        if count.is_none() {
            self.misuse = Some("`bytes` or `flops` is negative or too large; did it overflow?");
        }
        count
    }
}
