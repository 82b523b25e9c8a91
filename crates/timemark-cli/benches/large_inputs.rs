//! The command on a large job: 1,000 rank files, and a timeline of a million spans. Linux only.
//!
//! `cargo bench -p timemark-cli --bench large_inputs`

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use timemark::mock::Mock;
use timemark::{Profile, Profiler, Queue};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 5;

/// Ten regions of nine children each, in every step. No two calls take the same time.
fn profile(rank: u64, steps: usize, timeline: usize) -> Result<Profile> {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    let mut rng = fastrand::Rng::with_seed(rank);
    profiler.label("rank", rank);
    profiler.keep_timeline(timeline);
    let stream = mock.new_queue();
    let track = profiler.track("compute", &Queue::wrap(&stream)?);
    let names = Vec::from_iter((0..10).map(|index| format!("region {index}")));
    for _ in 0..steps {
        for outer in &names {
            let _outer = track.region(outer);
            for inner in &names[1..] {
                let time = Duration::from_nanos(rng.u64(90_000..110_000));
                track.time(inner, || stream.launch(time));
                mock.advance(Duration::from_micros(5));
            }
        }
        stream.synchronize();
        profiler.step();
    }
    Ok(profiler.finish())
}

/// The least time of several rounds, in seconds.
fn seconds<T>(mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    (0..ROUNDS).try_fold(f64::MAX, |least, _| {
        let start = Instant::now();
        work()?;
        Ok(least.min(start.elapsed().as_secs_f64()))
    })
}

/// Runs the command in `folder`, and returns its seconds and its peak memory in MiB.
fn measure(folder: &Path, args: &[&str]) -> Result<(f64, f64)> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_timemark"));
    command
        .args(args)
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let time = seconds(|| {
        Ok(command
            .status()?
            .success()
            .then_some(())
            .ok_or("the command failed")?)
    })?;

    // The peak that a parent is told on exit includes its own, so it is read while the child runs.
    let mut child = command.spawn()?;
    let mut peak_kib = 0.0;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        if let Some(line) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            peak_kib = line.trim_end_matches("kB").trim().parse()?;
        }
    }
    Ok((time, peak_kib / 1024.0))
}

fn show(ranks: u64) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let template = folder.path().join("run-{rank}.json");
    let files = (0..ranks).map(|rank| Ok(profile(rank, 100, 0)?.save(&template)?));
    let files: Vec<_> = files.collect::<Result<_>>()?;
    let (time, peak_mib) = measure(folder.path(), &["show", "."])?;
    let peer = seconds(|| {
        files.iter().try_fold(0, |bytes, file| {
            let text = fs::read_to_string(file)?;
            serde_json::from_str::<serde_json::Value>(&text)?;
            Ok(bytes + text.len())
        })
    })?;
    println!(
        "show, {ranks} files: {time:.3} s, {peak_mib:.0} MiB; {:.2} times parsing them as plain JSON",
        time / peer
    );

    let args = ["show", ".", "--format", "html"];
    let (page_time, peak_mib) = measure(folder.path(), &args)?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_timemark"));
    let page = command.args(args).current_dir(&folder).output()?.stdout;
    println!(
        "page, {ranks} files: {page_time:.3} s, {peak_mib:.0} MiB; {:.2} times that parsing; it has {:.2} MiB",
        page_time / peer,
        page.len() as f64 / f64::from(1 << 20)
    );
    Ok(time)
}

fn trace(spans: usize) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let profile = profile(0, spans / 100, spans)?;
    assert_eq!(profile.timeline().map(|kept| kept.len()), Some(spans));
    profile.save(folder.path().join("run.json"))?;
    let (time, peak_mib) = measure(folder.path(), &["trace", "run.json", "-o", "trace.json"])?;
    let bytes = fs::read(folder.path().join("trace.json"))?;
    let peer = seconds(|| {
        let mut file = File::create(folder.path().join("copy.json"))?;
        file.write_all(&bytes)?;
        Ok(file.sync_data()?)
    })?;
    println!(
        "trace, {spans} spans: {time:.3} s, {peak_mib:.0} MiB; {:.2} times writing its {} MB to disk",
        time / peer,
        bytes.len() / 1_000_000
    );
    Ok(time)
}

fn main() -> Result<()> {
    // `cargo test --benches` runs this too, unoptimized and without the flag.
    let scale = if std::env::args().any(|arg| arg == "--bench") {
        100
    } else {
        1
    };
    let (small, large) = (show(scale)?, show(10 * scale)?);
    println!(
        "ten times the files take {:.1} times as long",
        large / small
    );
    let spans = 1000 * scale as usize;
    let (small, large) = (trace(spans)?, trace(10 * spans)?);
    println!(
        "ten times the spans take {:.1} times as long",
        large / small
    );
    Ok(())
}
