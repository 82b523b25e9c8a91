use std::ffi::{c_int, c_void};
use std::ptr;

use timemark::Queue;
use timemark_cuda_sys::{CU_STREAM_CAPTURE_MODE_GLOBAL, CUgraph, CUgraphExec};

use super::{Called, Gpu, driver, other_call, stream_of};

/// A graph that the program captured, ready to launch.
#[derive(Debug)]
pub struct Graph<'a> {
    pub(super) gpu: &'a Gpu,
    /// Null once it is destroyed.
    pub(super) graph: CUgraph,
    pub(super) exec: CUgraphExec,
}

// SAFETY: any thread may launch a graph, and the tests do so one at a time.
unsafe impl Sync for Graph<'_> {}

impl Gpu {
    /// Captures what `work` enqueues on `queue`, in the global mode, which is the easiest to spoil.
    pub fn capture(&self, queue: &Queue, work: impl FnOnce() -> Called) -> Called<Graph<'_>> {
        let (stream, mode) = (stream_of(queue), CU_STREAM_CAPTURE_MODE_GLOBAL);
        // SAFETY: the stream is alive.
        self.bound(|| unsafe { driver().cuStreamBeginCapture_v2(stream, mode) })?;
        let worked = work();
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is capturing, and the pointer is to a local.
        self.bound(|| unsafe { driver().cuStreamEndCapture(stream, &mut graph) })?;
        let graph = self.instantiate(graph)?;
        worked.map(|()| graph)
    }

    /// Takes `graph`, which is alive.
    pub(super) fn instantiate(&self, graph: CUgraph) -> Called<Graph<'_>> {
        let mut exec = ptr::null_mut();
        // SAFETY: the graph is alive, and the pointer is to a local.
        self.bound(|| unsafe { driver().cuGraphInstantiateWithFlags(&mut exec, graph, 0) })?;
        Ok(Graph {
            gpu: self,
            graph,
            exec,
        })
    }
}

impl Gpu {
    /// Makes later work on `queue` wait for the work so far on `leader`. In a capture, that forks
    /// or joins a branch. The stand-in cannot do it.
    pub fn follow(&self, queue: &Queue, leader: &Queue) -> Called {
        type Wait = unsafe extern "C" fn(*mut c_void, *mut c_void, u32) -> c_int;
        // SAFETY: that is the call's type.
        let wait = unsafe { other_call::<Wait>("cuStreamWaitEvent") };
        self.bound(|| {
            let mut event = ptr::null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { driver().cuEventCreate(&mut event, 0) }?;
            // SAFETY: the event and the stream are alive.
            unsafe { driver().cuEventRecord(event, stream_of(leader)) }?;
            // SAFETY: as above.
            assert_eq!(unsafe { wait(stream_of(queue), event, 0) }, 0, "no wait");
            // SAFETY: the event is ours, and the driver keeps a pending one.
            unsafe { driver().cuEventDestroy_v2(event) }
        })
    }
}

impl Graph<'_> {
    /// How many nodes it has.
    pub fn nodes(&self) -> usize {
        type GetNodes = unsafe extern "C" fn(CUgraph, *mut c_void, *mut usize) -> c_int;
        // SAFETY: that is the call's type.
        let get_nodes = unsafe { other_call::<GetNodes>("cuGraphGetNodes") };
        let mut nodes = 0;
        // SAFETY: the graph is alive, and with no list the call only counts.
        let status = unsafe { get_nodes(self.graph, ptr::null_mut(), &mut nodes) };
        assert_eq!(status, 0, "cannot count the nodes");
        nodes
    }

    /// Enqueues `replays` launches, back to back.
    pub fn launch(&self, queue: &Queue, replays: u64) -> Called {
        // SAFETY: the graph and the stream are alive.
        let launch = |_| unsafe { driver().cuGraphLaunch(self.exec, stream_of(queue)) };
        self.gpu.bound(|| (0..replays).try_for_each(launch))
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // SAFETY: it is ours. The driver keeps a running one until it ends.
        let _ = (self.gpu).bound(|| unsafe { driver().cuGraphExecDestroy(self.exec) });
        self.destroy_source();
    }
}
