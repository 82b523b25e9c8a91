//! What a result says of a sustained load, of a second process, and of neither.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use timemark::{Bench, BenchResult};

use crate::cases::Case;
use crate::gpu::{Gpu, Launcher};
use crate::{Result, micros};

const LIGHT_RUNS: usize = 20;
const LOOP_TIME: Duration = Duration::from_secs(3);
const LAUNCHES_BETWEEN_WAITS: u32 = 50;

pub(crate) fn run(gpu: &Gpu, mut neighbour: Command) -> Result<Value> {
    let bench = Bench::new(&gpu.queue);
    let light = gpu.launcher(&Case::vector("saxpy", 1 << 22))?;
    let alone = (0..LIGHT_RUNS).map(|_| Ok(shown(&Bench::new(&gpu.queue).run("alone", &light)?)));
    let alone = Result::<Value>::from_iter(alone)?;

    let mut neighbour = neighbour
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let ready = neighbour
        .stdout
        .take()
        .ok_or("the neighbour has no stdout")?;
    BufReader::new(ready).read_line(&mut String::new())?;
    let shared = bench.run("shared", &light);
    // This closes its stdin.
    neighbour.wait()?;

    let product = gpu.launcher(&Case::bf16_product(8192))?;
    let from_rest = bench.run("from rest", &product)?;
    let began = Instant::now();
    let sustained = bench.sustained().run("sustained", &product)?;
    let sustained_s = began.elapsed().as_secs_f64();
    let loop_after = looped(gpu, &product)?;
    thread::sleep(Duration::from_secs(2));
    Ok(json!({
        "alone": alone,
        "shared": shown(&shared?),
        "from_rest": shown(&from_rest),
        "sustained": shown(&sustained),
        "sustained_s": sustained_s,
        "loop_after_us": micros(loop_after),
        "loop_from_rest_us": micros(looped(gpu, &product)?),
    }))
}

/// Keeps the device busy, from a line on stdout until stdin ends.
pub(crate) fn neighbour(gpu: &Gpu) -> Result<()> {
    let launch = gpu.launcher(&Case::vector("saxpy", 1 << 24))?;
    let waiter = thread::spawn(|| io::stdin().read_to_end(&mut Vec::new()));
    println!("ready");
    while !waiter.is_finished() {
        launch()?;
        gpu.stream.synchronize()?;
    }
    Ok(())
}

/// The host's time for each launch of a plain loop.
fn looped(gpu: &Gpu, launch: &Launcher) -> Result<Duration> {
    let (began, mut launches) = (Instant::now(), 0);
    while began.elapsed() < LOOP_TIME {
        (0..LAUNCHES_BETWEEN_WAITS).try_for_each(|_| launch())?;
        gpu.stream.synchronize()?;
        launches += LAUNCHES_BETWEEN_WAITS;
    }
    Ok(began.elapsed() / launches)
}

fn shown(result: &BenchResult) -> Value {
    eprintln!("{result}, mean {:?}", result.mean());
    let warnings = result
        .warnings()
        .iter()
        .map(|warning| format!("{warning:?}"));
    json!({
        "us": micros(result.time()),
        "clock_mhz": result.conditions().and_then(|seen| seen.clock_mhz()),
        "warnings": Vec::from_iter(warnings),
    })
}
