//! The simulation on wgpu. Only passes have stamps there, so this solver times its own.

use std::sync::{Arc, OnceLock};

use timemark::{Profiler, Queue, Region};
use timemark_wgpu::{Pass, Timer};
use wgpu::{BufferUsages as Use, CommandEncoder, PollType, SubmissionIndex};

use super::sea::Grid;
use super::solver::{Kernel, Result, Solver, no_room};

pub(super) struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipelines: [wgpu::ComputePipeline; 5],
    buffers: wgpu::BindGroup,
    state: wgpu::Buffer,
    frame: wgpu::Buffer,
    step: wgpu::Buffer,
    readable: wgpu::Buffer,
    encoder: CommandEncoder,
    timer: Option<Timer>,
    output: Option<Region>,
    grid: Grid,
    staged: Vec<u8>,
    /// The submit that maps `readable`, until it has been read.
    download: Option<SubmissionIndex>,
    received: Vec<f32>,
    /// wgpu's first complaint, at which it would otherwise panic.
    failure: Arc<OnceLock<String>>,
}

impl Wgpu {
    pub(super) fn new(index: usize, grid: Grid) -> Result<Self> {
        let (device, queue) = timemark_wgpu::open(&format!("wgpu:{index}"))?;
        let failure = Arc::new(OnceLock::new());
        let first = failure.clone();
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            _ = first.set(Vec::from_iter(error.to_string().split_whitespace()).join(" "));
        }));

        let storage = wgpu::BufferBindingType::Storage { read_only: false };
        let kinds = [storage, storage, wgpu::BufferBindingType::Uniform];
        let entries = [0, 1, 2].map(|binding| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: kinds[binding as usize],
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        });
        let (label, entries) = (None, &entries);
        let bindings =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&bindings)],
            ..Default::default()
        });
        let module = device.create_shader_module(wgpu::include_wgsl!("kernels/waves.wgsl"));
        let pipelines = Kernel::NAMES.map(|name| {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: Some(&layout),
                module: &module,
                entry_point: Some(name),
                compilation_options: Default::default(),
                cache: None,
            })
        });
        check(&failure)?;

        let buffer = |values: usize, usage| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label,
                size: 4 * values as u64,
                usage,
                mapped_at_creation: false,
            })
        };
        let state = buffer(grid.state_len(), Use::STORAGE | Use::COPY_DST);
        let frame = buffer(grid.frame_len(), Use::STORAGE | Use::COPY_SRC);
        let step = buffer(4, Use::UNIFORM | Use::COPY_DST);
        let readable = buffer(grid.frame_len(), Use::MAP_READ | Use::COPY_DST);
        let buffers = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &bindings,
            entries: &[0, 1, 2].map(|binding| wgpu::BindGroupEntry {
                binding,
                resource: [&state, &frame, &step][binding as usize].as_entire_binding(),
            }),
        });
        check(&failure).map_err(no_room(grid))?;
        Ok(Self {
            encoder: device.create_command_encoder(&Default::default()),
            device,
            queue,
            pipelines,
            buffers,
            state,
            frame,
            step,
            readable,
            timer: None,
            output: None,
            grid,
            staged: Vec::new(),
            download: None,
            received: Vec::new(),
            failure,
        })
    }

    fn submit(&mut self) -> Result<Option<SubmissionIndex>> {
        let next = self.device.create_command_encoder(&Default::default());
        let mut encoder = std::mem::replace(&mut self.encoder, next);
        self.timer
            .iter()
            .for_each(|timer| timer.resolve(&mut encoder));
        let index = self.queue.submit([encoder.finish()]);
        Ok(check(&self.failure).map(|()| index)?)
    }
}

impl Solver for Wgpu {
    fn queues(&self) -> Result<[Queue; 2]> {
        Err("wgpu's passes carry their own stamps".into())
    }

    fn time_passes(&mut self, profiler: &Profiler) -> Result<bool> {
        self.timer = Some(Timer::new(profiler, "compute", &self.device, &self.queue)?);
        Ok(true)
    }

    fn stage(&mut self, grid: Grid, state: Vec<f32>) -> Result<()> {
        self.staged = state.into_iter().flat_map(f32::to_ne_bytes).collect();
        self.grid = grid;
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        let staged = std::mem::take(&mut self.staged);
        self.queue.write_buffer(&self.state, 0, &staged);
        Ok(check(&self.failure).map_err(no_room(self.grid))?)
    }

    fn launch(&mut self, kernel: Kernel, inflow: f32) -> Result<()> {
        let (name, timer) = (Kernel::NAMES[kernel as usize], self.timer.as_ref());
        if matches!(kernel, Kernel::Energy) {
            self.output = timer.map(|timer| timer.region("output"));
        }
        let stamps = timer.map(|timer| timer.pass(name));
        let mut pass = self
            .encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: Some(name),
                timestamp_writes: stamps.as_ref().and_then(Pass::compute),
            });
        let [x, y] = kernel.groups(self.grid);
        pass.set_pipeline(&self.pipelines[kernel as usize]);
        pass.set_bind_group(0, &self.buffers, &[]);
        pass.dispatch_workgroups(x as u32, y as u32, 1);
        drop(pass);

        // A write lands before the submit that follows it, so each step is a submit.
        if matches!(kernel, Kernel::Boundaries) {
            let step = [(self.grid.n as u32).to_ne_bytes(), inflow.to_ne_bytes()];
            self.queue.write_buffer(&self.step, 0, step.as_flattened());
            self.submit()?;
        }
        Ok(())
    }

    fn hand_over(&mut self) -> Result<()> {
        self.output = None;
        Ok(())
    }

    fn download(&mut self) -> Result<()> {
        let (encoder, bytes) = (&mut self.encoder, 4 * self.grid.frame_len() as u64);
        encoder.copy_buffer_to_buffer(&self.frame, 0, &self.readable, 0, bytes);
        // A failure shows when the buffer is read.
        encoder.map_buffer_on_submit(&self.readable, wgpu::MapMode::Read, ..bytes, drop);
        self.download = Some(self.submit()?.ok_or("wgpu refused a submit")?);
        Ok(())
    }

    fn receive(&mut self) -> Result<&[f32]> {
        if let submission_index @ Some(_) = self.download.take() {
            let timeout = None;
            self.device.poll(PollType::Wait {
                submission_index,
                timeout,
            })?;
            let bytes = (self.readable).get_mapped_range(..4 * self.grid.frame_len() as u64)?;
            let values = bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes);
            self.received = values.collect();
            drop(bytes);
            self.readable.unmap();
        }
        Ok(&self.received)
    }
}

fn check(failure: &OnceLock<String>) -> std::io::Result<()> {
    (failure.get()).map_or(Ok(()), |why| Err(std::io::Error::other(why.clone())))
}
