use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use timemark_core::KernelRecord;
use timemark_report::raw::{Kernels, Sum};

/// The names that one pair tells apart: more than a row keeps, so that the row picks the longest.
const MOST_NAMES: usize = 1024;

/// All that a queue executed between two marks.
#[derive(Debug, Default)]
pub(crate) struct Executed {
    /// The time in which at least one of its records ran.
    pub(crate) busy_ns: u64,
    /// What was launched on the device's other queues meanwhile.
    pub(crate) elsewhere: Sum,
    /// Its latest records that no inner pair holds, if the watcher keeps any.
    pub(crate) slices: VecDeque<KernelRecord>,
    /// By the address of the name, which is far quicker to compare than its text.
    named: FxHashMap<usize, (Arc<str>, Sum)>,
    rest: Sum,
}

impl Executed {
    pub(super) fn count(&mut self, name: &Arc<str>, ns: u64) {
        let key = Arc::as_ptr(name).addr();
        if let Some((_, runs)) = self.named.get_mut(&key) {
            runs.record(ns);
        } else if self.named.len() < MOST_NAMES {
            self.named.insert(key, (name.clone(), Sum { ns, calls: 1 }));
        } else {
            self.rest.record(ns);
        }
    }

    /// Adds its kernels, copies and fills to `kernels`.
    pub(crate) fn add_to(&self, kernels: &mut Kernels) {
        for (name, runs) in self.named.values() {
            kernels.add(name, *runs);
        }
        kernels.rest.merge(self.rest);
    }
}
