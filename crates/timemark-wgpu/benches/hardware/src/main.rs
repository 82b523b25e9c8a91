//! On a real GPU: the check, `Bench` against a long chain, and the host's cost beside wgpu-profiler.

use std::error::Error;
use std::time::{Duration, Instant};

use timemark::{CacheMode, Profiler, Queue};
use timemark_wgpu::{Bench, Timer, WgpuQueue};
use wgpu::{ComputePass, ComputePassDescriptor, ComputePassTimestampWrites, PollType};
use wgpu_profiler::{GpuProfiler, GpuProfilerSettings};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const SHADER: &str = "
override ROUNDS: u32;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var x = data[id.x];
    for (var round = 0u; round < ROUNDS; round++) { x = sin(x) + 0.5; }
    data[id.x] = x;
}";
const GROUPS: u32 = 64;
const PASSES: usize = 200;
const FRAMES: usize = 20;
const TURNS: usize = 21;

struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

struct Kernel(wgpu::ComputePipeline, wgpu::BindGroup);

fn main() -> Result {
    let name = std::env::var("TIMEMARK_DEVICE").unwrap_or("wgpu".into());
    let (device, queue) = timemark_wgpu::open(&name)?;
    let gpu = Gpu { device, queue };
    for part in std::env::args().skip(1) {
        match &*part {
            "check" => {
                let marks = Queue::from_backend(WgpuQueue::new(&gpu.device, &gpu.queue)?);
                println!("{}", timemark::check::run(&marks));
            }
            "accuracy" => accuracy(&gpu)?,
            "cost" => host_cost(&gpu)?,
            _ => return Err("name any of check, accuracy and cost".into()),
        }
    }
    Ok(())
}

fn accuracy(gpu: &Gpu) -> Result {
    let bench = Bench::new(&gpu.device, &gpu.queue)?.budget(Duration::from_millis(150));
    println!("\n  rounds   chain us   Bench us     raw us   error us  within 0.5 us or 1%");
    for rounds in [16, 64, 256, 1024, 4096, 16_384, 49_152] {
        let kernel = gpu.kernel(rounds);
        let result = bench.run("sine", |pass| kernel.record(pass, 1))?;
        let length = (0.02 / result.raw().as_secs_f64()).clamp(20.0, 2000.0) as u32;
        let mut chains = Vec::from_iter((0..5).flat_map(|_| gpu.chain_us(&kernel, length)));
        let [time, raw] = [result.time(), result.raw()].map(|it| it.as_secs_f64() * 1e6);
        let chain = median(&mut chains);
        let (error, most) = (time - chain, (chain / 100.0).max(0.5));
        let verdict = if error.abs() <= most { "yes" } else { "NO" };
        println!("{rounds:8} {chain:10.2} {time:10.2} {raw:10.2} {error:+10.2}  {verdict}");
    }
    let kernel = gpu.kernel(64);
    for cache in [CacheMode::Warm, CacheMode::Cold] {
        let case = bench.cache(cache);
        println!("{}", case.run("sine", |pass| kernel.record(pass, 1))?);
    }
    Ok(())
}

