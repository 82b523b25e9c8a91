//! The mock's queue as timemark sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use timemark_core::{
    AsQueue, EmptyKernel, Gate, HostClock, QueueBackend, QueueInfo, Result, Scratch, StampRing,
    TraceSink, Tracer, duration_from_reading,
};

use super::capabilities::{MockGate, MockRing, MockWork};
use super::queue::MockQueue;
use super::tracer::MockTracer;
use super::world::{BadStamp, Op, UNSTAMPED, World};

/// The mock's [`QueueBackend::Mark`].
#[derive(Debug)]
pub struct MockMark {
    world: Arc<World>,
    stamp_ns: Arc<AtomicU64>,
    bad: Option<BadStamp>,
}

impl AsQueue<Self> for MockQueue {
    fn as_queue(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl QueueBackend for MockQueue {
    type Mark = MockMark;

    fn info(&self) -> QueueInfo {
        QueueInfo::new(self.device())
            .with_context(Arc::as_ptr(&self.world).addr() as u64)
            .with_id(Some(Arc::as_ptr(&self.line).addr() as u64))
            .with_tick(Some(Duration::from_nanos(1)))
    }

    fn place(&self, slot: &mut Option<MockMark>) -> Result<()> {
        self.world.call("place")?.live_marks += 1;
        let stamp_ns = Arc::new(AtomicU64::new(UNSTAMPED));
        self.enqueue(Op::Mark(stamp_ns.clone()));
        let bad = self.line().next_stamp.take();
        *slot = Some(MockMark {
            world: self.world.clone(),
            stamp_ns,
            bad,
        });
        Ok(())
    }

    fn elapsed(&self, start: &MockMark, end: &MockMark) -> Result<Option<Duration>> {
        let mut state = self.world.call("elapsed")?;
        let (start_ns, end_ns) = (start.stamp_ns.load(Relaxed), end.stamp_ns.load(Relaxed));
        if start_ns.max(end_ns) > self.world.now_ns() {
            state.asks_behind_gates += u64::from(start_ns.max(end_ns) == UNSTAMPED);
            return Ok(None);
        }
        let true_ns = (end_ns as i64 - start_ns as i64) as f64 * state.clock_rate.unwrap_or(1.0);
        let ns = match end.bad {
            None => true_ns,
            Some(BadStamp::Reversed) => -true_ns.max(1.0),
            Some(BadStamp::Wrapped) => true_ns + (1_u64 << 48) as f64,
            Some(BadStamp::NotANumber) => f64::NAN,
        };
        if ns >= 0.0 && !state.f32_readings {
            return Ok(Some(Duration::from_nanos(ns.round() as u64)));
        }
        duration_from_reading((ns / 1e6) as f32, Duration::from_millis(1)).map(Some)
    }

    fn wait(&self, mark: &MockMark) -> Result<()> {
        self.world.call("wait")?.waits += 1;
        self.world.wait_for(&mark.stamp_ns);
        Ok(())
    }

    fn sibling(&self) -> Result<Option<Self>> {
        self.call("sibling")?;
        Ok(Some(Self::new(self.world.clone(), self.device)))
    }

    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        Some(self.world.clone())
    }

    fn is_capturing(&self) -> Result<bool> {
        self.call("is_capturing")?;
        Ok(self.line().captured.is_some())
    }

    fn stamp_ring(&self, capacity: usize) -> Result<Option<Box<dyn StampRing>>> {
        self.call("stamp_ring")?;
        Ok(Some(Box::new(MockRing::new(self.clone(), capacity))))
    }

    fn trace(&self, sink: Arc<dyn TraceSink>) -> Result<Option<Box<dyn Tracer>>> {
        self.call("trace")?;
        let (tracing, clock) = (self.world.tracing.clone(), self.world.clone());
        Ok(Some(MockTracer::start(tracing, clock, sink)))
    }

    fn traced_queue(&self) -> Result<Option<u64>> {
        Ok(Some(self.number()))
    }

    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        self.call("gate")?;
        Ok(Some(Box::new(MockGate::new(self.clone()))))
    }

    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        self.call("scratch")?;
        // Memory of 100 GB/s.
        let time = Duration::from_nanos(bytes as u64 / 100);
        Ok(Some(Box::new(MockWork {
            queue: self.clone(),
            time,
        })))
    }

    fn empty_kernel(&self) -> Result<Option<Box<dyn EmptyKernel>>> {
        self.call("empty_kernel")?;
        Ok(Some(Box::new(MockWork {
            queue: self.clone(),
            time: Duration::from_nanos(500),
        })))
    }
}

impl Drop for MockMark {
    fn drop(&mut self) {
        self.world.state().live_marks -= 1;
    }
}
