//! Kernels as users see them.

mod neighbours;
mod short_name;
mod signature;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use neighbours::short_names;

use crate::raw::{Kernels, Sum};

/// The name of the entry that sums the kernels whose names found no room.
const REST: &str = "(others)";

/// Whether the kernel of this name moves data between ranks, as all of NCCL's do.
pub fn is_collective(name: &str) -> bool {
    name.trim_start_matches("void ").starts_with("nccl")
}

/// The runs of one kernel, copy or fill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelStats {
    /// `None` for the rest.
    pub(crate) name: Option<Arc<str>>,
    short_name: String,
    pub(crate) runs: Sum,
}

impl KernelStats {
    /// Its demangled name in full. The kernels whose names found no room are summed as `(others)`.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(REST)
    }

    /// Its name as tables give it: what it does, such as `elementwise<Mul>`, and in square
    /// brackets what tells it from another kernel of its list that would read the same.
    pub fn short_name(&self) -> String {
        self.short_name.clone()
    }

    /// How often it ran in the calls whose kernels were recorded.
    pub fn calls(&self) -> u64 {
        self.runs.calls
    }

    /// The time of those runs together.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.runs.ns)
    }
}

impl Kernels {
    /// The longest first, and then the rest as one.
    pub(crate) fn stats(&self) -> Vec<KernelStats> {
        let short = short_names(&Vec::from_iter(self.named.keys().map(|name| &**name)));
        let named = self.named.iter().zip(short);
        let named = named.map(|((name, &runs), short_name)| KernelStats {
            name: Some(name.clone()),
            short_name,
            runs,
        });
        let mut stats = Vec::from_iter(named);
        stats.sort_by_key(|kernel| Reverse(kernel.runs.ns));
        stats.extend((self.rest.calls > 0).then_some(KernelStats {
            name: None,
            short_name: REST.to_owned(),
            runs: self.rest,
        }));
        stats
    }
}
