//! The one part of the run that is recorded: by the clock, or as the program asks.

use std::time::{Duration, SystemTime};
use std::{env, thread};

use timemark::Profiler;
use timemark::process::{self, run};

/// Pauses the profiler until the window opens, and ends it when that closes.
pub(crate) fn start(profiler: &Profiler) {
    if env::var_os(run::ON_REQUEST).is_some() {
        #[cfg(feature = "cupti")]
        timemark::cuda::on_profiler_request(|on| if on { open() } else { close() });
        return profiler.set_enabled(false);
    }
    let (opens, closes) = (moment(run::FROM), moment(run::UNTIL));
    let is_past = |moment: SystemTime| moment <= SystemTime::now();
    if closes.is_some_and(is_past) {
        return profiler.set_enabled(false);
    }
    let opens = opens.filter(|&opens| !is_past(opens));
    if opens.is_none() && closes.is_none() {
        return;
    }
    profiler.set_enabled(opens.is_none());
    let follow = move || {
        opens.into_iter().map(sleep_until).for_each(|()| open());
        closes.into_iter().map(sleep_until).for_each(|()| close());
    };
    if let Err(error) = process::spawn(Box::new(follow)) {
        profiler.note(format_args!(
            "cannot start a thread ({error}), so --delay and --duration have no effect"
        ));
        profiler.set_enabled(true);
    }
}

fn open() {
    let profiler = Profiler::global();
    if !process::is_ending() && !profiler.is_enabled() {
        profiler.reset();
        profiler.set_enabled(true);
    }
}

/// Saves the profile, for good, once the work so far has run.
fn close() {
    let profiler = Profiler::global();
    if !process::is_ending() && profiler.is_enabled() {
        profiler.set_enabled(false);
        process::end_soon();
    }
}

fn moment(variable: &str) -> Option<SystemTime> {
    let since_epoch = Duration::from_nanos(env::var(variable).ok()?.parse().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(since_epoch)
}

fn sleep_until(moment: SystemTime) {
    thread::sleep(moment.duration_since(SystemTime::now()).unwrap_or_default());
}
