//! The parts of a row that version 2 added: sums, work, kernels and history.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Checked, ensure, is_default};
use crate::raw::{self, Block, MAX_BLOCKS, MAX_KERNELS};

/// Nanoseconds and calls.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sum(u64, u64);

impl From<raw::Sum> for Sum {
    fn from(sum: raw::Sum) -> Self {
        Self(sum.ns, sum.calls)
    }
}

impl From<Sum> for raw::Sum {
    fn from(Sum(ns, calls): Sum) -> Self {
        Self { ns, calls }
    }
}

/// Bytes, floating-point operations and items.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Work(u128, u128, u128);

impl From<raw::Work> for Work {
    fn from(work: raw::Work) -> Self {
        Self(work.bytes, work.flops, work.items)
    }
}

impl From<Work> for raw::Work {
    fn from(Work(bytes, flops, items): Work) -> Self {
        Self {
            bytes,
            flops,
            items,
        }
    }
}

/// The kernels' names, which are long and recur, so that a file holds each once.
#[derive(Default)]
pub(super) struct KernelNames {
    listed: Vec<String>,
    index_of: HashMap<Arc<str>, usize>,
}

impl KernelNames {
    pub(super) fn index(&mut self, name: &Arc<str>) -> usize {
        *self.index_of.entry(name.clone()).or_insert_with(|| {
            self.listed.push(name.to_string());
            self.listed.len() - 1
        })
    }

    pub(super) fn into_list(self) -> Vec<String> {
        self.listed
    }
}

pub(super) fn kernel_name(names: &[Arc<str>], index: usize) -> Checked<Arc<str>> {
    let name = names.get(index).cloned();
    name.ok_or_else(|| format!("a kernel has name {index}, of {} names", names.len()))
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Kernels {
    /// The index of a name, nanoseconds and runs.
    named: Vec<(usize, u64, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    rest: Sum,
}

impl Kernels {
    pub(super) fn new(kernels: &raw::Kernels, names: &mut KernelNames) -> Self {
        let named = kernels.named.iter();
        Self {
            named: Vec::from_iter(named.map(|(name, sum)| (names.index(name), sum.ns, sum.calls))),
            rest: kernels.rest.into(),
        }
    }

    pub(super) fn read(&self, names: &[Arc<str>]) -> Checked<raw::Kernels> {
        ensure(self.named.len() <= MAX_KERNELS, || {
            format!("over {MAX_KERNELS} kernels are named")
        })?;
        let mut kernels = raw::Kernels {
            rest: self.rest.into(),
            ..Default::default()
        };
        for &(index, ns, calls) in &self.named {
            kernels.add(&kernel_name(names, index)?, raw::Sum { ns, calls });
        }
        Ok(kernels)
    }
}

/// A list for each field of the blocks. `untimed` is left out if it is all zeros.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct History {
    shift: u32,
    ns: Vec<u64>,
    timed: Vec<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    untimed: Vec<u64>,
}

impl From<&raw::History> for History {
    fn from(history: &raw::History) -> Self {
        let column = |field: fn(&Block) -> u64| Vec::from_iter(history.blocks.iter().map(field));
        let untimed = Some(column(|block| block.untimed));
        Self {
            shift: history.shift,
            ns: column(|block| block.ns),
            timed: column(|block| block.timed),
            untimed: untimed
                .filter(|counts| counts.iter().any(|&count| count > 0))
                .unwrap_or_default(),
        }
    }
}

impl History {
    pub(super) fn read(&self) -> Checked<raw::History> {
        let count = self.ns.len();
        ensure(count <= MAX_BLOCKS, || {
            format!("the history has over {MAX_BLOCKS} blocks")
        })?;
        ensure(self.shift <= u64::BITS - MAX_BLOCKS.ilog2(), || {
            format!("the history has blocks of 2^{} steps", self.shift)
        })?;
        ensure(
            self.timed.len() == count && [0, count].contains(&self.untimed.len()),
            || "the lists of the history differ in length".to_owned(),
        )?;
        let block = |index: usize| Block {
            ns: self.ns[index],
            timed: self.timed[index],
            untimed: self.untimed.get(index).copied().unwrap_or(0),
        };
        Ok(raw::History {
            shift: self.shift,
            blocks: (0..count).map(block).collect(),
        })
    }
}

/// Checks that no part of a row's calls is more than its whole.
///
/// Only what is counted at one moment can be checked. A call's work, its span and its busy time
/// come one after another, and so may fall into different windows.
pub(super) fn check_parts(tally: &raw::Tally) -> Checked<()> {
    let within = |part: raw::Sum, whole: raw::Sum| part.ns <= whole.ns && part.calls <= whole.calls;
    let timed = tally.timed();
    let busy = raw::Sum {
        ns: tally.busy_ns,
        calls: tally.busy_calls,
    };
    let fully_seen_busy = raw::Sum {
        ns: tally.fully_seen_busy_ns,
        calls: tally.fully_seen.calls,
    };
    let parts = [
        ("too_deep", tally.too_deep <= tally.unsampled),
        ("replayed", tally.replayed <= timed.calls),
        ("hidden_ns", tally.hidden_ns <= tally.collective_ns),
        ("apart", within(tally.warm_up, timed)),
        ("carried", within(tally.carried, timed)),
        ("beside_parent", within(tally.beside_parent, timed)),
        ("host_apart", within(tally.warm_up_host, tally.host)),
        ("busy_apart", within(tally.warm_up_busy, busy)),
        ("watched_busy_ns", within(fully_seen_busy, busy)),
    ];
    parts.into_iter().try_for_each(|(field, sound)| {
        ensure(sound, || {
            format!("the counts disagree: `{field}` is more than what it is a part of")
        })
    })
}
