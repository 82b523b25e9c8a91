//! The simulation on the calling thread, which is also the reference for the others.

use timemark::Queue;

use super::sea::{BAND, DT_OVER_DX, FRICTION, GRAVITY, Grid};
use super::solver::{Kernel, Result, Solver};

pub(super) struct Host {
    grid: Grid,
    staged: Vec<f32>,
    state: Vec<f32>,
    frame: Vec<f32>,
    received: Vec<f32>,
}

impl Host {
    pub(super) fn new(grid: Grid) -> Self {
        Self {
            grid,
            staged: Vec::new(),
            state: Vec::new(),
            frame: Vec::new(),
            received: Vec::new(),
        }
    }
}

impl Solver for Host {
    fn queues(&self) -> Result<[Queue; 2]> {
        Ok([Queue::host(), Queue::host()])
    }

    fn stage(&mut self, grid: Grid, state: Vec<f32>) -> Result<()> {
        (self.grid, self.staged) = (grid, state);
        self.frame.resize(grid.frame_len(), 0.0);
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        self.state.clone_from(&self.staged);
        Ok(())
    }

    fn launch(&mut self, kernel: Kernel, inflow: f32) -> Result<()> {
        let (surface, sums) = self.frame.split_at_mut(self.grid.surface_len());
        let planes = Planes::new(self.grid, &mut self.state);
        match kernel {
            Kernel::Height => planes.height(),
            Kernel::Flux => planes.flux(),
            Kernel::Boundaries => planes.boundaries(inflow),
            Kernel::Energy => planes.energy(sums),
            Kernel::Snapshot => planes.snapshot(surface),
        }
        Ok(())
    }

    fn hand_over(&mut self) -> Result<()> {
        Ok(())
    }

    fn download(&mut self) -> Result<()> {
        self.received.clone_from(&self.frame);
        Ok(())
    }

    fn receive(&mut self) -> Result<&[f32]> {
        Ok(&self.received)
    }
}

struct Planes<'a> {
    n: usize,
    height: &'a mut [f32],
    flux_x: &'a mut [f32],
    flux_y: &'a mut [f32],
    depth: &'a [f32],
}

impl<'a> Planes<'a> {
    fn new(grid: Grid, state: &'a mut [f32]) -> Self {
        let (height, rest) = state.split_at_mut(grid.cells());
        let (flux_x, rest) = rest.split_at_mut(grid.cells());
        let (flux_y, depth) = rest.split_at_mut(grid.cells());
        Self {
            n: grid.n,
            height,
            flux_x,
            flux_y,
            depth,
        }
    }

    fn height(self) {
        let Self {
            n,
            height,
            flux_x,
            flux_y,
            ..
        } = self;
        for y in 1..n - 1 {
            for i in y * n + 1..y * n + n - 1 {
                height[i] -= DT_OVER_DX * (flux_x[i] - flux_x[i - 1] + flux_y[i] - flux_y[i - n]);
            }
        }
    }

    fn flux(self) {
        let Self {
            n,
            height,
            flux_x,
            flux_y,
            depth,
        } = self;
        for y in 1..n - 1 {
            for i in y * n + 1..y * n + n - 1 {
                let water = depth[i] + height[i];
                let push =
                    |to: usize| 0.5 * (water + depth[to] + height[to]) * (height[to] - height[i]);
                flux_x[i] = FRICTION * flux_x[i] - GRAVITY * DT_OVER_DX * push(i + 1);
                flux_y[i] = FRICTION * flux_y[i] - GRAVITY * DT_OVER_DX * push(i + n);
            }
        }
    }

    fn boundaries(self, inflow: f32) {
        let n = self.n;
        for along in 1..n - 1 {
            let east = along * n + n - 2;
            self.flux_x[along * n] = inflow;
            // The flux of a wave that only leaves, so that little of it is reflected.
            self.flux_x[east] = (GRAVITY * self.depth[east]).sqrt() * self.height[east];
            self.flux_y[along] = 0.0;
            self.flux_y[(n - 2) * n + along] = 0.0;
        }
    }

    fn energy(self, sums: &mut [f32]) {
        let Self {
            n,
            height,
            flux_x,
            flux_y,
            depth,
        } = self;
        sums.fill(0.0);
        for y in 0..n {
            for (sum, i) in sums[y / BAND * n..][..n].iter_mut().zip(y * n..) {
                let flow = flux_x[i] * flux_x[i] + flux_y[i] * flux_y[i];
                *sum += 0.5 * (GRAVITY * height[i] * height[i] + flow / (depth[i] + height[i]));
            }
        }
    }

    fn snapshot(self, surface: &mut [f32]) {
        let Self { n, height, .. } = self;
        for (y, row) in surface.chunks_mut(n / 2).enumerate() {
            for (x, mean) in row.iter_mut().enumerate() {
                let i = 2 * y * n + 2 * x;
                *mean = 0.25 * (height[i] + height[i + 1] + height[i + n] + height[i + n + 1]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::demo::sea::inflow;

    fn host(grid: Grid, state: &[f32]) -> Host {
        let mut host = Host::new(grid);
        host.stage(grid, state.to_vec()).unwrap();
        host.upload().unwrap();
        host
    }

    fn step(host: &mut Host, inflow: f32) {
        for kernel in [Kernel::Height, Kernel::Flux, Kernel::Boundaries] {
            host.launch(kernel, inflow).unwrap();
        }
    }

    #[test]
    fn a_ridge_travels_at_the_root_of_gravity_times_depth() {
        let (grid, n, depth, steps) = (Grid { n: 96 }, 96, 64.0, 80);
        let mut state = vec![0.0; grid.state_len()];
        state[3 * grid.cells()..].fill(depth);
        for (i, height) in state[..grid.cells()].iter_mut().enumerate() {
            *height = 0.1 * (-(((i % n) as f32 - 48.0) / 5.0).powi(2)).exp();
        }
        let mut host = host(grid, &state);
        (0..steps).for_each(|_| step(&mut host, 0.0));

        let east = &host.state[48 * n + 48..49 * n];
        let crest = (0..east.len()).max_by(|&a, &b| east[a].total_cmp(&east[b]));
        let expected = (GRAVITY * depth).sqrt() * DT_OVER_DX * steps as f32;
        assert!((crest.unwrap() as f32 - expected).abs() < 1.5, "{crest:?}");
    }

    #[test]
    fn water_enters_and_leaves_only_by_the_open_sides() {
        let (grid, n) = (Grid { n: 24 }, 24);
        let mut host = host(grid, &grid.initial_state());
        let volume = |host: &Host| host.state[..grid.cells()].iter().sum::<f32>();
        let mut expected = volume(&host);
        for index in 0..100 {
            for row in host.state[grid.cells()..2 * grid.cells()].chunks(n) {
                expected += DT_OVER_DX * (row[0] - row[n - 2]);
            }
            step(&mut host, inflow(index));
        }
        assert!((volume(&host) - expected).abs() < 1e-3);
    }

    #[test]
    fn a_long_run_stays_calm() {
        let grid = Grid { n: 16 };
        let mut host = host(grid, &grid.initial_state());
        (0..20_000).for_each(|index| step(&mut host, inflow(index)));
        assert!(
            host.state[..grid.cells()]
                .iter()
                .all(|height| height.abs() < 2.0)
        );
    }
}
