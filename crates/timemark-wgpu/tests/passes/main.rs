//! On any adapter with timestamps; CI has Mesa's lavapipe. Counts and order are asserted, not speed.

#![expect(clippy::unwrap_used, reason = "a test fails by a panic")]

mod bench;
mod faults;
mod timer;

use timemark::{Profile, Profiler, RegionStats};
use timemark_wgpu::{Pass, Timer};
use wgpu::CommandEncoder;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) at: u32, @builtin(workgroup_id) group: vec3<u32>) {
    var x = f32(at + group.x);
    for (var round = 0; round < 256; round++) { x = sin(x) + 0.5; }
    data[at] = x;
}";

struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    data: wgpu::BindGroup,
}

impl Gpu {
    fn open() -> Self {
        let (device, queue) = timemark_wgpu::open("wgpu").unwrap();
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Wgsl(SHADER.into()),
            }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 256,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        });
        let data = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: buffer.as_entire_binding(),
            }],
        });
        Self {
            device,
            queue,
            pipeline,
            data,
        }
    }

    fn timed() -> (Self, Profiler, Timer) {
        let (gpu, profiler) = (Self::open(), Profiler::new());
        let timer = Timer::new(&profiler, "gpu", &gpu.device, &gpu.queue).unwrap();
        (gpu, profiler, timer)
    }

    fn dispatch(&self, pass: &mut wgpu::ComputePass<'_>, groups: u32) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.data, &[]);
        pass.dispatch_workgroups(groups, 1, 1);
    }

    /// An encoder with a small pass for each of `passes`.
    fn encode(&self, passes: impl IntoIterator<Item = Pass>) -> CommandEncoder {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        for stamps in passes {
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: None,
                timestamp_writes: stamps.compute(),
            });
            self.dispatch(&mut pass, 1);
        }
        encoder
    }

    /// Resolves, submits and waits.
    fn run(&self, timer: &Timer, mut encoder: CommandEncoder) {
        timer.resolve(&mut encoder);
        self.queue.submit([encoder.finish()]);
        self.wait();
    }

    fn wait(&self) {
        self.device
            .poll(wgpu::PollType::wait_indefinitely())
            .unwrap();
    }
}

fn row(profile: &Profile, path: &str) -> RegionStats {
    (profile.region(path)).unwrap_or_else(|| panic!("no {path} in\n{profile}"))
}

#[track_caller]
fn assert_says(profile: &Profile, words: &str) {
    assert!(
        format!("{:?}", Vec::from_iter(profile.errors())).contains(words),
        "{profile}"
    );
}
