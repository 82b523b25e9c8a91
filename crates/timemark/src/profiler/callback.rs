//! The user's `on_span` callback, which may itself use the profiler.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

use timemark_core::{Error, ErrorKind};

use super::problems::Problems;
use super::span::Span;
use crate::lock::{read, write};

type Function = Arc<dyn Fn(&Span) + Send + Sync>;

/// A callback that keeps finding spans of busy threads must still let its own thread go.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Running {
    No,
    Yes,
    /// And it has used the profiler, which may have found more spans.
    AndReentered,
}

thread_local! {
    static RUNNING: Cell<Running> = const { Cell::new(Running::No) };
    /// Kept for its capacity.
    static SPANS: Cell<Vec<Span>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct Callback {
    is_set: AtomicBool,
    function: RwLock<Option<Function>>,
    problems: Arc<Problems>,
}

/// Whether this thread is inside a callback. Handing over the regions that open there would
/// never end.
#[inline]
pub(crate) fn is_running() -> bool {
    RUNNING.get() != Running::No
}

impl Callback {
    pub(crate) fn new(problems: Arc<Problems>) -> Self {
        Self {
            is_set: false.into(),
            function: RwLock::default(),
            problems,
        }
    }

    pub(crate) fn set(&self, function: Function) {
        // Bound, so that the user's old closure is dropped after the lock is.
        let _old = write(&self.function).replace(function);
        self.is_set.store(true, Relaxed);
        crate::changes::note();
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.is_set.load(Relaxed)
    }

    /// Hands over the spans that `gather` appends. Inside a callback it leaves them for the outer
    /// call, and on the keeper's thread for the program's. The caller holds no lock.
    pub(crate) fn deliver(&self, gather: impl Fn(&mut Vec<Span>)) {
        if crate::process::is_keeper() {
            return;
        }
        if is_running() {
            return RUNNING.set(Running::AndReentered);
        }
        let Some(function) = read(&self.function).clone() else {
            return;
        };
        let mut spans = SPANS.try_with(Cell::take).unwrap_or_default();
        for _ in 0..MAX_ROUNDS {
            gather(&mut spans);
            RUNNING.set(Running::Yes);
            spans.drain(..).for_each(|span| self.call(&function, &span));
            if RUNNING.replace(Running::No) != Running::AndReentered {
                break;
            }
        }
        _ = SPANS.try_with(|kept| kept.set(spans));
    }

    fn call(&self, function: &Function, span: &Span) {
        // It runs inside a region's `Drop`, where a panic could abort the program.
        if catch_unwind(AssertUnwindSafe(|| function(span))).is_err() {
            let message = "the `on_span` callback panicked; its spans are still counted here";
            self.problems.note(Error::new(ErrorKind::Misuse, message));
        }
    }
}
