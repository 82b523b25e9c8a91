use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{EmptyKernel, ErrorKind, Result};
use timemark_cuda_sys::{CU_STREAM_CAPTURE_MODE_RELAXED, CUgraphExec};

use crate::error::{Outcome, error};
use crate::mark::CudaMark;
use crate::module::Kernel;
use crate::stream::Stream;

const LAUNCHES_IN_GRAPH: u32 = 50;
const SAMPLES: usize = 9;

#[derive(Debug)]
pub(crate) struct CudaEmptyKernel {
    kernel: Kernel,
    stream: Arc<Stream>,
}

impl CudaEmptyKernel {
    pub(crate) fn new(stream: &Arc<Stream>) -> Result<Self> {
        Ok(Self {
            kernel: Kernel::load(&stream.context, c"timemark_empty")?,
            stream: Arc::clone(stream),
        })
    }
}

impl EmptyKernel for CudaEmptyKernel {
    fn launch(&mut self) -> Result<()> {
        self.stream.refuse_capture()?;
        // SAFETY: it takes no arguments, and `drop` keeps it until the launch has run.
        unsafe { self.kernel.launch(&self.stream, []) }
    }

    /// Launches in a graph follow each other with almost no gap. The graph runs on a stream of
    /// its own, since the user's may be a default one, which cannot capture.
    fn own_time(&mut self) -> Result<Duration> {
        let context = &self.stream.context;
        let stream = Stream::create(context)?;
        let graph = Graph::capture(&self.kernel, &stream)?;
        let (start, end) = (CudaMark::create(context)?, CudaMark::create(context)?);
        let mut samples = [Duration::ZERO; SAMPLES];
        for sample in &mut samples {
            // Keeps the device busy while the host enqueues the rest.
            graph.launch()?;
            start.record(&stream)?;
            graph.launch()?;
            end.record(&stream)?;
            end.wait()?;
            *sample = end.since(&start)?.ok_or_else(|| {
                let message = "an event is pending after its wait; run `timemark check cuda`";
                error(ErrorKind::InvalidTime, message)
            })?;
        }
        samples.sort_unstable();
        Ok(samples[SAMPLES / 2] / LAUNCHES_IN_GRAPH)
    }
}

impl Drop for CudaEmptyKernel {
    fn drop(&mut self) {
        if self.stream.drain().is_err() {
            self.kernel.abandon();
        }
    }
}

/// A chain of launches of the empty kernel.
struct Graph<'a> {
    exec: CUgraphExec,
    kernel: &'a Kernel,
    stream: &'a Stream,
}

impl<'a> Graph<'a> {
    fn capture(kernel: &'a Kernel, stream: &'a Stream) -> Result<Self> {
        stream.context.beside_capture(|driver| {
            // SAFETY: the stream is alive. A relaxed capture forbids nothing to other threads.
            unsafe { driver.cuStreamBeginCapture_v2(stream.raw, CU_STREAM_CAPTURE_MODE_RELAXED) }
                .checked()?;
            // SAFETY: it takes no arguments, and `drop` keeps it until the graph has run.
            let launched =
                (0..LAUNCHES_IN_GRAPH).try_for_each(|_| unsafe { kernel.launch(stream, []) });
            let (mut graph, mut exec) = (ptr::null_mut(), ptr::null_mut());
            // SAFETY: the stream is capturing, and the pointer is to a local.
            unsafe { driver.cuStreamEndCapture(stream.raw, &mut graph) }.checked()?;
            let built = launched.and_then(|()| {
                // SAFETY: the graph is alive, and the pointer is to a local.
                unsafe { driver.cuGraphInstantiateWithFlags(&mut exec, graph, 0) }.checked()
            });
            // SAFETY: the graph is ours, and its executable form does not need it.
            let _ = unsafe { driver.cuGraphDestroy(graph) };
            built.map(|()| Self {
                exec,
                kernel,
                stream,
            })
        })
    }

    fn launch(&self) -> Result<()> {
        self.stream.context.beside_capture(|driver| {
            // SAFETY: the graph and the stream are alive.
            unsafe { driver.cuGraphLaunch(self.exec, self.stream.raw) }.checked()
        })
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        if self.stream.drain().is_err() {
            self.kernel.abandon();
        }
        let _ = self.stream.context.beside_capture(|driver| {
            // SAFETY: the graph is ours. The driver keeps a running one until it ends.
            unsafe { driver.cuGraphExecDestroy(self.exec) }.checked()
        });
    }
}
