use std::sync::Arc;

use timemark_sim::Handles;

use crate::context::Context;
use crate::status::{Fault, Handle, exports, give};
use crate::stream::{Node, Stream};

#[derive(Clone)]
struct Graph {
    context: Arc<Context>,
    nodes: Vec<Node>,
}

static GRAPHS: Handles<Graph> = Handles::new("graph");
static EXECUTABLES: Handles<Graph> = Handles::new("executable");

pub(crate) fn create(context: &Arc<Context>, nodes: Vec<Node>) -> Handle {
    let context = Arc::clone(context);
    GRAPHS.insert(Graph { context, nodes })
}

exports! {
    fn cuGraphGetNodes(graph: Handle, nodes: Handle, count: Option<&mut usize>) {
        if !nodes.is_null() {
            return Err(Fault::INVALID_VALUE.blame("the stand-in only counts nodes"));
        }
        give(count, GRAPHS.get(graph).ok_or(Fault::INVALID_VALUE)?.nodes.len())
    }

    fn cuGraphDestroy(graph: Handle) {
        GRAPHS.remove(graph).map(drop).ok_or(Fault::INVALID_VALUE)
    }

    fn cuGraphInstantiateWithFlags(out: Option<&mut Handle>, graph: Handle, _flags: u64) {
        let graph = GRAPHS.get(graph).ok_or(Fault::INVALID_VALUE)?;
        give(out, EXECUTABLES.insert(Graph::clone(&graph)))
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        crate::cupti::enter(514, [executable, stream]);
        let graph = EXECUTABLES.get(executable).ok_or(Fault::INVALID_VALUE)?;
        let stream = Stream::get(stream)?;
        graph.context.require_same(&stream.context)?;
        stream.submit(move |steps| steps.batch(|| graph.nodes.iter().for_each(|node| node(steps))))
    }

    fn cuGraphExecDestroy(executable: Handle) {
        EXECUTABLES.remove(executable).ok_or(Fault::INVALID_VALUE)?.context.require_alive()
    }
}
