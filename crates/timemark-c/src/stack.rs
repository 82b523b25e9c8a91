//! Each thread's regions between a `timemark_begin` and its `timemark_end`.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use timemark::Region;

use crate::status::{Failure, Outcome};

/// Bounds the memory of a loop that lacks its `timemark_end`.
const MOST_BEGUN: usize = 65_536;

struct Begun {
    track: u64,
    /// `None` holds the place of a begin that failed.
    region: Option<Region>,
}

struct Stack(Vec<Begun>);

thread_local!(static STACK: RefCell<Stack> = const { RefCell::new(Stack(Vec::new())) });

impl Drop for Stack {
    fn drop(&mut self) {
        // They stay open in the profile. Closing would mark a stream that may be gone by now.
        // Kept within reach, so that a leak checker does not blame the library.
        static LEFT_OPEN: Mutex<Vec<Region>> = Mutex::new(Vec::new());
        for region in self.0.drain(..).filter_map(|begun| begun.region) {
            (LEFT_OPEN.lock().unwrap_or_else(PoisonError::into_inner)).push(region);
        }
    }
}

#[inline]
fn with(body: impl FnOnce(&mut Vec<Begun>) -> Outcome) -> Outcome {
    let exiting = |_| {
        Err(Failure::misuse(
            "the thread is exiting; use timemark_track_region",
        ))
    };
    STACK
        .try_with(|stack| body(&mut stack.borrow_mut().0))
        .unwrap_or_else(exiting)
}

#[inline]
fn last(stack: &[Begun], track: u64) -> Outcome<usize> {
    let found = stack.iter().rposition(|begun| begun.track == track);
    found.ok_or_else(|| {
        Failure::misuse("this thread has no region begun on this track; call timemark_begin first")
    })
}

#[inline]
pub(crate) fn push(track: u64, open: impl FnOnce() -> Option<Region>) -> Outcome {
    with(|stack| {
        if stack.len() == MOST_BEGUN {
            return Err(Failure::misuse(format!(
                "this thread has {MOST_BEGUN} regions begun; look for a missing timemark_end"
            )));
        }
        let region = open();
        stack.push(Begun { track, region });
        Ok(())
    })
}

#[inline]
pub(crate) fn with_last(track: u64, body: impl FnOnce(&mut Region) -> Outcome) -> Outcome {
    with(|stack| {
        let last = last(stack, track)?;
        let region = stack[last].region.as_mut();
        body(region.ok_or(Failure::NullHandle("timemark_queue"))?)
    })
}

#[inline]
pub(crate) fn pop(track: u64) -> Outcome {
    with(|stack| last(stack, track).map(|last| drop(stack.remove(last))))
}

/// Closes every region of `track`, the innermost first.
pub(crate) fn pop_all(track: u64) {
    while pop(track).is_ok() {}
}
