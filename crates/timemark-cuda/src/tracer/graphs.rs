//! Captures, and the graphs and executables that are made from them.
//!
//! The low half of a node's id is its index in its graph, and instantiation keeps it. So a record
//! of a replay finds its node if the executable is known to be of just one capture's nodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use timemark_core::{Capture, Launch, Moment, thread_number};
use timemark_cuda_sys::CU_STREAM_PER_THREAD;

/// The address that is a context, a stream, a graph or an executable. The driver reuses them.
pub(super) type Handle = usize;

/// A stream, as a call names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct StreamName {
    handle: Handle,
    /// 0 unless it is the per-thread stream.
    thread: u64,
}

impl StreamName {
    pub(super) fn new(handle: Handle, null_is_per_thread: bool) -> Self {
        let per_thread = CU_STREAM_PER_THREAD.addr();
        match handle == per_thread || handle == 0 && null_is_per_thread {
            true => Self {
                handle: per_thread,
                thread: thread_number(),
            },
            false => Self { handle, thread: 0 },
        }
    }
}

/// A capture in progress.
struct Open {
    context: Handle,
    stream: StreamName,
    queue: u64,
    began: Moment,
    /// A forced flush has gone past it.
    is_passed: bool,
}

/// The nodes that a graph got while any stream was capturing.
#[derive(Default)]
struct Nodes {
    launches: Vec<Launch>,
    is_uncertain: bool,
}

/// A graph or an executable whose nodes are those of a capture.
struct Made {
    context: Handle,
    capture: Arc<Capture>,
}

/// What the sinks must learn.
pub(super) enum News {
    Captured(Arc<Capture>),
    Dropped(u64),
}

#[derive(Default)]
pub(super) struct Graphs {
    open: Vec<Open>,
    growing: FxHashMap<Handle, Nodes>,
    graphs: FxHashMap<Handle, Made>,
    executables: FxHashMap<Handle, Made>,
    /// How many of those each capture has.
    users: FxHashMap<u64, usize>,
    pub(super) news: Vec<News>,
}

impl Graphs {
    pub(super) fn begin(&mut self, context: Handle, stream: StreamName, queue: u64) {
        self.open.push(Open {
            context,
            stream,
            queue,
            began: Moment::now(),
            is_passed: false,
        });
    }

    /// Takes back the latest [`begin`](Self::begin), which the driver refused.
    pub(super) fn cancel(&mut self, stream: StreamName) {
        if let Some(index) = self.open.iter().rposition(|open| open.stream == stream) {
            self.open.remove(index);
        }
    }

    /// `index` is `None` if it is not known.
    pub(super) fn add_node(&mut self, graph: Handle, index: Option<u32>) {
        self.forget_graph(graph);
        if self.open.is_empty() {
            return;
        }
        let nodes = self.growing.entry(graph).or_default();
        nodes.is_uncertain |= index != u32::try_from(nodes.launches.len()).ok();
        nodes.launches.push(Launch {
            moment: Moment::now(),
            thread: thread_number(),
            ..Launch::default()
        });
    }

    /// For a graph whose records will not be of the nodes that it was seen to get.
    pub(super) fn doubt(&mut self, graph: Handle) {
        self.forget_graph(graph);
        if !self.open.is_empty() {
            self.growing.entry(graph).or_default().is_uncertain = true;
        }
    }

    /// Ends the capture on `stream`, which made `graph` unless it was spoiled.
    pub(super) fn end(&mut self, stream: StreamName, graph: Option<Handle>) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let Some(index) = self.open.iter().position(|open| open.stream == stream) else {
            return;
        };
        let open = self.open.remove(index);
        let mut nodes = (graph.and_then(|graph| self.growing.remove(&graph))).unwrap_or_default();
        if self.open.is_empty() {
            self.growing.clear();
        }
        (nodes.launches.iter_mut()).for_each(|launch| launch.queue = open.queue);
        // Nodes from before it began are another capture's, into the same graph.
        let is_whole = (nodes.launches.first()).is_some_and(|first| first.moment > open.began);
        let capture = Arc::new(Capture {
            id: NEXT_ID.fetch_add(1, Relaxed),
            during: open.began..Moment::now(),
            nodes: nodes.launches,
        });
        self.news.push(News::Captured(Arc::clone(&capture)));
        match graph.filter(|_| is_whole && !nodes.is_uncertain) {
            Some(graph) => {
                self.forget_graph(graph);
                self.users.insert(capture.id, 1);
                let context = open.context;
                self.graphs.insert(graph, Made { context, capture });
            }
            None => self.news.push(News::Dropped(capture.id)),
        }
    }

    /// Gives up the captures in progress, whose ends will not be heard.
    pub(super) fn end_all(&mut self) {
        while let Some(open) = self.open.first() {
            self.end(open.stream, None);
        }
    }

    pub(super) fn is_capturing(&self) -> bool {
        !self.open.is_empty()
    }

    pub(super) fn instantiate(&mut self, executable: Handle, graph: Handle) {
        self.forget_executable(executable);
        if let Some(Made { context, capture }) = self.graphs.get(&graph) {
            *self.users.entry(capture.id).or_default() += 1;
            let (context, capture) = (*context, Arc::clone(capture));
            (self.executables).insert(executable, Made { context, capture });
        }
    }

    /// The id of the capture that `executable` replays.
    pub(super) fn replayed_by(&self, executable: Handle) -> Option<u64> {
        Some(self.executables.get(&executable)?.capture.id)
    }

    /// For a graph that is destroyed, or is new and may have an old one's address.
    pub(super) fn reset_graph(&mut self, graph: Handle) {
        self.growing.remove(&graph);
        self.forget_graph(graph);
    }

    fn forget_graph(&mut self, graph: Handle) {
        let made = self.graphs.remove(&graph);
        self.release(made);
    }

    pub(super) fn forget_executable(&mut self, executable: Handle) {
        let made = self.executables.remove(&executable);
        self.release(made);
    }

    pub(super) fn forget_context(&mut self, context: Handle) {
        while let Some(open) = self.open.iter().find(|open| open.context == context) {
            self.end(open.stream, None);
        }
        let is_lost = |_: &Handle, made: &mut Made| made.context == context;
        let lost = (self.graphs.extract_if(is_lost)).chain(self.executables.extract_if(is_lost));
        let lost = Vec::from_iter(lost.map(|(_, made)| made));
        self.release(lost);
    }

    fn release(&mut self, all: impl IntoIterator<Item = Made>) {
        for Made { capture, .. } in all {
            let users = self.users.entry(capture.id).or_insert(1);
            *users -= 1;
            if *users == 0 {
                self.users.remove(&capture.id);
                self.news.push(News::Dropped(capture.id));
            }
        }
    }

    /// Each capture that can still be replayed, oldest first.
    pub(super) fn captures(&self) -> Vec<Arc<Capture>> {
        let all = self.graphs.values().chain(self.executables.values());
        let mut captures = Vec::from_iter(all.map(|made| Arc::clone(&made.capture)));
        captures.sort_unstable_by_key(|capture| capture.id);
        captures.dedup_by_key(|capture| capture.id);
        captures
    }

    /// When the oldest capture that the sinks wait for began.
    pub(super) fn capturing_since(&self) -> Option<Moment> {
        let awaited = self.open.iter().filter(|open| !open.is_passed);
        awaited.map(|open| open.began).min()
    }

    pub(super) fn pass_open_captures(&mut self) {
        self.open.iter_mut().for_each(|open| open.is_passed = true);
    }
}
