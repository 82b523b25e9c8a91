use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use timemark_core::{
    AsQueue, Capture, DeviceInfo, DeviceKind, EmptyKernel, Gate, HostClock, Launch, Moment,
    QueueBackend, QueueInfo, Result, Scratch, StampRing, TraceSink, Tracer, duration_from_reading,
    thread_number,
};

use super::capabilities::{MockGate, MockRing, MockWork};
use super::tracer::MockTracer;
use super::world::{Line, Op, UNSTAMPED, World, nanos};
use crate::lock::lock;

/// A simulated stream, for [`Queue::wrap`](crate::Queue::wrap). A clone is the same queue.
#[derive(Clone, Debug)]
pub struct MockQueue {
    pub(super) world: Arc<World>,
    pub(super) line: Arc<Mutex<Line>>,
    device: usize,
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

/// The commands of one capture, for [`MockQueue::replay`].
#[derive(Clone, Debug)]
pub struct MockGraph {
    ops: Vec<Op>,
    capture: u64,
}

/// The mock's [`QueueBackend::Mark`].
#[derive(Debug)]
pub struct MockMark {
    world: Arc<World>,
    stamp_ns: Arc<AtomicU64>,
    bad: Option<BadStamp>,
}

impl MockQueue {
    pub(super) fn new(world: Arc<World>, device: usize) -> Self {
        Self {
            world,
            line: Arc::default(),
            device,
        }
    }

    /// Enqueues work that takes `time`, and returns at once. `Duration::MAX` hangs the queue.
    pub fn launch(&self, time: Duration) {
        self.enqueue(Op::Work(nanos(time), None));
    }

    /// As [`launch`](Self::launch), with the name that kernel times give it in place of `kernel`.
    pub fn launch_named(&self, name: &str, time: Duration) {
        self.enqueue(Op::Work(nanos(time), Some(name.into())));
    }

    /// Moves the clock on until the queue is empty. Behind a benchmark's gate it really blocks.
    ///
    /// # Panics
    ///
    /// During a capture.
    pub fn synchronize(&self) {
        let stamp = Arc::new(AtomicU64::new(UNSTAMPED));
        assert!(
            self.line().captured.is_none(),
            "a queue that is capturing cannot be synchronized"
        );
        self.enqueue(Op::Fence(stamp.clone()));
        self.world.wait_for(&stamp);
    }

    /// Spoils the next mark placed on this queue.
    pub fn spoil_next_mark(&self, how: BadStamp) {
        self.line().next_stamp = Some(how);
    }

    /// Records what `enqueue` puts on this queue into a graph, without running it.
    pub fn capture(&self, enqueue: impl FnOnce()) -> MockGraph {
        let began = self.launch_now().moment;
        lock(&self.world.tracing).begin_capture(began);
        self.line().captured = Some(Vec::new());
        enqueue();
        let mut line = self.line();
        lock(&self.world.tracing).end_capture(&Capture {
            id: began.order,
            during: began..self.launch_now().moment,
            nodes: std::mem::take(&mut line.nodes),
        });
        MockGraph {
            ops: line.captured.take().unwrap_or_default(),
            capture: began.order,
        }
    }

    /// Enqueues one run of `graph`, and returns at once.
    pub fn replay(&self, graph: &MockGraph) {
        let added_ns = self.world.state().graph_launch_ns;
        let launch = Launch {
            added_ns: added_ns as u32,
            ..self.launch_now()
        };
        self.world.sleep(Duration::from_nanos(added_ns));
        let mut nodes = 0..;
        for op in &graph.ops {
            let node = matches!(op, Op::Work(..)).then(|| nodes.next()).flatten();
            self.enqueue_as(op.clone(), launch, node.map(|node| (graph.capture, node)));
        }
    }

    pub(super) fn line(&self) -> MutexGuard<'_, Line> {
        lock(&self.line)
    }

    pub(super) fn enqueue(&self, op: Op) {
        self.enqueue_as(op, self.launch_now(), None);
    }

    fn enqueue_as(&self, op: Op, launch: Launch, node: Option<(u64, u32)>) {
        let mut line = self.line();
        let stamps = match &op {
            Op::Work(..) if line.captured.is_some() => {
                line.nodes.push(launch);
                None
            }
            Op::Work(_, name) => {
                let device = || self.info().device().clone();
                lock(&self.world.tracing).launch(launch, (name.as_ref(), node), device)
            }
            _ => None,
        };
        let [before, after] =
            stamps.map_or([None, None], |stamps| stamps.map(|it| Some(Op::Fence(it))));
        for op in [before, Some(op), after].into_iter().flatten() {
            self.world.enqueue(&mut line, op);
        }
    }

    fn launch_now(&self) -> Launch {
        Launch {
            moment: Moment::at(self.world.now_ns() as i64),
            thread: thread_number(),
            queue: self.number(),
            added_ns: 0,
        }
    }

    fn number(&self) -> u64 {
        Arc::as_ptr(&self.line).addr() as u64
    }

    pub(super) fn call(&self, name: &'static str) -> Result<()> {
        self.world.call(name).map(drop)
    }
}

impl MockGraph {
    /// How many commands were captured, marks and stamps included.
    pub fn nodes(&self) -> usize {
        self.ops.len()
    }
}

impl AsQueue<Self> for MockQueue {
    fn as_queue(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl QueueBackend for MockQueue {
    type Mark = MockMark;

    fn info(&self) -> QueueInfo {
        let device = DeviceInfo::new(
            format!("mock:{}", self.device),
            "Mock",
            DeviceKind::Accelerator,
        )
        .with_cache_bytes(Some(1 << 20));
        QueueInfo::new(device)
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
