use std::ffi::{c_int, c_void};
use std::time::Duration;

use timemark::{Bench, BenchError, CacheMode};

use crate::bench_result::timemark_bench_result;
use crate::guard::{act, act_on, call_back, free, given, make};
use crate::queue::timemark_queue;
use crate::status::{Failure, timemark_status};
use crate::text::Text;

/// Measures the device time of a piece of work, without the host's launch delay. An option
/// changes the handle that it is given.
pub(crate) struct timemark_bench(Bench);

/// Launches a benchmark's work, or sets it up, and returns 0. Any other value ends the run. It
/// must return: no exception or `longjmp` may leave it.
type timemark_work = Option<unsafe extern "C" fn(data: *mut c_void) -> c_int>;

/// The state of the device's cache at the start of each sample.
#[repr(i32)]
enum timemark_cache_mode {
    /// As the previous sample left it.
    TIMEMARK_CACHE_WARM = 0,
    /// Flushed, outside the timed span.
    TIMEMARK_CACHE_COLD = 1,
}

fn set(
    bench: Option<&mut timemark_bench>,
    option: impl FnOnce(&Bench) -> Bench,
) -> timemark_status {
    act_on(bench, |bench| bench.0 = option(&bench.0))
}

impl From<BenchError<c_int, c_int>> for Failure {
    fn from(error: BenchError<c_int, c_int>) -> Self {
        match error {
            BenchError::Timing(error) => error.into(),
            own => Self::Other(timemark_status::TIMEMARK_WORK_FAILED, own.to_string()),
        }
    }
}

/// A benchmark of work that is launched on `queue`.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_new(queue: Option<&timemark_queue>) -> Option<Box<timemark_bench>> {
    make(|| Ok(timemark_bench(Bench::new(&given(queue)?.0))))
}

/// A copy with options of its own, which shares the warm-up and the calibration.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_clone(bench: Option<&timemark_bench>) -> Option<Box<timemark_bench>> {
    make(|| Ok(timemark_bench(given(bench)?.0.clone())))
}

/// States the bytes that one run of the work reads and writes.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_bytes(
    bench: Option<&mut timemark_bench>,
    bytes: u64,
) -> timemark_status {
    set(bench, |bench| bench.bytes(bytes))
}

/// States the floating-point operations of one run of the work.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_flops(
    bench: Option<&mut timemark_bench>,
    flops: u64,
) -> timemark_status {
    set(bench, |bench| bench.flops(flops))
}

/// Sets a named parameter, which tells the cases of a sweep apart.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_param(
    bench: Option<&mut timemark_bench>,
    name: Text<'_>,
    value: Text<'_>,
) -> timemark_status {
    set(bench, |bench| bench.param(&name.lossy(), value.lossy()))
}

/// Chooses a `timemark_cache_mode`. The default is warm.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_cache(
    bench: Option<&mut timemark_bench>,
    mode: i32,
) -> timemark_status {
    act(|| {
        let bench = given(bench)?;
        // C may pass any number, so the argument is not of the enum's type.
        bench.0 = bench.0.cache(match mode {
            _ if mode == timemark_cache_mode::TIMEMARK_CACHE_WARM as i32 => CacheMode::Warm,
            _ if mode == timemark_cache_mode::TIMEMARK_CACHE_COLD as i32 => CacheMode::Cold,
            _ => {
                return Err(Failure::misuse(
                    "pass TIMEMARK_CACHE_WARM or TIMEMARK_CACHE_COLD",
                ));
            }
        });
        Ok(())
    })
}

/// Limits the wall time spent sampling one case.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_budget_ns(
    bench: Option<&mut timemark_bench>,
    time_ns: u64,
) -> timemark_status {
    set(bench, |bench| bench.budget(Duration::from_nanos(time_ns)))
}

/// Takes at least `min` valid samples and at most `max`.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_samples(
    bench: Option<&mut timemark_bench>,
    min: usize,
    max: usize,
) -> timemark_status {
    set(bench, |bench| bench.samples(min, max))
}

/// Sets how long the device is kept busy before the first case, so that its clocks rise.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_warm_up_ns(
    bench: Option<&mut timemark_bench>,
    time_ns: u64,
) -> timemark_status {
    set(bench, |bench| bench.warm_up(Duration::from_nanos(time_ns)))
}

/// Uses no gate, as other profilers and debuggers need. The time then includes the launch delay.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_ungated(bench: Option<&mut timemark_bench>) -> timemark_status {
    set(bench, |bench| bench.ungated())
}

/// Does not look for work on other streams, which could spoil a capture that another thread begins.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_own_queue_only(bench: Option<&mut timemark_bench>) -> timemark_status {
    set(bench, |bench| bench.own_queue_only())
}

/// Measures the work as it runs in a long loop, at the clocks that the device can hold.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_sustained(bench: Option<&mut timemark_bench>) -> timemark_status {
    set(bench, |bench| bench.sustained())
}

/// Also asks the vendor which kernels the work runs. On CUDA this loads CUPTI.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_time_kernels(bench: Option<&mut timemark_bench>) -> timemark_status {
    set(bench, |bench| bench.time_kernels())
}

/// Measures what `work(data)` launches on the queue, and blocks until it has. `work` is called many
/// times, on this thread, and should only enqueue.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_bench_run(
    bench: Option<&timemark_bench>,
    name: Text<'_>,
    work: timemark_work,
    data: *mut c_void,
) -> Option<Box<timemark_bench_result>> {
    // SAFETY: the same promise.
    unsafe { timemark_bench_run_with_setup(bench, name, None, work, data) }
}

/// As `timemark_bench_run`, with a call of `setup(data)`, if it is not null, before each of `work`.
/// The setup is not timed, and may block.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_bench_run_with_setup(
    bench: Option<&timemark_bench>,
    name: Text<'_>,
    setup: timemark_work,
    work: timemark_work,
    data: *mut c_void,
) -> Option<Box<timemark_bench_result>> {
    // SAFETY: C passes functions that take `data`.
    let run = |callback: unsafe extern "C" fn(_) -> _| call_back(|| unsafe { callback(data) });
    let call = |callback: timemark_work| match callback.map(run) {
        None | Some(0) => Ok(()),
        Some(code) => Err(code),
    };
    make(|| {
        let bench = &given(bench)?.0;
        if work.is_none() {
            return Err(Failure::misuse(
                "the work is null; pass a function that launches it",
            ));
        }
        Ok(bench
            .run_with_setup(&name.lossy(), &mut (), |()| call(setup), |()| call(work))?
            .into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn timemark_bench_free(bench: Option<Box<timemark_bench>>) {
    free(bench);
}
