//! The part of the run that is recorded, from `--delay` and `--duration`.

use std::time::{Duration, SystemTime};
use std::{env, thread};

use timemark::Profiler;
use timemark::process::{self, run};

/// Pauses `profiler` until the window opens, and ends it when that closes.
pub(crate) fn start(profiler: &'static Profiler) {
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
        if let Some(opens) = opens {
            sleep_until(opens);
            process::unless_ending(|| {
                profiler.reset();
                profiler.set_enabled(true);
            });
        }
        if let Some(closes) = closes {
            sleep_until(closes);
            process::unless_ending(|| close(profiler));
        }
    };
    if let Err(error) = process::spawn(Box::new(follow)) {
        profiler.note(format_args!(
            "cannot start a thread ({error}), so --delay and --duration have no effect"
        ));
        profiler.set_enabled(true);
    }
}

/// Saves the profile as it is now, for good.
fn close(profiler: &Profiler) {
    profiler.set_enabled(false);
    process::end(None);
}

fn moment(variable: &str) -> Option<SystemTime> {
    let since_epoch = Duration::from_nanos(env::var(variable).ok()?.parse().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(since_epoch)
}

fn sleep_until(moment: SystemTime) {
    thread::sleep(moment.duration_since(SystemTime::now()).unwrap_or_default());
}
