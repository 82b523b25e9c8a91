//! Holds a device's result against the host's.

use std::time::Duration;

use indicatif::ProgressBar;
use timemark::Profiler;

use super::host::Host;
use super::sea::Grid;
use super::simulation::{Ending, Length, Timing, simulate};
use super::solver::{Result, Solver};

/// Odd, and wider than a band, so that every kernel has a ragged edge.
pub(super) const GRID: Grid = Grid { n: 67 };
/// Long enough for the waves to reach every boundary.
const STEPS: u64 = 125;
/// Devices round differently, by fusing multiplications and additions.
const TOLERANCE: f64 = 1e-4;

/// Runs a small grid on both, untimed, which also loads the device's kernels. Returns the largest
/// difference, as a share of the largest value.
pub(super) fn against_host(solver: &mut dyn Solver) -> Result<f64> {
    let (theirs, ours) = (run(solver)?, run(&mut Host::new(GRID))?);
    let surface = ..GRID.surface_len();
    let difference = difference(&theirs.frame[surface], &ours.frame[surface])
        .max((theirs.energy / ours.energy - 1.0).abs());
    if difference > TOLERANCE {
        let message = format!(
            "the device's waves differ from the host's by {difference:.1e} of their size, so its \
             driver computes wrongly; update it, or try `--device host`"
        );
        return Err(message.into());
    }
    Ok(difference)
}

fn run(solver: &mut dyn Solver) -> Result<Ending> {
    let profiler = Profiler::new();
    profiler.set_enabled(false);
    let timing = Timing::marked(profiler, solver)?;
    let length = Length {
        steps: STEPS,
        time: Duration::MAX,
    };
    simulate(solver, &timing, GRID, length, &ProgressBar::hidden())
}

/// Infinite where one of `theirs` is not a number.
fn difference(theirs: &[f32], ours: &[f32]) -> f64 {
    let largest = ours
        .iter()
        .fold(0.0, |most: f32, ours| most.max(ours.abs()));
    let gaps = theirs
        .iter()
        .zip(ours)
        .map(|(theirs, ours)| (theirs - ours).abs());
    let widest = gaps.fold(0.0, |most, gap| {
        if gap.is_nan() {
            f32::INFINITY
        } else {
            gap.max(most)
        }
    });
    f64::from(widest / largest)
}

#[cfg(test)]
mod tests {
    use timemark::Queue;

    use super::*;
    use crate::demo::solver::Kernel;

    /// The host, but with one kernel that does nothing.
    struct Broken(Host, Kernel);

    impl Solver for Broken {
        fn queues(&self) -> Result<[Queue; 2]> {
            self.0.queues()
        }
        fn stage(&mut self, grid: Grid, state: Vec<f32>) -> Result<()> {
            self.0.stage(grid, state)
        }
        fn upload(&mut self) -> Result<()> {
            self.0.upload()
        }
        fn launch(&mut self, kernel: Kernel, inflow: f32) -> Result<()> {
            if kernel as usize == self.1 as usize {
                return Ok(());
            }
            self.0.launch(kernel, inflow)
        }
        fn hand_over(&mut self) -> Result<()> {
            self.0.hand_over()
        }
        fn download(&mut self) -> Result<()> {
            self.0.download()
        }
        fn receive(&mut self) -> Result<&[f32]> {
            self.0.receive()
        }
    }

    #[test]
    fn a_fault_in_any_kernel_is_found() {
        use Kernel::*;
        for kernel in [Height, Flux, Boundaries, Energy, Snapshot] {
            let error = against_host(&mut Broken(Host::new(GRID), kernel)).unwrap_err();
            assert!(error.to_string().contains("computes wrongly"), "{kernel:?}");
        }
    }

    #[test]
    fn a_value_that_is_no_number_is_a_difference() {
        assert_eq!(difference(&[f32::NAN, 1.0], &[1.0, 1.0]), f64::INFINITY);
    }
}
