use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use timemark_core::Error;
use timemark_report::raw::ErrorData;

use crate::lock::lock;

#[derive(Clone, Copy)]
pub(super) enum Limit {
    Paths,
    Depth,
    NameBytes,
    Tracks,
    Pending,
    Errors,
    GraphRing,
}

/// In the order of [`Limit`], as the methods of `Limits` are named.
const LIMIT_NAMES: [&str; 7] = [
    "paths",
    "depth",
    "name_bytes",
    "tracks",
    "pending",
    "errors",
    "graph_ring",
];

/// The errors met and the limits passed. Recording cannot fail, so they wait here for a profile.
pub(super) struct Incidents {
    max_errors: usize,
    errors: Mutex<Vec<(Error, u64)>>,
    passed: [AtomicU64; LIMIT_NAMES.len()],
}

impl Incidents {
    pub(super) fn new(max_errors: usize) -> Self {
        Self {
            max_errors,
            errors: Mutex::default(),
            passed: Default::default(),
        }
    }

    pub(super) fn pass(&self, limit: Limit, times: u64) {
        self.passed[limit as usize].fetch_add(times, Relaxed);
    }

    #[cold]
    pub(super) fn note(&self, error: Error) {
        let mut errors = lock(&self.errors);
        if let Some((_, count)) = errors.iter_mut().find(|(known, _)| *known == error) {
            *count += 1;
        } else if errors.len() < self.max_errors {
            errors.push((error, 1));
        } else {
            self.pass(Limit::Errors, 1);
        }
    }

    pub(super) fn errors(&self, clear: bool) -> Vec<ErrorData> {
        let mut errors = lock(&self.errors);
        let texts = errors
            .iter()
            .map(|(error, count)| ErrorData {
                kind: None,
                message: error.to_string(),
                count: *count,
            })
            .collect();
        if clear {
            errors.clear();
        }
        texts
    }

    pub(super) fn limits_passed(&self, clear: bool) -> BTreeMap<String, u64> {
        let read = |count: &AtomicU64| {
            if clear {
                count.swap(0, Relaxed)
            } else {
                count.load(Relaxed)
            }
        };
        let counts = LIMIT_NAMES.iter().zip(self.passed.iter().map(read));
        counts
            .filter(|&(_, count)| count > 0)
            .map(|(&name, count)| (name.to_owned(), count))
            .collect()
    }
}
