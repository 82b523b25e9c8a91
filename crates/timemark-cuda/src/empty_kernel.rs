use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{EmptyKernel, ErrorKind, Result};
use timemark_cuda_sys::CUgraphExec;

use crate::error::{Outcome, error};
use crate::mark::CudaMark;
use crate::module::Kernel;
use crate::stream::Stream;

/// The marks around the graph cost about 2.5 us, which this many launches share.
const LAUNCHES_IN_GRAPH: u32 = 250;
const SAMPLES: usize = 5;
/// The kernel's argument. Passing arguments adds to a span, and is no part of a kernel's own time.
/// This size lies between those of a plain kernel and a library's.
const BALLAST: [u64; 128] = [0; 128];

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
        // SAFETY: that is its argument, and `drop` keeps it until the launch has run.
        unsafe { self.kernel.launch(&self.stream, [BALLAST]) }
    }

    /// Launches in a graph follow each other with almost no gap. The graph runs on a stream of
    /// its own, so that it waits for none of the user's work.
    fn own_time(&mut self) -> Result<Duration> {
        let context = &self.stream.context;
        let stream = Stream::create(context)?;
        let graph = Graph::build(&self.kernel, &stream)?;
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
    /// Node by node, and not by a capture: any thread's wait for the context would fail during one.
    fn build(kernel: &'a Kernel, stream: &'a Stream) -> Result<Self> {
        stream.context.beside_capture(|driver| {
            let (mut graph, mut exec) = (ptr::null_mut(), ptr::null_mut());
            // SAFETY: the pointer is to a local.
            unsafe { driver.cuGraphCreate(&mut graph, 0) }.checked()?;
            let mut argument = BALLAST;
            let mut pointer = argument.as_mut_ptr().cast();
            let (launch, mut last) = (kernel.node(&mut pointer), ptr::null_mut());
            let added = (0..LAUNCHES_IN_GRAPH).try_for_each(|index| {
                let (before, count) = (last, usize::from(index > 0));
                let before = if count > 0 { &before } else { ptr::null() };
                // SAFETY: the pointers are to locals, which the driver copies, and `drop` keeps
                // the kernel until the graph has run.
                unsafe { driver.cuGraphAddKernelNode(&mut last, graph, before, count, &launch) }
                    .checked()
            });
            let built = added.and_then(|()| {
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
