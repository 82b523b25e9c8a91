//! Whether memory and cost stay flat over long and hostile runs. Linux only.
//!
//! `cargo bench -p timemark --bench long_runs`

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use timemark::mock::Mock;
use timemark::{Profiler, Queue, RegionStats};

#[derive(Clone, Copy, Debug)]
enum Load {
    Regions,
    Names,
    Tracks,
    /// 100,000 regions open inside each other, and then both tracks and names.
    Everything,
}

/// The host, or a mock's one queue or all of them.
#[derive(Clone, Copy, Debug, PartialEq)]
enum On {
    Host,
    Marks,
    All,
}

/// Each with its size.
const LOADS: [(Load, u64); 4] = [
    (Load::Regions, 100_000_000),
    (Load::Names, 1_000_000),
    (Load::Tracks, 1_000_000),
    (Load::Everything, 2_000_000),
];
const QUEUES: [On; 3] = [On::Host, On::Marks, On::All];

fn run(load: Load, on: On, count: u64) -> Result<(), Box<dyn Error>> {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    let stream = mock.new_queue();
    let queue = match on {
        On::Host => Queue::host(),
        On::Marks => Queue::wrap(&stream)?,
        On::All => mock.all(),
    };
    let work = || {
        if on != On::Host {
            stream.launch(Duration::from_micros(10));
            mock.advance(Duration::from_micros(11));
        }
    };
    let track = profiler.track("compute", &queue);
    let new_track = |call| profiler.track(&format!("request {call}"), &queue);
    if let Load::Everything = load {
        let open = Vec::from_iter((0..100_000).map(|_| track.region("deep")));
        open.into_iter().rev().for_each(drop);
    }
    let tenths: [Duration; 10] = std::array::from_fn(|tenth| {
        let start = Instant::now();
        for call in tenth as u64 * count / 10..(tenth as u64 + 1) * count / 10 {
            match load {
                Load::Regions => track.time("work", work),
                Load::Everything if call < count / 2 => new_track(call).time("work", work),
                Load::Tracks => new_track(call).time("work", work),
                Load::Names | Load::Everything => track.time(&format!("request {call}"), work),
            }
            if call % 100 == 99 {
                profiler.step();
            }
        }
        start.elapsed()
    });

    let timed: u64 = profiler
        .finish()
        .regions()
        .iter()
        .map(RegionStats::timed)
        .sum();
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let peak_kib: f64 = peak
        .ok_or("no VmHWM")?
        .trim_end_matches("kB")
        .trim()
        .parse()?;
    println!(
        "{:<11}{:<6}{count:>11}{timed:>11}{:>10.1}{:>9.0}{:>22.2}",
        format!("{load:?}"),
        format!("{on:?}"),
        peak_kib / 1024.0,
        tenths.iter().sum::<Duration>().as_nanos() as f64 / count as f64,
        tenths[9].div_duration_f64(tenths[1]),
    );
    Ok(())
}

/// How long `step()` takes beside periodic saves, once every row's history and totals are full.
fn periodic_save() {
    for spans in [0, 100_000] {
        let profiler = Profiler::from_env();
        profiler.keep_timeline(spans);
        let track = profiler.track("compute", &Queue::host());
        let names = Vec::from_iter((0..450).map(|row| format!("region {row}")));
        let (mut steps, mut regions) = (Vec::new(), Vec::new());
        for step in 0..5000 {
            let start = Instant::now();
            names.iter().for_each(|name| track.time(name, || {}));
            let recorded = Instant::now();
            profiler.step();
            if step >= 2000 {
                steps.push(recorded.elapsed());
                regions.push(recorded - start);
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        for (what, mut times) in [("step()", steps), ("its 450 regions", regions)] {
            times.sort_unstable();
            let (median, longest) = (times[times.len() / 2], times[times.len() - 1]);
            println!(
                "Beside saves, with {spans} spans: {what} {median:.1?}, at most {longest:.1?}"
            );
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    // The peak belongs to a process, so each case gets its own.
    if let Ok(index) = env::var("LONG_RUNS_CASE") {
        let index: usize = index.parse()?;
        let Some(&(load, count)) = LOADS.get(index / QUEUES.len()) else {
            periodic_save();
            return Ok(());
        };
        return run(load, QUEUES[index % QUEUES.len()], count);
    }
    println!(
        "{:<17}{:>11}{:>11}{:>10}{:>9}{:>22}",
        "", "calls", "timed", "peak MiB", "ns each", "last / second tenth"
    );
    let folder = tempfile::tempdir()?;
    for index in 0..=LOADS.len() * QUEUES.len() {
        let status = Command::new(env::current_exe()?)
            .env("LONG_RUNS_CASE", index.to_string())
            .env("TIMEMARK_SAVE", folder.path().join("run.json"))
            .env("TIMEMARK_SAVE_EVERY", "200ms")
            .status()?;
        if !status.success() {
            return Err(format!("case {index} ended with {status}").into());
        }
    }
    Ok(())
}
