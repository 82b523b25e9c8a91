//! Profiles a renderer without a window. Two threads record its shadow maps, in an encoder each.
//!
//! With a path as its argument it also writes a trace.

use std::error::Error;
use std::{env, thread};

use timemark::Profiler;
use timemark_wgpu::{Bench, Pass, Timer};
use wgpu::{CommandEncoder, Device, RenderPassColorAttachment, RenderPipeline, TextureView};

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
const SHADER: &str = "
@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4<f32> {
    return vec4(f32(index / 2u) * 4.0 - 1.0, f32(index % 2u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn ripples(@builtin(position) at: vec4<f32>) -> @location(0) vec4<f32> {
    return vec4(vec3(0.5 + 0.5 * sin(length(at.xy) / 4.0)), 1.0);
}";

fn main() -> Result<(), Box<dyn Error>> {
    // A program with a device of its own requests it with `timemark_wgpu::features(&adapter)`.
    let (device, queue) = timemark_wgpu::open("wgpu")?;
    let pipeline = pipeline(&device);
    let [sun, lamp, screen] = [256, 128, 512].map(|side| target(&device, side));

    let profiler = Profiler::from_env();
    profiler.keep_timeline(10_000);
    let timer = Timer::new(&profiler, "gpu", &device, &queue)?;
    let record = |stamps: Pass, target: &TextureView| -> CommandEncoder {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[attachment(target)],
            timestamp_writes: stamps.render(),
            ..Default::default()
        });
        draw(&mut pass, &pipeline);
        drop(pass);
        encoder
    };

    for _ in 0..30 {
        let frame = timer.region("frame");
        let shadows = timer.region("shadows");
        let parent = shadows.as_parent();
        let maps = thread::scope(|scope| {
            let (timer, record) = (&timer, &record);
            let threads = [("sun", &sun), ("lamp", &lamp)].map(|(name, map)| {
                let region = move || timer.track().region_in(parent, name);
                scope.spawn(move || record(timer.pass_of(region()), map).finish())
            });
            threads.map(|thread| thread.join().expect("a thread panicked"))
        });
        drop(shadows);
        let mut encoder = record(timer.pass("scene"), &screen);
        drop(frame);
        timer.resolve(&mut encoder);
        queue.submit(maps.into_iter().chain([encoder.finish()]));
        profiler.step();
    }
    let profile = profiler.finish();
    println!("{profile}\n");
    if let Some(path) = env::args_os().nth(1) {
        profile.save_trace(path)?;
    }

    let scene = wgpu::RenderPassDescriptor {
        color_attachments: &[attachment(&screen)],
        ..Default::default()
    };
    let bench = Bench::new(&device, &queue)?;
    println!(
        "{}",
        bench.run_render("scene", &scene, |pass| draw(pass, &pipeline))?
    );
    Ok(())
}

fn draw(pass: &mut wgpu::RenderPass<'_>, pipeline: &RenderPipeline) {
    pass.set_pipeline(pipeline);
    pass.draw(0..3, 0..1);
}

fn attachment(view: &TextureView) -> Option<RenderPassColorAttachment<'_>> {
    Some(RenderPassColorAttachment {
        view,
        depth_slice: None,
        resolve_target: None,
        ops: Default::default(),
    })
}

fn target(device: &Device, side: u32) -> TextureView {
    let texture = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d {
            width: side,
            height: side,
            depth_or_array_layers: 1,
        },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: FORMAT,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    texture.create_view(&Default::default())
}

fn pipeline(device: &Device) -> RenderPipeline {
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(SHADER.into()),
    });
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(FORMAT.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}
