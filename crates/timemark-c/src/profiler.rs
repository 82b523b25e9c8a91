use std::ptr;

use timemark::process::{self, PerProcess};
use timemark::{Profile, Profiler};

use crate::guard::{act, act_on, free, given, make, make_or, read};
use crate::limits::timemark_limits;
use crate::profile::timemark_profile;
use crate::queue::timemark_queue;
use crate::status::timemark_status;
use crate::text::Text;

/// Times named, nested regions on any number of queues. Recording never waits for a device, and
/// what goes wrong on one is counted in the profile.
// The flag marks the global one, which the caller does not own.
pub(crate) struct timemark_profiler(pub(crate) Profiler, bool);

impl From<Profiler> for timemark_profiler {
    fn from(profiler: Profiler) -> Self {
        Self(profiler, false)
    }
}

fn profile(
    profiler: Option<&timemark_profiler>,
    read: fn(&Profiler) -> Profile,
) -> Option<Box<timemark_profile>> {
    let unreadable = || Some(process::unreadable_profile().into());
    make_or(unreadable, || Ok(read(&given(profiler)?.0).into()))
}

/// A profiler that is on, unless the variable `TIMEMARK` is `off`.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_new() -> Option<Box<timemark_profiler>> {
    make(|| Ok(Profiler::new().into()))
}

/// As `timemark_profiler_new`, with other limits.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_with_limits(
    limits: Option<&timemark_limits>,
) -> Option<Box<timemark_profiler>> {
    make(|| Ok(Profiler::with_limits(given(limits)?.0.clone()).into()))
}

/// A profiler that is set up by the `TIMEMARK_*` variables. It prints and saves as they ask, in
/// `timemark_finish`, when it is freed, or at exit.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_from_env() -> Option<Box<timemark_profiler>> {
    make(|| Ok(Profiler::from_env().into()))
}

/// The process's own profiler, set up by those variables too. At exit it prints and saves as they
/// ask, unless nothing has happened since its last `timemark_finish`. Freeing it does nothing.
/// From its first use on, `timemark_push` records, on its track "program".
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_global() -> *mut timemark_profiler {
    static GLOBAL: PerProcess<timemark_profiler> = PerProcess::new();
    read(Some(&GLOBAL), |global| {
        let make = || timemark_profiler(Profiler::global().clone(), true);
        Some(ptr::from_ref(global.get_or_init(make)).cast_mut())
    })
}

/// Turns recording on or off. `TIMEMARK=off` overrides it.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_set_enabled(
    profiler: Option<&timemark_profiler>,
    enabled: bool,
) -> timemark_status {
    act_on(profiler, |profiler| profiler.0.set_enabled(enabled))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_is_enabled(profiler: Option<&timemark_profiler>) -> bool {
    read(profiler, |profiler| Some(profiler.0.is_enabled()))
}

/// Times one step in each `steps`; 0 and 1 time them all. Totals become estimates.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_sample_every(
    profiler: Option<&timemark_profiler>,
    steps: u64,
) -> timemark_status {
    act_on(profiler, |profiler| profiler.0.sample_every(steps))
}

/// Keeps what timing costs under `wall_share` of the time, such as 0.01, by timing only bursts of
/// steps. Totals become estimates. 1 lifts the limit.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_limit_cost(
    profiler: Option<&timemark_profiler>,
    wall_share: f64,
) -> timemark_status {
    act(|| {
        let share = timemark::process::check_budget(wall_share)?;
        given(profiler).map(|profiler| profiler.0.limit_cost(share))
    })
}

/// Times only the outer `levels` of nesting. Deeper regions are counted, and place no marks.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_time_to_depth(
    profiler: Option<&timemark_profiler>,
    levels: usize,
) -> timemark_status {
    act_on(profiler, |profiler| profiler.0.time_to_depth(levels))
}

/// Asks the vendor for each region's busy time and kernels. On CUDA this loads CUPTI.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_time_kernels(
    profiler: Option<&timemark_profiler>,
    on: bool,
) -> timemark_status {
    act_on(profiler, |profiler| profiler.0.time_kernels(on))
}

/// Makes regions opened during a CUDA graph's capture time each of its replays.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_time_graphs(
    profiler: Option<&timemark_profiler>,
    on: bool,
) -> timemark_status {
    act_on(profiler, |profiler| profiler.0.time_graphs(on))
}

/// Keeps the latest `spans` spans of each device, for a trace. The default is 0.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_keep_timeline(
    profiler: Option<&timemark_profiler>,
    spans: usize,
) -> timemark_status {
    act_on(profiler, |profiler| profiler.0.keep_timeline(spans))
}

/// Labels every profile from now on. The label "rank" names this process in a job.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_label(
    profiler: Option<&timemark_profiler>,
    key: Text<'_>,
    value: Text<'_>,
) -> timemark_status {
    act_on(profiler, |profiler| {
        profiler.0.label(&key.lossy(), value.lossy())
    })
}

/// Ends one step of the program's main loop. Does not wait for a device.
#[unsafe(no_mangle)]
extern "C" fn timemark_step(profiler: Option<&timemark_profiler>) -> timemark_status {
    act_on(profiler, |profiler| profiler.0.step())
}

/// Discards every call opened so far, and restarts the wall time: for the end of a warm-up.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_reset(profiler: Option<&timemark_profiler>) -> timemark_status {
    act_on(profiler, |profiler| profiler.0.reset())
}

/// Waits for the marks on `queue` and lets go of it. Its stream may then be destroyed.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_forget(
    profiler: Option<&timemark_profiler>,
    queue: Option<&timemark_queue>,
) -> timemark_status {
    act(|| {
        given(profiler)?.0.forget(&given(queue)?.0);
        Ok(())
    })
}

/// The profile so far, with unfinished calls shown as open or pending. Does not wait for a device.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_snapshot(
    profiler: Option<&timemark_profiler>,
) -> Option<Box<timemark_profile>> {
    profile(profiler, Profiler::snapshot)
}

/// The calls that finished since the last take or reset. Does not wait for a device.
#[unsafe(no_mangle)]
extern "C" fn timemark_profiler_take(
    profiler: Option<&timemark_profiler>,
) -> Option<Box<timemark_profile>> {
    profile(profiler, Profiler::take)
}

/// Blocks until the regions closed so far have run, and returns the profile. Recording may go on.
#[unsafe(no_mangle)]
extern "C" fn timemark_finish(
    profiler: Option<&timemark_profiler>,
) -> Option<Box<timemark_profile>> {
    profile(profiler, Profiler::finish)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_profiler_free(profiler: *mut timemark_profiler) {
    // SAFETY: C passes null or a live handle.
    if unsafe { profiler.as_ref() }.is_some_and(|&timemark_profiler(_, is_global)| !is_global) {
        // SAFETY: every handle but the global one is a box, which C gives up here.
        free(Some(unsafe { Box::from_raw(profiler) }));
    }
}
