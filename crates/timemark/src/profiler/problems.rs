//! The errors met and the limits passed. Recording cannot fail, so they wait here for a profile.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use timemark_core::Error;
use timemark_report::raw::ErrorData;

use crate::lock::lock;

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Paths,
    Depth,
    NameBytes,
    Tracks,
    Pending,
    Open,
    Errors,
    GraphRing,
}

/// In the order of [`Limit`], as the methods of `Limits` are named.
const LIMIT_NAMES: [&str; 8] = [
    "paths",
    "depth",
    "name_bytes",
    "tracks",
    "pending",
    "open",
    "errors",
    "graph_ring",
];

/// Lasting errors have room of their own, so that no flood of small ones can crowd them out.
const MAX_LASTING: usize = 64;

pub(crate) struct Problems {
    max_errors: usize,
    errors: Mutex<Vec<Noted>>,
    passed: [AtomicU64; LIMIT_NAMES.len()],
}

struct Noted {
    error: Error,
    count: u64,
    lasts: bool,
}

impl Problems {
    pub(crate) fn new(max_errors: usize) -> Self {
        Self {
            max_errors,
            errors: Mutex::default(),
            passed: Default::default(),
        }
    }

    pub(crate) fn pass(&self, limit: Limit, times: u64) {
        self.passed[limit as usize].fetch_add(times, Relaxed);
    }

    /// Keeps `error` for the current window.
    pub(crate) fn note(&self, error: Error) {
        self.add(error, false, self.max_errors);
    }

    /// Keeps an `error` whose cause does not pass for every later window too.
    pub(crate) fn note_lasting(&self, error: Error) {
        self.add(error, true, MAX_LASTING);
    }

    #[cold]
    fn add(&self, error: Error, lasts: bool, room: usize) {
        let mut errors = lock(&self.errors);
        if let Some(known) = errors.iter_mut().find(|known| known.error == error) {
            known.count += 1;
        } else if errors.iter().filter(|known| known.lasts == lasts).count() < room {
            let count = 1;
            errors.push(Noted {
                error,
                count,
                lasts,
            });
        } else {
            self.pass(Limit::Errors, 1);
        }
    }

    pub(crate) fn errors(&self, end_window: bool) -> Vec<ErrorData> {
        let mut errors = lock(&self.errors);
        let data = Vec::from_iter(errors.iter().map(|noted| ErrorData {
            kind: Some(noted.error.kind()),
            message: noted.error.to_string(),
            count: noted.count,
        }));
        errors.retain(|noted| noted.lasts || !end_window);
        data
    }

    pub(crate) fn limits_passed(&self, end_window: bool) -> BTreeMap<String, u64> {
        let read = |count: &AtomicU64| {
            if end_window {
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
