//! What `Bench` promises beyond one reading: a hidden host, a sure race and a seen change.

use std::error::Error;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use timemark::{Bench, Compare, Queue, Suite};
use timemark_tests::opencl::{NVIDIA, Rig};

use crate::cases::Case;
use crate::gpu::Gpu;
use crate::{Result, micros};

const REPEATS: usize = 20;
const VARIANTS: usize = 200;

pub(crate) fn run(gpu: &Gpu) -> Result<Value> {
    Ok(json!({ "races": races(gpu)?, "host_sleep": host_sleep(gpu)?, "changes": changes(gpu)? }))
}

/// The time of three spins, without and with a sleep of 1 ms before the launch.
fn host_sleep(gpu: &Gpu) -> Result<Value> {
    let (cuda, mut rows) = (Bench::new(&gpu.queue), Vec::new());
    for us in [2, 10, 100] {
        let launch = gpu.launcher(&Case::spin(us * 1000))?;
        let times = awake_and_asleep(&cuda, &launch)?;
        rows.push(json!({ "backend": "CUDA", "spin_us": us, "us": times }));
    }
    let name = gpu.queue.info().device().name();
    if !timemark::opencl::devices().is_ok_and(|all| all.iter().any(|one| one.name() == name)) {
        eprintln!("OpenCL does not list {name}, so its rows are left out");
        return Ok(rows.into());
    }
    let rig = Rig::new(NVIDIA);
    let (spinner, opencl) = (rig.spinner(), Bench::new(&Queue::wrap(&rig.queue)?));
    for us in [2, 10, 100] {
        let launch = || Ok(spinner.spin(&rig.queue, Duration::from_micros(us)));
        let times = awake_and_asleep(&opencl, launch)?;
        rows.push(json!({ "backend": "OpenCL", "spin_us": us, "us": times }));
    }
    Ok(rows.into())
}

fn awake_and_asleep<T>(bench: &Bench, launch: impl Fn() -> Result<T>) -> Result<[f64; 2]> {
    let awake = bench.run("awake", &launch)?;
    let asleep = bench.run("asleep", || {
        thread::sleep(Duration::from_millis(1));
        launch()
    })?;
    eprintln!("{awake}\n{asleep}");
    Ok([micros(awake.time()), micros(asleep.time())])
}

/// Races of spins of 10 us, of which one is 3% shorter. Each has a new `Bench`, so its wall time
/// holds a warm-up.
fn races(gpu: &Gpu) -> Result<Value> {
    let usual = gpu.launcher(&Case::spin(10_000))?;
    let faster = gpu.launcher(&Case::spin(9_700))?;
    let races = (0..REPEATS).map(|repeat| {
        let fastest = repeat * VARIANTS / REPEATS;
        let mut variants = [&usual; VARIANTS];
        variants[fastest] = &faster;
        let began = Instant::now();
        let race = Bench::new(&gpu.queue).race("spin", &variants, |launch| launch())?;
        Ok(json!({
            "found": race.winner() == Some(fastest) && race.ties().is_empty(),
            "wall_s": began.elapsed().as_micros() as f64 / 1e6,
        }))
    });
    races.collect()
}

/// Whether `compare` fails a run with 10% more work, and one with 10% less.
fn changes(gpu: &Gpu) -> Result<Value> {
    let run = |percent: u32| -> Result<Suite> {
        let bench = Bench::new(&gpu.queue);
        let cases = [
            ("spin", Case::spin(100 * percent)),
            ("saxpy", Case::vector("saxpy", (1 << 24) / 100 * percent)),
        ];
        let results = cases.map(|(name, case)| Ok(bench.run(name, gpu.launcher(&case)?)?));
        results.into_iter().collect()
    };
    let usual = run(100)?;
    let fails = |percent| {
        Ok::<_, Box<dyn Error>>(Compare::new().suites([&usual], [&run(percent)?])?.failed())
    };
    Ok(json!({ "slower_fails": fails(110)?, "faster_fails": fails(90)? }))
}
