//! Outside Linux an exit is handled, with no status, and a signal leaves the last periodic save.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(super) fn spawn(run: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("timemark".into()).spawn(run)
}

pub(super) fn worked(_: &JoinHandle<()>) -> Option<Duration> {
    None
}

pub(super) fn is_interrupted() -> bool {
    true
}

#[cfg(not(any(unix, windows)))]
pub(super) fn watch_exit() {}

#[cfg(any(unix, windows))]
pub(super) fn watch_exit() {
    extern "C" fn at_exit() {
        super::Keeper::get().inspect(|keeper| keeper.exit(0));
    }

    // SAFETY: the C library runs it before it unloads this one.
    unsafe { libc::atexit(at_exit) };
}

pub(super) fn watch_signals() {}
