//! Who ends a profiler's steps: the program, or hooks that find them, as at an optimizer's.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const NOBODY: u8 = 0;
const HOOKS: u8 = 1;
const PROGRAM: u8 = 2;

#[derive(Default)]
pub(crate) struct Stepper(AtomicU8);

impl Stepper {
    /// Whether the program's step counts. Its first does not, if hooks have ended that step.
    pub(crate) fn hears_program(&self) -> bool {
        self.0.swap(PROGRAM, Relaxed) != HOOKS
    }

    /// Whether a step that hooks found counts, as it does until the program ends one.
    pub(crate) fn hears_hooks(&self) -> bool {
        self.0.fetch_max(HOOKS, Relaxed) != PROGRAM
    }

    pub(crate) fn reset(&self) {
        self.0.store(NOBODY, Relaxed);
    }
}
