//! Gives a budget slices of time, in a program that ends no steps.
//!
//! It is the keeper's duty, so that no tracer starts while the process exits.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use timemark_core::{Error, ErrorKind};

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
        let (sampler, length) = (&shared.sampler, now - std::mem::replace(began, now));
        // What no region holds is estimated by the count of slices, so the untimed must be as long
        // as the timed.
        let slices = match sampler.phase().is_between() {
            true => (length.div_duration_f64(SLICE).round() as u32).max(1),
            false => 1,
        };
        if shared.settings.is_enabled() && sampler.has_budget() {
            (1..slices).for_each(|_| reader.devices.each_tracing(Tracing::cut));
            // A stage of a burst needs time of its own to pass.
            let parts = if sampler.is_in_gap() { slices } else { 1 };
            for _ in 0..parts {
                reader.end_slice(length / parts);
                if !sampler.is_in_gap() {
                    break;
                }
            }
        }
        if sampler.has_budget() {
            reader.devices.each_tracing(Tracing::follow);
        }
        let is_quiet =
            !shared.settings.is_enabled() || !sampler.has_budget() || sampler.is_in_gap();
        *due = now + if is_quiet { NAP } else { SLICE };
        Some(*due)
    }

    fn end(&self, _: &Ending) {}
}
