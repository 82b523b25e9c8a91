use std::ffi::c_uint;
use std::ptr;
use std::sync::{Arc, Mutex};

use timemark_sim::{Handles, lock};

use crate::context::{self, Context};
use crate::kernel;
use crate::status::{Fault, Handle, exports, give};
use crate::stream::{Node, Stream};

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
static EXECUTABLES: Handles<Graph> = Handles::new("executable");

pub(crate) fn create(context: &Arc<Context>, nodes: Vec<Node>) -> Handle {
    let context = Arc::clone(context);
    GRAPHS.insert(Mutex::new(Graph { context, nodes }))
}

exports! {
    fn cuGraphCreate(out: Option<&mut Handle>, _flags: c_uint) {
        give(out, create(&context::current()?, Vec::new()))
    }

    fn cuGraphAddKernelNode(
        out: Option<&mut Handle>,
        graph: Handle,
        before: Option<&Handle>,
        count: usize,
        node: Option<&KernelNode>,
    ) {
        let graph = GRAPHS.get(graph).ok_or(Fault::INVALID_VALUE)?;
        // A node's handle is its place, counted from 1.
        let nodes = &mut lock(&graph).nodes;
        if count != nodes.len().min(1) || before.map_or(0, |last| last.addr()) != nodes.len() {
            return Err(Fault::INVALID_VALUE.blame("the stand-in only builds chains"));
        }
        let (node, stream) = (node.ok_or(Fault::INVALID_VALUE)?, Stream::get(ptr::null_mut())?);
        // SAFETY: the caller passes the kernel's arguments.
        nodes.push(unsafe { kernel::launch(node.function, node.arguments, &stream) }?.into());
        give(out, ptr::without_provenance_mut(nodes.len()))
    }

    fn cuGraphGetNodes(graph: Handle, nodes: Handle, count: Option<&mut usize>) {
        if !nodes.is_null() {
            return Err(Fault::INVALID_VALUE.blame("the stand-in only counts nodes"));
        }
        let graph = GRAPHS.get(graph).ok_or(Fault::INVALID_VALUE)?;
        give(count, lock(&graph).nodes.len())
    }

    fn cuGraphDestroy(graph: Handle) {
        GRAPHS.remove(graph).map(drop).ok_or(Fault::INVALID_VALUE)
    }

    fn cuGraphInstantiateWithFlags(out: Option<&mut Handle>, graph: Handle, _flags: u64) {
        let graph = GRAPHS.get(graph).ok_or(Fault::INVALID_VALUE)?;
        give(out, EXECUTABLES.insert(lock(&graph).clone()))
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        crate::cupti::enter(514, [executable, stream]);
        let graph = EXECUTABLES.get(executable).ok_or(Fault::INVALID_VALUE)?;
        let stream = Stream::get(stream)?;
        graph.context.require_same(&stream.context)?;
        crate::cupti::replaying(executable, || {
            stream.submit(move |steps| steps.batch(|| graph.nodes.iter().for_each(|node| node(steps))))
        })
    }

    fn cuGraphExecDestroy(executable: Handle) {
        EXECUTABLES.remove(executable).ok_or(Fault::INVALID_VALUE)?.context.require_alive()
    }
}
