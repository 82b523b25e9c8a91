//! Picks the fastest workgroup size for a blur, and then profiles a loop that uses it.

use std::error::Error;
use std::time::Duration;

use timemark::Profiler;
use timemark_wgpu::{Bench, Timer};

const VALUES: u32 = 1 << 18;
const SHADER: &str = "
override GROUP: u32;
@group(0) @binding(0) var<storage, read> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> blurred: array<f32>;

@compute @workgroup_size(GROUP)
fn blur(@builtin(global_invocation_id) id: vec3<u32>) {
    let last = arrayLength(&source) - 1u;
    blurred[id.x] = (source[max(id.x, 1u) - 1u] + source[id.x] + source[min(id.x + 1u, last)]) / 3.0;
}";

struct Blur {
    group: u32,
    pipeline: wgpu::ComputePipeline,
    /// From the first buffer to the second, and back.
    ways: [wgpu::BindGroup; 2],
}

fn main() -> Result<(), Box<dyn Error>> {
    // A program with a device of its own requests it with `timemark_wgpu::features(&adapter)`.
    let (device, queue) = timemark_wgpu::open("wgpu")?;
    let blurs = [32, 64, 128, 256].map(|group| Blur::new(&device, group));

    let bench = Bench::new(&device, &queue)?.budget(Duration::from_millis(200));
    let bench = bench.bytes(8 * VALUES);
    let race = bench.race("blur", &blurs, |pass, blur| blur.record(pass, 0))?;
    let blur = &blurs[race.winner().ok_or("no size has a time")?];
    let case = bench.param("group", blur.group);
    println!("{}\n", case.run("blur", |pass| blur.record(pass, 0))?);

    let profiler = Profiler::from_env();
    let timer = Timer::new(&profiler, "gpu", &device, &queue)?;
    for _ in 0..50 {
        let mut encoder = device.create_command_encoder(&Default::default());
        let smooth = timer.region("smooth");
        for (way, name) in ["there", "back"].into_iter().enumerate() {
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: Some(name),
                timestamp_writes: timer.pass(name).compute(),
            });
            blur.record(&mut pass, way);
        }
        drop(smooth);
        timer.resolve(&mut encoder);
        queue.submit([encoder.finish()]);
        profiler.step();
    }
    println!("{}", profiler.finish());
    Ok(())
}

impl Blur {
    fn new(device: &wgpu::Device, group: u32) -> Self {
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Wgsl(SHADER.into()),
            }),
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[("GROUP", group.into())],
                ..Default::default()
            },
            cache: None,
        });
        let buffers = [(); 2].map(|()| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: 4 * u64::from(VALUES),
                usage: wgpu::BufferUsages::STORAGE,
                mapped_at_creation: false,
            })
        });
        let ways = [0, 1].map(|way| {
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &[0, 1].map(|binding| wgpu::BindGroupEntry {
                    binding,
                    resource: buffers[binding as usize ^ way].as_entire_binding(),
                }),
            })
        });
        Self {
            group,
            pipeline,
            ways,
        }
    }

    fn record(&self, pass: &mut wgpu::ComputePass<'_>, way: usize) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.ways[way], &[]);
        pass.dispatch_workgroups(VALUES / self.group, 1, 1);
    }
}
