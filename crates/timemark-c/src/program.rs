//! The regions that need no profiler, track or queue. While nothing records, each is one load.

use std::sync::atomic::Ordering::Relaxed;

use timemark::{Track, demand, program_track};

use crate::guard::act;
use crate::region::timemark_region;
use crate::text::Text;

#[inline]
fn with_track<T>(body: impl FnOnce(&Track) -> T) {
    if demand().load(Relaxed) != 0 {
        act(|| Ok(_ = program_track().map(body)));
    }
}

/// Opens a region around all that this thread launches, on any stream, until its `timemark_pop`.
/// A library can leave these in. They record only once something asks for a profile: `timemark run`,
/// a variable that prints or saves, or a call of `timemark_profiler_global`.
#[unsafe(no_mangle)]
extern "C" fn timemark_push(name: Text<'_>) {
    with_track(move |track| track.begin(None, &name.lossy()));
}

/// Closes the region that this thread pushed last. With none, it does nothing.
#[unsafe(no_mangle)]
extern "C" fn timemark_pop() {
    with_track(Track::end);
}

/// Ends one step of the program's main loop, if `timemark_push` records.
#[unsafe(no_mangle)]
extern "C" fn timemark_next_step() {
    with_track(|_| timemark::step());
}

/// As `timemark_push`, with a handle that closes it. Null, and no failure, if nothing records.
#[unsafe(no_mangle)]
extern "C" fn timemark_program_region(name: Text<'_>) -> Option<Box<timemark_region>> {
    let mut region = None;
    with_track(|track| region = Some(timemark_region(track.region(&name.lossy())).into()));
    region
}

/// A byte that is 0 while these calls would do nothing. Read it atomically, to save making them.
#[unsafe(no_mangle)]
extern "C" fn timemark_demand() -> *const u8 {
    demand().as_ptr()
}
