//! What a queue executed, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::sum::Sum;

/// The names that one region or benchmark keeps.
pub const MAX_KERNELS: usize = 64;

/// Kernels, copies and fills. A region's include those of its children on the same queue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernels {
    /// By demangled name, in full. At most [`MAX_KERNELS`].
    pub named: BTreeMap<Arc<str>, Sum>,
    /// Those whose names found no room.
    pub rest: Sum,
}

impl Kernels {
    /// Adds runs of one kernel. With no room, the name with the least time goes to the rest.
    pub fn add(&mut self, name: &Arc<str>, runs: Sum) {
        if let Some(known) = self.named.get_mut(name) {
            return known.merge(runs);
        }
        self.named.insert(name.clone(), runs);
        if self.named.len() > MAX_KERNELS
            && let Some((least, _)) = self.named.iter().min_by_key(|(_, runs)| runs.ns)
            && let Some(runs) = self.named.remove(&least.clone())
        {
            self.rest.merge(runs);
        }
    }

    /// Adds the runs of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (name, &runs) in &other.named {
            self.add(name, runs);
        }
        self.rest.merge(other.rest);
    }
}
