//! The time loop. The demo's timing code is here and names no vendor, but for the passes of `wgpu.rs`.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use timemark::{Profiler, Queue, Region, Track};

use super::sea::{Grid, inflow};
use super::solver::{Kernel, Result, Solver};

const STEPS_PER_FRAME: u64 = 10;

/// When to stop.
#[derive(Clone, Copy)]
pub(super) struct Length {
    pub(super) steps: u64,
    /// Ends the run at the first frame after this long.
    pub(super) time: Duration,
}

/// Where the simulation ended.
pub(super) struct Ending {
    pub(super) steps: u64,
    pub(super) energy: f64,
    pub(super) frame: Vec<f32>,
}

/// The three places in which work runs.
#[derive(Clone, Copy)]
enum On {
    Compute,
    Copy,
    Cpu,
}

/// A tracer needs no track. Marks need one for each place.
pub(super) struct Timing(pub(super) Profiler, Option<[Track; 3]>);

impl Timing {
    /// The free functions, unless they find no tracer.
    pub(super) fn traced() -> Option<Self> {
        let profiler = Profiler::global();
        timemark::region("upload").close();
        let is_traced = profiler.snapshot().track("program")?.is_traced();
        is_traced.then(|| Self(profiler.clone(), None))
    }

    pub(super) fn marked(profiler: Profiler, solver: &mut dyn Solver) -> Result<Self> {
        let [compute, copy] = if solver.time_passes(&profiler)? {
            let off = Profiler::new();
            off.set_enabled(false);
            [(); 2].map(|()| off.track("", &Queue::host()))
        } else {
            let [compute, copy] = solver.queues()?;
            [
                profiler.track("compute", &compute),
                profiler.track("copy", &copy),
            ]
        };
        let cpu = profiler.track("cpu", &Queue::host());
        Ok(Self(profiler, Some([compute, copy, cpu])))
    }

    fn region(&self, on: On, name: &str) -> Region {
        match &self.1 {
            None => timemark::region(name),
            Some(tracks) => tracks[on as usize].region(name),
        }
    }
}

/// Runs from the grid's initial state. The profile begins with the upload.
pub(super) fn simulate(
    solver: &mut dyn Solver,
    timing: &Timing,
    grid: Grid,
    length: Length,
    progress: &ProgressBar,
) -> Result<Ending> {
    solver.stage(grid, grid.initial_state())?;
    timing.0.reset();
    let region = timing.region(On::Compute, "upload");
    solver.upload()?;
    drop(region);

    let started = Instant::now();
    let mut steps = 0;
    loop {
        let inflow = inflow(steps);
        steps += 1;
        let mut region = timing.region(On::Compute, "height");
        solver.launch(Kernel::Height, inflow)?;
        region.next("flux");
        solver.launch(Kernel::Flux, inflow)?;
        region.next("boundaries");
        solver.launch(Kernel::Boundaries, inflow)?;
        drop(region);

        if steps % STEPS_PER_FRAME == 0 || steps == length.steps {
            // The frame before this one: ten steps are in the queue, so the device stays busy.
            if steps > STEPS_PER_FRAME {
                analyze(solver, timing, grid)?;
            }
            let output = timing.region(On::Compute, "output");
            let mut region = timing.region(On::Compute, "energy");
            solver.launch(Kernel::Energy, inflow)?;
            region.next("snapshot");
            solver.launch(Kernel::Snapshot, inflow)?;
            drop((region, output));

            // Outside the region, or the wait for the kernels would count as downloading.
            solver.hand_over()?;
            let region = timing.region(On::Copy, "download");
            solver.download()?;
            drop(region);
            progress.set_position(steps);

            if steps == length.steps || started.elapsed() > length.time {
                break;
            }
        }
        timing.0.step();
    }
    let energy = analyze(solver, timing, grid)?;
    timing.0.step();
    Ok(Ending {
        steps,
        energy,
        frame: solver.receive()?.to_vec(),
    })
}

/// Waits for the frame on its way, and finishes the sum of its energy.
fn analyze(solver: &mut dyn Solver, timing: &Timing, grid: Grid) -> Result<f64> {
    let mut region = timing.region(On::Cpu, "wait");
    let frame = solver.receive()?;
    region.next("analyze");
    let energy = grid.energy(frame);
    if !energy.is_finite() {
        let message = "the waves' energy is no longer a number, so the device computes wrongly; \
                       try `--device host`";
        return Err(message.into());
    }
    Ok(energy)
}
