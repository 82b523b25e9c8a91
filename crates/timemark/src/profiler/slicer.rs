//! Gives a budget slices of time, in a program that ends no steps.
//!
//! It is the keeper's duty, so that no tracer starts while the process exits.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use timemark_core::{Error, ErrorKind};

use super::calls::Phase;
use super::snapshot::Reader;
use super::timers::Tracing;
use crate::lock::lock;
use crate::process::{self, Duty, Ending};

/// How long a first step may take.
const PATIENCE: Duration = Duration::from_secs(5);
const SLICE: Duration = Duration::from_millis(25);
/// Between bursts it wakes this seldom, and ends all the slices that have passed.
const NAP: Duration = Duration::from_secs(1);

pub(super) struct Slicer {
    reader: Weak<Reader>,
    /// When the current slice began, and when it is next looked at.
    times: Mutex<(Instant, Instant)>,
}

impl Slicer {
    pub(super) fn start(reader: &Arc<Reader>) {
        let now = Instant::now();
        let slicer = Self {
            reader: Arc::downgrade(reader),
            times: Mutex::new((now, now + PATIENCE)),
        };
        if let Err(error) = process::adopt(Arc::new(slicer)) {
            let message =
                format!("cannot start a thread ({error}), so the budget needs calls of step");
            let error = Error::new(ErrorKind::Unsupported, message);
            reader.devices.shared.problems.note_lasting(error);
        }
    }
}

impl Duty for Slicer {
    fn tend(&self) -> Option<Instant> {
        let reader = self.reader.upgrade()?;
        let (shared, (began, due)) = (&reader.devices.shared, &mut *lock(&self.times));
        if shared.sampler.step() > 0 || shared.clock().is_steered() {
            return None;
        }
        let now = Instant::now();
        if now < *due {
            return Some(*due);
        }
        let is_resting = || shared.sampler.phase() == Phase::Rest;
        let mut left = now - std::mem::replace(began, now);
        let mut has_sliced = false;
        while shared.settings.is_enabled() && !left.is_zero() {
            let is_last = !is_resting() || left < 2 * SLICE;
            let length = if is_last { left } else { SLICE };
            left -= length;
            has_sliced = reader.end_slice(length);
            match has_sliced && is_resting() && !is_last {
                true => reader.devices.each_tracing(Tracing::cut),
                false => break,
            }
        }
        if shared.sampler.has_budget() {
            reader.devices.each_tracing(Tracing::follow);
        }
        let is_quiet = !has_sliced || shared.sampler.is_in_gap();
        *due = Instant::now() + if is_quiet { NAP } else { SLICE };
        Some(*due)
    }

    fn end(&self, _: &Ending) {}
}
