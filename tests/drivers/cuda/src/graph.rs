//! Graphs, whose nodes run in the order that they were added.

use std::ffi::{c_int, c_uint};
use std::ptr;
use std::sync::{Arc, Mutex};

use timemark_sim::{Handles, Queue, lock};

use crate::context::{self, Context};
use crate::cupti::{Change, graph_changed, heard, replaying};
use crate::kernel;
use crate::status::{Fault, Handle, Result, exports, give};
use crate::stream::{Node, Stream};

/// Types of node. All work passes for a kernel.
const KERNEL: usize = 0;
const CHILD_GRAPH: usize = 4;

#[derive(Clone)]
struct Graph {
    context: Arc<Context>,
    nodes: Vec<Node>,
}

/// The leading fields of a kernel node's description.
#[repr(C)]
struct KernelNode {
    function: Handle,
    shape: [c_uint; 7],
    arguments: *const *const u64,
}

static GRAPHS: Handles<Mutex<Graph>> = Handles::new("graph");
static EXECUTABLES: Handles<Mutex<Graph>> = Handles::new("executable");

impl Graph {
    fn copy_of(all: &Handles<Mutex<Self>>, handle: Handle) -> Result<Self> {
        Ok(lock(&*all.get(handle).ok_or(Fault::INVALID_VALUE)?).clone())
    }

    fn run(&self, handle: usize, steps: &Queue) {
        for (index, node) in self.nodes.iter().enumerate() {
            replaying(node_id(handle, index) as u64, || node(steps));
        }
    }
}

/// It is the node's handle too. As in the real driver, the low half is its index.
fn node_id(graph: usize, index: usize) -> usize {
    graph << 32 | index
}

pub(crate) fn create(context: &Arc<Context>) -> Handle {
    let (context, nodes) = (Arc::clone(context), Vec::new());
    let graph = GRAPHS.insert(Mutex::new(Graph { context, nodes }));
    graph_changed(Change::GraphCreated, graph, ptr::null_mut(), 0);
    graph
}

pub(crate) fn destroy(graph: Handle) -> Result {
    graph_changed(Change::GraphDestroyed, graph, ptr::null_mut(), 0);
    GRAPHS.remove(graph).map(drop).ok_or(Fault::INVALID_VALUE)
}

pub(crate) fn add_work(graph: Handle, node: Node) -> Result {
    add(graph, node, KERNEL).map(drop)
}

fn add(handle: Handle, node: Node, kind: usize) -> Result<Handle> {
    let graph = GRAPHS.get(handle).ok_or(Fault::INVALID_VALUE)?;
    let nodes = &mut lock(&graph).nodes;
    let new = ptr::without_provenance_mut(node_id(handle.addr(), nodes.len()));
    nodes.push(node);
    // As in CUPTI 13, only the first has the type.
    graph_changed(Change::NodeBegun, handle, ptr::null_mut(), kind);
    graph_changed(Change::NodeCreated, handle, new, 0);
    Ok(new)
}

exports! {
    fn cuGraphCreate(out: Option<&mut Handle>, _flags: c_uint) {
        give(out, create(&context::current()?))
    }

    fn cuGraphClone(out: Option<&mut Handle>, original: Handle) {
        let original = Graph::copy_of(&GRAPHS, original)?;
        let clone = create(&original.context);
        original.nodes.into_iter().try_for_each(|node| add_work(clone, node))?;
        give(out, clone)
    }

    fn cuGraphAddKernelNode(
        out: Option<&mut Handle>,
        graph: Handle,
        before: Option<&Handle>,
        count: usize,
        node: Option<&KernelNode>,
    ) {
        let nodes = lock(&*GRAPHS.get(graph).ok_or(Fault::INVALID_VALUE)?).nodes.len();
        let last = nodes.checked_sub(1).map(|index| node_id(graph.addr(), index));
        if count != nodes.min(1) || before.map(|node| node.addr()).filter(|_| count > 0) != last {
            return Err(Fault::INVALID_VALUE.blame("the stand-in only builds chains"));
        }
        let (node, stream) = (node.ok_or(Fault::INVALID_VALUE)?, Stream::get(ptr::null_mut())?);
        // SAFETY: the caller passes the kernel's arguments.
        let work = unsafe { kernel::launch(node.function, node.arguments, &stream) }?;
        give(out, add(graph, work.into(), KERNEL)?)
    }

    fn cuGraphAddChildGraphNode(
        out: Option<&mut Handle>,
        graph: Handle,
        _before: Handle,
        _count: usize,
        child: Handle,
    ) {
        let (copy, child) = (Graph::copy_of(&GRAPHS, child)?, child.addr());
        give(out, add(graph, Arc::new(move |steps| copy.run(child, steps)), CHILD_GRAPH)?)
    }

    fn cuGraphDestroyNode(node: Handle) {
        let (handle, index) = (ptr::without_provenance_mut(node.addr() >> 32), node.addr() as u32);
        graph_changed(Change::NodeDestroyed, handle, node, KERNEL);
        let graph = GRAPHS.get(handle).ok_or(Fault::INVALID_VALUE)?;
        lock(&graph).nodes.remove(index as usize);
        Ok(())
    }

    fn cuGraphGetNodes(graph: Handle, nodes: *mut usize, count: &mut usize) {
        let all = lock(&*GRAPHS.get(graph).ok_or(Fault::INVALID_VALUE)?).nodes.len();
        if nodes.is_null() {
            return give(Some(count), all);
        }
        *count = all.min(*count);
        // SAFETY: the caller has room for so many.
        (0..*count).for_each(|index| unsafe { *nodes.add(index) = node_id(graph.addr(), index) });
        Ok(())
    }

    fn cuGraphDestroy(graph: Handle) {
        destroy(graph)
    }

    fn cuGraphInstantiateWithFlags(out: *mut Handle, graph: Handle, _flags: u64) {
        heard(c"cuGraphInstantiateWithFlags", &[out.cast(), graph], || {
            let executable = EXECUTABLES.insert(Mutex::new(Graph::copy_of(&GRAPHS, graph)?));
            // SAFETY: the caller passes a place for it.
            give(unsafe { out.as_mut() }, executable)
        })
    }

    fn cuGraphExecUpdate(executable: Handle, graph: Handle, _culprit: Handle, result: Option<&mut c_int>) {
        heard(c"cuGraphExecUpdate", &[executable, graph], || {
            let executable = EXECUTABLES.get(executable).ok_or(Fault::INVALID_VALUE)?;
            *lock(&executable) = Graph::copy_of(&GRAPHS, graph)?;
            give(result, 0)
        })
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        heard(c"cuGraphLaunch", &[executable, stream], || {
            let (graph, handle) = (Graph::copy_of(&EXECUTABLES, executable)?, executable.addr());
            let stream = Stream::get(stream)?;
            graph.context.require_same(&stream.context)?;
            stream.submit(move |steps| steps.batch(|| graph.run(handle, steps)))
        })
    }

    fn cuGraphExecDestroy(executable: Handle) {
        heard(c"cuGraphExecDestroy", &[executable], || {
            let executable = EXECUTABLES.remove(executable).ok_or(Fault::INVALID_VALUE)?;
            lock(&executable).context.require_alive()
        })
    }
}
