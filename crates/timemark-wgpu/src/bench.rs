//! timemark's benchmark, with a pass for the work to record into.

use std::time::Duration;

use timemark::{BenchResult, CacheMode, Error, Queue, Race, Result};
use wgpu::{ComputePass, RenderPass, RenderPassDescriptor};

use crate::queue::WgpuQueue;

/// Measures the device time of one pass, as [`timemark::Bench`] does and by its code.
///
/// Each sample is a pass with its own two stamps. What those add is measured, and taken off.
///
/// ```no_run
/// # fn blur(device: wgpu::Device, queue: wgpu::Queue, blur: wgpu::ComputePipeline) -> timemark::Result<()> {
/// let bench = timemark_wgpu::Bench::new(&device, &queue)?;
/// let result = bench.run("blur", |pass| {
///     pass.set_pipeline(&blur);
///     pass.dispatch_workgroups(1024, 1, 1);
/// })?;
/// println!("{result}");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "an option returns a changed copy, and a Bench measures nothing until it is run"]
pub struct Bench {
    bench: timemark::Bench,
    queue: WgpuQueue,
}

macro_rules! options {
    ($($option:ident($($name:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("As [`timemark::Bench::", stringify!($option), "`].")]
        pub fn $option(&self, $($name: $type),*) -> Self {
            let (bench, queue) = (self.bench.$option($($name),*), self.queue.clone());
            Self { bench, queue }
        }
    )*};
}

impl Bench {
    /// A benchmark on `queue`. Its copies share one warm-up and one calibration.
    ///
    /// # Errors
    ///
    /// If the device was requested without [`features`](crate::features), or has no timestamps.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        let queue = WgpuQueue::new(device, queue)?;
        let bench = timemark::Bench::new(&Queue::from_backend(queue.clone()));
        Ok(Self { bench, queue })
    }

    options! {
        bytes(bytes: impl TryInto<u64>);
        flops(flops: impl TryInto<u64>);
        param(name: &str, value: impl ToString);
        cache(mode: CacheMode);
        budget(budget: Duration);
        samples(min: usize, max: usize);
        warm_up(time: Duration);
        sustained();
        show_progress();
    }

    /// Measures the compute pass that `work` records. Blocks, and calls `work` many times.
    ///
    /// # Errors
    ///
    /// If wgpu refuses the pass, and as [`timemark::Bench::run`].
    pub fn run(
        &self,
        name: &str,
        mut work: impl FnMut(&mut ComputePass<'_>),
    ) -> Result<BenchResult> {
        Ok(self.bench.run(name, || self.queue.compute(&mut work))?)
    }

    /// As [`run`](Self::run), for a render pass. Its loads and stores are part of the time.
    ///
    /// # Errors
    ///
    /// As `run`.
    pub fn run_render(
        &self,
        name: &str,
        descriptor: &RenderPassDescriptor<'_>,
        mut work: impl FnMut(&mut RenderPass<'_>),
    ) -> Result<BenchResult> {
        Ok((self.bench).run(name, || self.queue.render(descriptor, &mut work))?)
    }

    /// Finds the fastest of `variants`, each a compute pass. One that wgpu refuses is dropped.
    ///
    /// # Errors
    ///
    /// As [`timemark::Bench::race`].
    pub fn race<V>(
        &self,
        name: &str,
        variants: &[V],
        mut work: impl FnMut(&mut ComputePass<'_>, &V),
    ) -> Result<Race<Error>> {
        let launch = |variant: &V| self.queue.compute(|pass| work(pass, variant));
        self.bench.race(name, variants, launch)
    }

    /// The general benchmark with these options, and the queue on which its work must enqueue: for
    /// a setup, a total, or several passes in a sample.
    pub fn parts(&self) -> (&timemark::Bench, &WgpuQueue) {
        (&self.bench, &self.queue)
    }
}
