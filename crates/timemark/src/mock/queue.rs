use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use timemark_core::{
    Capture, DeviceInfo, DeviceKind, HostClock, Launch, Moment, Result, thread_number,
};

use super::world::{BadStamp, Line, Op, UNSTAMPED, World, nanos};
use crate::lock::lock;

/// A simulated stream, for [`Queue::wrap`](crate::Queue::wrap). A clone is the same queue.
#[derive(Clone, Debug)]
pub struct MockQueue {
    pub(super) world: Arc<World>,
    pub(super) line: Arc<Mutex<Line>>,
    pub(super) device: usize,
}

/// The commands of one capture, for [`MockQueue::replay`].
#[derive(Clone, Debug)]
pub struct MockGraph {
    ops: Vec<Op>,
    capture: u64,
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
            cost_ns: 0,
            ..self.launch_now()
        };
        // Its first node starts halfway through the call.
        let half = Duration::from_nanos(added_ns / 2);
        self.world.sleep(half);
        let mut nodes = 0..;
        for op in &graph.ops {
            let node = matches!(op, Op::Work(..)).then(|| nodes.next()).flatten();
            self.enqueue_as(op.clone(), launch, node.map(|node| (graph.capture, node)));
        }
        self.world.sleep(Duration::from_nanos(added_ns) - half);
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
                let device = || self.device();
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
            cost_ns: self.world.state().launch_ns as u32,
        }
    }

    pub(super) fn device(&self) -> DeviceInfo {
        DeviceInfo::new(
            format!("mock:{}", self.device),
            "Mock",
            DeviceKind::Accelerator,
        )
        .with_cache_bytes(Some(1 << 20))
    }

    pub(super) fn number(&self) -> u64 {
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
