//! The simulation: each queue is a line that runs its commands in order.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use timemark_core::{Error, ErrorKind, HostClock, Launch, Result};

use super::tracer::Tracing;
use crate::host_time;
use crate::lock::lock;

/// The stamp of a mark that is held behind a gate.
pub(super) const UNSTAMPED: u64 = u64::MAX;

/// Later than any test runs, and far from overflow: where work that never ends stops.
const FOREVER_NS: u64 = 1 << 61;

pub(super) fn nanos(time: Duration) -> u64 {
    host_time::nanos(time) as u64
}

/// The ways in which real drivers have stamped a mark wrongly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadStamp {
    /// A span that it ends is negative.
    Reversed,
    /// A span that it ends is too long by one turn of a 48-bit counter.
    Wrapped,
    /// A span that it ends is NaN.
    NotANumber,
}

#[derive(Debug, Default)]
pub(super) struct World {
    now_ns: AtomicU64,
    state: Mutex<State>,
    gate_opened: Condvar,
    pub(super) tracing: Arc<Mutex<Tracing>>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) mark_cost_ns: u64,
    pub(super) graph_launch_ns: u64,
    pub(super) launch_ns: u64,
    pub(super) clock_rate: Option<f64>,
    pub(super) f32_readings: bool,
    pub(super) failure: Option<ErrorKind>,
    pub(super) calls: u64,
    pub(super) waits: u64,
    /// The waits and polls for something that a gate held.
    pub(super) asks_behind_gates: u64,
    pub(super) live_marks: u64,
}

#[derive(Debug, Default)]
pub(super) struct Line {
    pub(super) free_at_ns: u64,
    /// The commands behind a closed gate.
    pub(super) held: Option<Vec<Op>>,
    pub(super) captured: Option<Vec<Op>>,
    /// What made each piece of work in `captured`.
    pub(super) nodes: Vec<Launch>,
    pub(super) next_stamp: Option<BadStamp>,
}

#[derive(Clone, Debug)]
pub(super) enum Op {
    Work(u64, Option<Arc<str>>),
    Mark(Arc<AtomicU64>),
    /// Notes when the queue gets here, at no cost.
    Fence(Arc<AtomicU64>),
    RingStart(Arc<Mutex<Ring>>),
    RingEnd(Arc<Mutex<Ring>>),
}

#[derive(Debug, Default)]
pub(super) struct Ring {
    start_ns: u64,
    pub(super) replays: VecDeque<(u64, u64)>,
}

impl World {
    pub(super) fn now_ns(&self) -> u64 {
        self.now_ns.load(Relaxed)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Counts a driver call, and fails it if the test asked for that.
    pub(super) fn call(&self, name: &'static str) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.calls += 1;
        match state.failure {
            Some(kind) => {
                Err(Error::new(kind, format!("{name} failed as the test asked"))
                    .with_backend("mock"))
            }
            None => Ok(state),
        }
    }

    pub(super) fn enqueue(&self, line: &mut Line, op: Op) {
        if let Some(ops) = line.captured.as_mut().or(line.held.as_mut()) {
            return ops.push(op);
        }
        let at_ns = line.free_at_ns.max(self.now_ns());
        let cost_ns = match op {
            Op::Work(ns, _) => ns,
            Op::Fence(stamp) => {
                stamp.store(at_ns, Relaxed);
                0
            }
            Op::Mark(stamp) => {
                stamp.store(at_ns, Relaxed);
                self.state().mark_cost_ns
            }
            Op::RingStart(ring) => {
                lock(&ring).start_ns = at_ns;
                0
            }
            Op::RingEnd(ring) => {
                let ring = &mut *lock(&ring);
                ring.replays.push_back((ring.start_ns, at_ns));
                0
            }
        };
        line.free_at_ns = (at_ns + cost_ns).min(FOREVER_NS);
    }

    pub(super) fn open_gate(&self, line: &Mutex<Line>) {
        let mut line = lock(line);
        for op in line.held.take().unwrap_or_default() {
            self.enqueue(&mut line, op);
        }
        drop(line);
        // A waiter holds this lock from its test until it sleeps, so it cannot miss the signal.
        drop(self.state());
        self.gate_opened.notify_all();
    }

    /// Moves the clock on to `stamp`. Behind a gate it really blocks, as a driver would.
    pub(super) fn wait_for(&self, stamp: &AtomicU64) {
        let held = |_: &mut State| stamp.load(Relaxed) == UNSTAMPED;
        let mut state = self.state();
        state.asks_behind_gates += u64::from(held(&mut state));
        drop(
            self.gate_opened
                .wait_while(state, held)
                .unwrap_or_else(PoisonError::into_inner),
        );
        self.now_ns.fetch_max(stamp.load(Relaxed), Relaxed);
    }
}

impl HostClock for World {
    fn now(&self) -> Duration {
        Duration::from_nanos(self.now_ns())
    }

    fn sleep(&self, duration: Duration) {
        self.now_ns.fetch_add(nanos(duration), Relaxed);
    }
}
