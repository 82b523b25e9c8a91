//! The profiler on the mock's clock, where every time is exact.

mod accounting;
mod all_queues;
mod all_queues_model;
mod budget;
mod faults;
mod graphs;
mod kernels;
mod lanes;
mod limits;
mod nesting;
mod notes;
mod passes;
mod regions;
mod sampling;
mod spans;
mod threads;
mod usual;
mod windows;

use std::time::Duration;

use timemark::mock::{Mock, MockQueue};
use timemark::{Limits, Profile, Profiler, Queue, RegionStats, Track};

fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn row(profile: &Profile, path: &str) -> RegionStats {
    let missing = || panic!("no region {path:?} in\n{profile}");
    profile.region(path).unwrap_or_else(missing)
}

fn paths(profile: &Profile) -> Vec<String> {
    let regions = profile.regions();
    regions.iter().map(|row| row.path().to_owned()).collect()
}

fn errors(profile: &Profile) -> Vec<&str> {
    profile.errors().map(|(message, _)| message).collect()
}

/// A profiler with one track on a mock's queue.
#[derive(Clone)]
struct Rig {
    mock: Mock,
    stream: MockQueue,
    profiler: Profiler,
    track: Track,
}

impl Rig {
    fn new() -> Self {
        Self::with_limits(Limits::default())
    }

    fn with_limits(limits: Limits) -> Self {
        Self::on(&Mock::new(), &Profiler::with_limits(limits), "compute", 0)
    }

    /// Another queue and track of the same machine and profiler.
    fn beside(&self, name: &str, device: usize) -> Self {
        Self::on(&self.mock, &self.profiler, name, device)
    }

    fn on(mock: &Mock, profiler: &Profiler, name: &str, device: usize) -> Self {
        let stream = mock.new_queue_on(device);
        Self {
            track: profiler.track(name, &Queue::from_backend(stream.clone())),
            mock: mock.clone(),
            profiler: profiler.clone(),
            stream,
        }
    }

    /// One region around one kernel.
    fn kernel(&self, name: &str, time: Duration) {
        self.track.time(name, || self.stream.launch(time));
    }
}
