//! The mock's gate, scratch, empty kernel and stamp ring.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark_core::{EmptyKernel, Gate, Replay, Result, Scratch, StampRing};

use super::MockQueue;
use super::world::{Op, Ring};
use crate::lock::lock;

pub(super) struct MockGate {
    queue: MockQueue,
    /// The world's count of asks behind gates, when this one last closed.
    earlier_asks: AtomicU64,
}

impl MockGate {
    pub(super) fn new(queue: MockQueue) -> Self {
        let earlier_asks = AtomicU64::new(0);
        Self {
            queue,
            earlier_asks,
        }
    }
}

impl Gate for MockGate {
    fn close(&self) -> Result<()> {
        let asks = self.queue.world.call("close")?.asks_behind_gates;
        self.earlier_asks.store(asks, Relaxed);
        self.queue.line().held.get_or_insert_default();
        Ok(())
    }

    fn open(&self) -> Result<()> {
        self.queue.world.open_gate(&self.queue.line);
        Ok(())
    }

    fn may_be_awaited(&self) -> bool {
        self.queue.world.state().asks_behind_gates != self.earlier_asks.load(Relaxed)
    }
}

impl Drop for MockGate {
    fn drop(&mut self) {
        let _ = self.open();
    }
}

pub(super) struct MockWork {
    pub(super) queue: MockQueue,
    pub(super) time: Duration,
}

impl Scratch for MockWork {
    fn fill(&mut self) -> Result<()> {
        self.launch()
    }
}

impl EmptyKernel for MockWork {
    fn launch(&mut self) -> Result<()> {
        self.queue.call("launch")?;
        self.queue.launch(self.time);
        Ok(())
    }

    fn own_time(&mut self) -> Result<Duration> {
        Ok(self.time)
    }
}

pub(super) struct MockRing {
    queue: MockQueue,
    ring: Arc<Mutex<Ring>>,
    capacity: usize,
}

impl MockRing {
    pub(super) fn new(queue: MockQueue, capacity: usize) -> Self {
        Self {
            queue,
            ring: Arc::default(),
            capacity,
        }
    }
}

impl StampRing for MockRing {
    fn start(&mut self) -> Result<()> {
        self.queue.call("stamp")?;
        self.queue.enqueue(Op::RingStart(self.ring.clone()));
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.queue.call("stamp")?;
        self.queue.enqueue(Op::RingEnd(self.ring.clone()));
        Ok(())
    }

    fn read(&mut self) -> Option<Replay> {
        let replays = &mut lock(&self.ring).replays;
        let now_ns = self.queue.world.now_ns();
        let done = replays.partition_point(|&(_, end_ns)| end_ns <= now_ns);
        if done > self.capacity {
            let overwritten = replays.drain(..done - self.capacity).len();
            return Some(Replay::Overwritten(overwritten as u64));
        }
        let (start_ns, end_ns) = replays.pop_front_if(|_| done > 0)?;
        Some(Replay::Timed { start_ns, end_ns })
    }
}
