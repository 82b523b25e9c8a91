//! The one guard for `fork` and exit. It is not public API: the C and Python layers use it.
//!
//! Until a profiler is asked to print or save, or has a budget, there is no thread and no handler
//! but a count of forks. From then on one thread, the `keeper`, does every `Duty`. An exit or a
//! signal may come in the middle of anything, so their handlers only wake that thread and wait for
//! it. They take no lock and allocate nothing.

#![expect(unsafe_code, reason = "handlers are set through the C library")]

mod fork;
mod keeper;
mod notices;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod os;
pub mod run;
mod share;
mod time;

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use timemark_report::Profile;
use timemark_report::raw::{self, ProfileData};

pub(crate) use self::fork::without_fork;
pub use self::fork::{Birth, PerProcess};
use self::keeper::System;
pub(crate) use self::keeper::{Duty, Ending, Keeper, on_disk};
pub(crate) use self::notices::is_capture_announced;
pub use self::notices::notify;
pub use self::share::{check_budget, share};
pub use self::time::duration;

/// The C library keeps each exit handler for good, at 32 bytes.
const MAX_HANDLERS: u32 = 1 << 16;

static INTERRUPT: OnceLock<fn() -> bool> = OnceLock::new();

/// Has the keeper see to `duty` from now on.
pub(crate) fn adopt(duty: Arc<dyn Duty>) -> io::Result<()> {
    let system = System {
        spawn: |run| os::spawn(Box::new(run)),
        worked: os::worked,
        is_interrupted: os::is_interrupted,
        renew: || {
            os::watch_signals();
            register();
        },
    };
    Keeper::start(system)?.add(duty);
    os::watch_signals();
    stay_first();
    Ok(())
}

/// Ends the process's profilers on this thread, for a runtime that shuts down before `exit`.
/// `failure` says why the run failed.
pub fn end(failure: Option<String>) {
    if let Some(keeper) = Keeper::get() {
        keeper.end_here(failure);
    }
}

/// Starts a thread that takes none of the program's signals.
///
/// # Errors
///
/// If the system refuses one.
pub fn spawn(run: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    os::spawn(run).map(drop)
}

/// Whether the process's profilers have been told to end, after which drivers may be gone.
pub fn is_ending() -> bool {
    Keeper::get().is_some_and(Keeper::is_ending)
}

/// Has the keeper end the process's profilers, while the program goes on.
pub fn end_soon() {
    Keeper::get().inspect(|keeper| keeper.ask());
}

/// Does what `exit` would, for a process that is about to call `_exit`.
pub fn before_hard_exit(status: i32) {
    Keeper::get().inspect(|keeper| keeper.exit(status));
}

/// Whether any profiler of this process prints or saves.
pub fn is_guarded() -> bool {
    Keeper::get().is_some()
}

/// The profile for a signal handler whose thread was interrupted inside the profiler.
pub fn unreadable_profile() -> Profile {
    let failure = "a signal interrupted the profiler, and its handler asked for the profile";
    raw::labelled_profile(ProfileData {
        failure: Some(failure.to_owned()),
        ..ProfileData::default()
    })
}

/// Makes each wait for a device ask `is_interrupted` now and then, and give up if it says so.
pub fn set_interrupt(is_interrupted: fn() -> bool) {
    INTERRUPT.get_or_init(|| is_interrupted);
}

pub(crate) fn is_interrupted() -> bool {
    !is_keeper()
        && INTERRUPT
            .get()
            .is_some_and(|is_interrupted| is_interrupted())
}

/// Whether this is the keeper's thread, on which none of the user's code may run.
pub(crate) fn is_keeper() -> bool {
    keeper::is_this_thread()
}

/// Puts our exit handler ahead of the others, and keeps it there if this thread calls `exit`.
///
/// It must run before a driver, its runtime and CUPTI shut down. Each of them registers a handler
/// at some first use, and handlers run newest first.
pub fn stay_first() {
    /// `exit` destroys its thread's values before it runs any handler.
    struct LastChance;

    impl Drop for LastChance {
        fn drop(&mut self) {
            register();
        }
    }

    thread_local!(static LAST_CHANCE: LastChance = const { LastChance });
    if is_guarded() {
        register();
        _ = LAST_CHANCE.try_with(|_| ());
    }
}

fn register() {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    if is_guarded() && COUNT.load(Relaxed) < MAX_HANDLERS {
        COUNT.fetch_add(1, Relaxed);
        os::watch_exit();
    }
}
