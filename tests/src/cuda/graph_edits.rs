//! What a program may do to a graph besides launching it. Each panics if the driver refuses.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use timemark::Queue;

use super::{Graph, driver, other_call, stream_of};

type Handle = *mut c_void;
const NULL: Handle = ptr::null_mut();

/// Makes a driver call, for which the caller vouches.
macro_rules! call {
    ($gpu:expr, $name:literal($($argument:expr => $type:ty),*)) => {{
        // SAFETY: that is the call's type, and the handles are alive.
        let call = || Ok(unsafe { other_call::<unsafe extern "C" fn($($type),*) -> c_int>($name)($($argument),*) });
        assert_eq!($gpu.bound(call), Ok(0), "{} failed", $name);
    }};
}
pub(super) use call;

impl Graph<'_> {
    /// Destroys the captured graph and keeps its executable, as PyTorch does.
    pub fn destroy_source(&mut self) {
        let graph = mem::replace(&mut self.graph, NULL);
        if !graph.is_null() {
            // SAFETY: it is ours.
            let _ = self.gpu.bound(|| unsafe { driver().cuGraphDestroy(graph) });
        }
    }

    /// An executable of a clone.
    pub fn cloned(&self) -> Self {
        let mut clone = NULL;
        call!(self.gpu, "cuGraphClone"(&mut clone => *mut Handle, self.graph => Handle));
        self.gpu.instantiate(clone).expect("no executable")
    }

    /// Another executable, of the graph less its first node. It takes the graph.
    pub fn without_first_node(&mut self) -> Self {
        let (graph, mut node) = (mem::replace(&mut self.graph, NULL), NULL);
        call!(self.gpu, "cuGraphGetNodes"(graph => Handle, &mut node => *mut Handle, &mut 1 => *mut usize));
        call!(self.gpu, "cuGraphDestroyNode"(node => Handle));
        self.gpu.instantiate(graph).expect("no executable")
    }

    /// Gives the executable the work of `other`, which has the same shape.
    pub fn update(&self, other: &Self) {
        let (mut culprit, mut result) = (NULL, 0);
        call!(self.gpu, "cuGraphExecUpdate"(
            self.exec => Handle, other.graph => Handle, &mut culprit => *mut Handle, &mut result => *mut c_int
        ));
    }

    /// Adds it as a child to the graph that `queue` is capturing, on a branch of its own.
    pub fn nest_in(&self, queue: &Queue) {
        let (mut status, mut parent, mut node) = (0, NULL, NULL);
        call!(self.gpu, "cuStreamGetCaptureInfo_v2"(
            stream_of(queue) => Handle, &mut status => *mut c_int, NULL => Handle,
            &mut parent => *mut Handle, NULL => Handle, NULL => Handle
        ));
        call!(self.gpu, "cuGraphAddChildGraphNode"(
            &mut node => *mut Handle, parent => Handle, NULL => Handle, 0 => usize, self.graph => Handle
        ));
    }
}
