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
}

/// The load, whether it is on a mock device or on the host, and its size.
const CASES: [(Load, bool, u64); 6] = [
    (Load::Regions, false, 100_000_000),
    (Load::Regions, true, 100_000_000),
    (Load::Names, false, 1_000_000),
    (Load::Names, true, 1_000_000),
    (Load::Tracks, false, 1_000_000),
    (Load::Tracks, true, 1_000_000),
];

fn run(load: Load, on_mock: bool, count: u64) -> Result<(), Box<dyn Error>> {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    let stream = mock.new_queue();
    let queue = if on_mock {
        Queue::wrap(&stream)?
    } else {
        Queue::host()
    };
    let work = || {
        if on_mock {
            stream.launch(Duration::from_micros(10));
            mock.advance(Duration::from_micros(11));
        }
    };
    let track = profiler.track("compute", &queue);
    let tenths: [Duration; 10] = std::array::from_fn(|tenth| {
        let start = Instant::now();
        for call in tenth as u64 * count / 10..(tenth as u64 + 1) * count / 10 {
            match load {
                Load::Regions => track.time("work", work),
                Load::Names => track.time(&format!("request {call}"), work),
                Load::Tracks => profiler
                    .track(&format!("request {call}"), &queue)
                    .time("work", work),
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
        "{:<9}{:<6}{count:>11}{timed:>11}{:>10.1}{:>9.0}{:>22.2}",
        format!("{load:?}"),
        if on_mock { "mock" } else { "host" },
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
        let Some(&(load, on_mock, count)) = CASES.get(index.parse::<usize>()?) else {
            periodic_save();
            return Ok(());
        };
        return run(load, on_mock, count);
    }
    println!(
        "{:<15}{:>11}{:>11}{:>10}{:>9}{:>22}",
        "", "calls", "timed", "peak MiB", "ns each", "last / second tenth"
    );
    let folder = tempfile::tempdir()?;
    for index in 0..=CASES.len() {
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
