//! Each case's time by timemark, by plain events and by CUPTI.

use std::time::{Duration, Instant};

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use serde::Serialize;
use serde_json::{Value, json};
use timemark::{Bench, CacheMode, Suite};
use timemark_tests::cupti::{Cupti, KernelRecord};

use crate::cases;
use crate::gpu::{Gpu, Launcher};
use crate::{Result, micros};

/// Of plain events, and of CUPTI.
const LAUNCHES: usize = 101;
/// As timemark and Triton flush.
const FLUSH_BYTES: usize = 256 << 20;

/// What one tool made of one case.
#[derive(Debug, Serialize)]
struct Reading {
    tool: String,
    case: String,
    us: f64,
    wall_s: f64,
}

type Cases = [(String, Launcher)];

/// One process's readings, and its warm results as a saved suite.
pub(crate) fn run(gpu: &Gpu) -> Result<Value> {
    let launchers = cases::all()
        .into_iter()
        .map(|case| Ok((case.name.clone(), gpu.launcher(&case)?)));
    let cases = &Result::<Vec<_>>::from_iter(launchers)?;
    let (mut readings, mut suites) = (Vec::new(), Vec::new());
    // With default settings. The first case's wall time holds the warm-up.
    let bench = Bench::new(&gpu.queue);
    for cache in [CacheMode::Warm, CacheMode::Cold] {
        let mut suite = Suite::new();
        readings.extend(read_all(
            &format!("timemark {cache}"),
            cases,
            |name, launch| {
                let result = bench.cache(cache).run(name, launch)?;
                suite.push(result.clone());
                Ok(result.time())
            },
        )?);
        eprintln!("{suite}");
        suites.push(suite);
    }
    readings.extend(events(gpu, cases)?);
    // After timemark's own readings, because CUPTI stays attached.
    let cupti = Cupti::load()?;
    readings.extend(references(gpu, &cupti, cases)?);
    readings.extend(read_all("timemark under CUPTI", cases, |name, launch| {
        let mut time = Duration::ZERO;
        cupti.kernels(|| {
            time = bench.samples(LAUNCHES, LAUNCHES).run(name, launch)?.time();
            Ok(())
        })?;
        Ok(time)
    })?);
    Ok(json!({
        "device": gpu.queue.info().device().name(),
        "driver": gpu.queue.info().device().driver(),
        "readings": readings,
        "suite": String::from_utf8(suites[0].to_bytes())?,
    }))
}

fn read_all(
    tool: &str,
    cases: &Cases,
    mut read: impl FnMut(&str, &Launcher) -> Result<Duration>,
) -> Result<Vec<Reading>> {
    let timed = cases.iter().map(|(name, launch)| {
        let began = Instant::now();
        Ok(Reading {
            tool: tool.to_owned(),
            case: name.clone(),
            us: micros(read(name, launch)?),
            wall_s: began.elapsed().as_micros() as f64 / 1e6,
        })
    });
    timed.collect()
}

/// An event, the launch, an event and a wait, as most programs time a kernel.
fn events(gpu: &Gpu, cases: &Cases) -> Result<Vec<Reading>> {
    let event = || gpu.stream.context().new_event(Some(CU_EVENT_DEFAULT));
    let (start, end) = (event()?, event()?);
    read_all("events", cases, |_, launch| {
        let times = (0..LAUNCHES).map(|_| {
            start.record(&gpu.stream)?;
            launch()?;
            end.record(&gpu.stream)?;
            Ok(Duration::from_secs_f32(start.elapsed_ms(&end)? / 1e3))
        });
        Ok(median(times.collect::<Result<_>>()?))
    })
}

/// One launch at a time, with a warm cache and after each tool's flush.
fn references(gpu: &Gpu, cupti: &Cupti, cases: &Cases) -> Result<Vec<Reading>> {
    let l2_bytes = gpu.queue.info().device().cache_bytes();
    let l2_bytes = l2_bytes.ok_or("the device does not tell its cache's size")? as usize;
    let mut scratch = gpu.stream.alloc_zeros::<u8>(FLUSH_BYTES.max(l2_bytes))?;
    let mut readings = Vec::new();
    for (tool, flush_bytes) in [
        ("CUPTI warm", 0),
        ("CUPTI cold", FLUSH_BYTES),
        ("CUPTI nvbench", l2_bytes),
    ] {
        readings.extend(read_all(tool, cases, |name, launch| {
            let records = cupti.kernels(|| {
                for _ in 0..LAUNCHES {
                    if flush_bytes > 0 {
                        let mut flushed = scratch.slice_mut(..flush_bytes);
                        gpu.stream.memset_zeros(&mut flushed)?;
                    }
                    launch()?;
                    gpu.stream.synchronize()?;
                }
                Ok(())
            })?;
            // cuBLAS may split a product in two kernels.
            let each = records.len() / LAUNCHES;
            if each == 0 || !records.len().is_multiple_of(LAUNCHES) {
                return Err(format!("CUPTI saw {} kernels of {name}", records.len()).into());
            } else if each > 1 {
                eprintln!("{name} is {each} kernels, whose times are summed");
            }
            let sum = |launch: &[KernelRecord]| launch.iter().map(KernelRecord::duration).sum();
            Ok(median(records.chunks(each).map(sum).collect()))
        })?);
    }
    Ok(readings)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}