/// The ways take turns. A frame's time is all of its host work, from its encoder to its submit and
/// the reading of earlier results. Only the wait for the frame before last is left out. Some frames
/// do the reading for others, so the figure is the median turn's mean.
fn host_cost(gpu: &Gpu) -> Result {
    let (kernel, profiler) = (gpu.kernel(16), Profiler::new());
    let timer = Timer::new(&profiler, "gpu", &gpu.device, &gpu.queue)?;
    let mut peer = GpuProfiler::new(&gpu.device, GpuProfilerSettings::default())?;
    let names = Vec::from_iter((0..PASSES).map(|pass| format!("pass {pass}")));
    let pass = |encoder: &mut wgpu::CommandEncoder, stamps: Option<ComputePassTimestampWrites>| {
        kernel.record(&mut begin(encoder, stamps), 1);
    };
    let (period, mut peer_frames) = (gpu.queue.get_timestamp_period(), 0);
    // For each way: in all, and before wgpu encodes the commands and submits them.
    let mut times_us: [[Vec<f64>; 2]; 3] = Default::default();
    for way in (0..TURNS).flat_map(|turn| (0..3).map(move |way| (way + turn) % 3)) {
        let (mut submits, mut means_us) = (Vec::new(), [0.0; 2]);
        for _ in 0..FRAMES {
            if let [.., before_last, _] = &submits[..] {
                let (submission_index, timeout) = (Option::clone(before_last), None);
                gpu.device.poll(PollType::Wait {
                    submission_index,
                    timeout,
                })?;
            }
            let began = Instant::now();
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            for name in &names {
                match way {
                    0 => pass(&mut encoder, None),
                    1 => pass(&mut encoder, timer.pass(name).compute()),
                    _ => {
                        let query = peer.begin_pass_query(name, &mut encoder);
                        pass(&mut encoder, query.compute_pass_timestamp_writes());
                        peer.end_query(&mut encoder, query);
                    }
                }
            }
            match way {
                0 => {}
                1 => timer.resolve(&mut encoder),
                _ => peer.resolve_queries(&mut encoder),
            }
            let submitting = Instant::now();
            submits.push(gpu.queue.submit([encoder.finish()]));
            let in_wgpu = submitting.elapsed();
            match way {
                0 => {}
                1 => profiler.step(),
                _ => {
                    peer.end_frame()?;
                    peer_frames +=
                        std::iter::from_fn(|| peer.process_finished_frame(period)).count();
                }
            }
            let all = began.elapsed();
            for (mean, time) in means_us.iter_mut().zip([all, all - in_wgpu]) {
                *mean += time.as_secs_f64() * 1e6 / (PASSES * FRAMES) as f64;
            }
        }
        for (times, mean) in times_us[way].iter_mut().zip(means_us) {
            times.push(mean);
        }
        gpu.device.poll(PollType::wait_indefinitely())?;
        peer_frames += std::iter::from_fn(|| peer.process_finished_frame(period)).count();
    }

    let [bare, ours, theirs] = times_us.map(|way| way.map(|mut times| median(&mut times)));
    println!("\nhost us a pass, at {PASSES} a frame");
    for (part, name) in ["in all", "without finish and submit"].iter().enumerate() {
        let (bare, ours, theirs) = (
            bare[part],
            ours[part] - bare[part],
            theirs[part] - bare[part],
        );
        println!("{name}: bare {bare:.3}, timemark {ours:+.3}, wgpu-profiler {theirs:+.3}");
    }
    let profile = profiler.finish();
    let frames = profile.regions().iter().map(|region| region.timed()).min();
    println!(
        "frames of {}: timemark {frames:?}, wgpu-profiler {peer_frames}",
        TURNS * FRAMES
    );
    let last = profile
        .region(&names[PASSES - 1])
        .and_then(|region| region.median());
    println!(
        "a pass: {last:?}; errors: {:?}",
        Vec::from_iter(profile.errors())
    );
    Ok(())
}

impl Gpu {
    fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    fn kernel(&self, rounds: u32) -> Kernel {
        let module = self
            .device
            .create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Wgsl(SHADER.into()),
            });
        let pipeline = self
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[("ROUNDS", rounds.into())],
                    ..Default::default()
                },
                cache: None,
            });
        let data = self.buffer(u64::from(GROUPS) * 64 * 4, wgpu::BufferUsages::STORAGE);
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: data.as_entire_binding(),
            }],
        });
        Kernel(pipeline, group)
    }

    /// The time of each dispatch in one long pass, by wgpu alone.
    fn chain_us(&self, kernel: &Kernel, length: u32) -> Result<f64> {
        use wgpu::BufferUsages as Use;
        let queries = self.device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        });
        let resolved = self.buffer(16, Use::QUERY_RESOLVE | Use::COPY_SRC);
        let read = self.buffer(16, Use::COPY_DST | Use::MAP_READ);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let stamps = ComputePassTimestampWrites {
            query_set: &queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        };
        kernel.record(&mut begin(&mut encoder, Some(stamps)), length);
        encoder.resolve_query_set(&queries, 0..2, &resolved, 0);
        encoder.copy_buffer_to_buffer(&resolved, 0, &read, 0, 16);
        encoder.map_buffer_on_submit(&read, wgpu::MapMode::Read, .., drop);
        self.queue.submit([encoder.finish()]);
        self.device.poll(PollType::wait_indefinitely())?;
        let bytes = read.get_mapped_range(..)?;
        let [start, end] = [0, 1].map(|at| u64::from_ne_bytes(bytes.as_chunks().0[at]));
        let ns = (end - start) as f64 * f64::from(self.queue.get_timestamp_period());
        Ok(ns / 1e3 / f64::from(length))
    }
}

impl Kernel {
    fn record(&self, pass: &mut ComputePass, times: u32) {
        pass.set_pipeline(&self.0);
        pass.set_bind_group(0, &self.1, &[]);
        (0..times).for_each(|_| pass.dispatch_workgroups(GROUPS, 1, 1));
    }
}

fn begin<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    timestamp_writes: Option<ComputePassTimestampWrites>,
) -> ComputePass<'a> {
    let label = None;
    encoder.begin_compute_pass(&ComputePassDescriptor {
        label,
        timestamp_writes,
    })
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
