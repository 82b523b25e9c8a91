//! What the simulation asks of a device.

use std::error::Error;

use timemark::{Profiler, Queue};

use super::sea::Grid;

pub(super) type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// One pass over the grid.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kernel {
    Height,
    Flux,
    Boundaries,
    Energy,
    Snapshot,
}

#[cfg(any(feature = "cudarc", feature = "opencl", feature = "wgpu"))]
impl Kernel {
    /// The names in the kernels' source, in the order of the variants.
    pub(super) const NAMES: [&str; 5] = ["height", "flux", "boundaries", "energy", "snapshot"];
    /// The work items in a group, which lie along one row.
    pub(super) const GROUP: usize = 128;

    /// How many groups to launch in x and in y.
    pub(super) fn groups(self, Grid { n }: Grid) -> [usize; 2] {
        let [x, y] = match self {
            Self::Height | Self::Flux => [n, n],
            Self::Boundaries => [n, 1],
            Self::Energy => [n, n.div_ceil(super::sea::BAND)],
            Self::Snapshot => [n / 2, n / 2],
        };
        [x.div_ceil(Self::GROUP), y]
    }
}

/// A device with two queues, and room for any grid up to the one that it was made for.
pub(super) trait Solver {
    /// The queue of the upload and the kernels, and that of the downloads.
    fn queues(&self) -> Result<[Queue; 2]>;

    /// Times its own kernels in `profiler`, if it takes no marks. Then `queues` is not asked.
    fn time_passes(&mut self, _profiler: &Profiler) -> Result<bool> {
        Ok(false)
    }

    /// Moves to `grid`, and keeps its `state` where the device can fetch it without the host.
    fn stage(&mut self, grid: Grid, state: Vec<f32>) -> Result<()>;

    /// Enqueues a copy of the staged state to the device.
    fn upload(&mut self) -> Result<()>;

    /// Enqueues a kernel.
    fn launch(&mut self, kernel: Kernel, inflow: f32) -> Result<()>;

    /// Makes the copy queue wait for the kernels enqueued so far.
    fn hand_over(&mut self) -> Result<()>;

    /// Enqueues a download of the frame. No kernel may write the frame until it is received.
    fn download(&mut self) -> Result<()>;

    /// Waits for the last download.
    fn receive(&mut self) -> Result<&[f32]>;
}

/// Explains a failure to allocate.
#[cfg(any(feature = "cudarc", feature = "opencl", feature = "wgpu"))]
pub(super) fn no_room<E: Error>(grid: Grid) -> impl Fn(E) -> String {
    let mib = ((grid.state_len() + grid.frame_len()) * size_of::<f32>()).div_ceil(1 << 20);
    move |error| format!("no room for a grid of {mib} MiB ({error}); try a smaller `--size`")
}
