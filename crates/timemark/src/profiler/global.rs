//! The one profiler of a process, and the regions that need no profiler, track or queue.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::control::Profiler;
use super::output::Output;
use super::region::Region;
use super::track::Track;
use crate::Queue;
use crate::process::PerProcess;
use crate::process::run::Injected;

/// Whether something has asked for a profile: one of the three below.
static DEMAND: AtomicU8 = AtomicU8::new(UNKNOWN);
const NONE: u8 = 0;
const UNKNOWN: u8 = 1;
const ASKED: u8 = 2;

impl Profiler {
    /// One profiler [`from_env`](Self::from_env) for the whole process, which ends when that does.
    /// The child of a `fork` gets one of its own. From its first use on, [`region`] records.
    ///
    /// If it is to print or save, an exit with status 0 waits for the devices up to a minute
    /// without progress, and a failure waits a second. That comes before other exit handlers and
    /// static destructors, because drivers shut down in those. The program's exit status, its
    /// signal and its own handlers stay the same. If such a handler exits while it has interrupted
    /// timemark under a lock, the exit takes 2 s longer, and the last periodic save stands.
    pub fn global() -> &'static Self {
        static GLOBAL: PerProcess<Profiler> = PerProcess::new();
        GLOBAL.get_or_init(|| {
            let profiler = Self::from_env();
            DEMAND.store(if profiler.is_enabled() { ASKED } else { NONE }, Relaxed);
            profiler
        })
    }
}

/// The track of [`region`]: that of [`Profiler::global`] on [`Queue::all`], named `program`. `None`
/// until something asks for a profile.
#[inline(always)]
pub fn program_track() -> Option<&'static Track> {
    (DEMAND.load(Relaxed) != NONE).then(track_if_asked)?
}

/// A byte that is 0 while [`program_track`] is known to be `None`, for the C library.
#[doc(hidden)]
#[inline(always)]
pub fn demand() -> &'static AtomicU8 {
    &DEMAND
}

fn track_if_asked() -> Option<&'static Track> {
    static TRACK: PerProcess<Track> = PerProcess::new();
    if DEMAND.load(Relaxed) == UNKNOWN {
        match Output::is_asked_for() || Injected::get().is_some() {
            true => _ = Profiler::global(),
            false => _ = DEMAND.compare_exchange(UNKNOWN, NONE, Relaxed, Relaxed),
        }
    }
    let make = || Profiler::global().track("program", &Queue::all());
    (DEMAND.load(Relaxed) == ASKED).then(|| TRACK.get_or_init(make))
}

/// Opens a region around all that this thread launches, on any queue. It closes when it is dropped.
///
/// A library can leave such regions in. They record only once something asks for a profile:
/// `timemark run`, a variable that prints or saves, or the program's call of [`Profiler::global`].
///
/// ```
/// let profiler = timemark::Profiler::global();
/// for _ in 0..10 {
///     let _region = timemark::region("forces");
///     // launch
///     timemark::step();
/// }
/// assert_eq!(profiler.finish().region("forces").unwrap().calls(), 10);
/// ```
#[inline(always)]
pub fn region(name: &str) -> Region {
    let open = |track: &'static Track| Region::nested(Cow::Borrowed(&track.0), name, None);
    program_track().map_or_else(Region::inert, open)
}

/// Ends one step of the program's main loop, as [`Profiler::step`] does, if [`region`] records.
#[inline(always)]
pub fn step() {
    if program_track().is_some() {
        Profiler::global().step();
    }
}
