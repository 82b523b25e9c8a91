//! timemark's own two shaders.

use timemark::Result;

use crate::error::created;

/// The bytes that one invocation writes at once.
const WORD_BYTES: u64 = 16;
const FILL_GROUP: u64 = 64;

pub(crate) struct Kernels {
    fill: wgpu::ComputePipeline,
    pub(crate) empty: Dispatch,
}

/// A shader with its buffer.
pub(crate) struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    buffer: wgpu::BindGroup,
    groups: u32,
}

impl Kernels {
    pub(crate) fn new(device: &wgpu::Device) -> Result<Self> {
        created(device, || {
            let module = device.create_shader_module(wgpu::include_wgsl!("kernels.wgsl"));
            let [fill, empty] = ["fill", "empty"].map(|name| {
                device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: Some(name),
                    layout: None,
                    module: &module,
                    entry_point: Some(name),
                    compilation_options: Default::default(),
                    cache: None,
                })
            });
            let empty = Dispatch::new(device, &empty, WORD_BYTES);
            Self { fill, empty }
        })
    }

    /// Allocates `bytes`, in as many buffers as the device's limits ask for.
    pub(crate) fn fills(&self, device: &wgpu::Device, bytes: u64) -> Result<Vec<Dispatch>> {
        let limits = device.limits();
        let most = (limits.max_storage_buffer_binding_size).min(limits.max_buffer_size);
        let most = (most.min(1 << 30) / WORD_BYTES).max(1) * WORD_BYTES;
        let parts = (0..bytes).step_by(most as usize);
        let sizes = parts.map(|at| (bytes - at).next_multiple_of(WORD_BYTES).min(most));
        let fill = |size| Dispatch::new(device, &self.fill, size);
        created(device, || sizes.map(fill).collect())
    }
}

impl Dispatch {
    fn new(device: &wgpu::Device, pipeline: &wgpu::ComputePipeline, size: u64) -> Self {
        let label = Some("timemark");
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        });
        let most_groups = device
            .limits()
            .max_compute_workgroups_per_dimension
            .min(65_535);
        Self {
            pipeline: pipeline.clone(),
            buffer: device.create_bind_group(&wgpu::BindGroupDescriptor {
                label,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &[wgpu::BindGroupEntry {
                    binding: 0,
                    resource: buffer.as_entire_binding(),
                }],
            }),
            groups: size
                .div_ceil(WORD_BYTES * FILL_GROUP)
                .min(most_groups.into()) as u32,
        }
    }

    pub(crate) fn record(&self, pass: &mut wgpu::ComputePass<'_>, times: u32) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.buffer, &[]);
        (0..times).for_each(|_| pass.dispatch_workgroups(self.groups, 1, 1));
    }
}
