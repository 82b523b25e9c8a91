//! What Python's hooks and a program's own copies of timemark call, after they have loaded the
//! library at `TIMEMARK_RUN_LIBRARY`.
//!
//! ```c
//! uint32_t timemark_run_version(void);
//! void *timemark_run_open(const char *name, size_t bytes, const void *parent, bool is_detached);
//! void timemark_run_close(void *region, bool is_cancelled);
//! void timemark_run_rename(void *region, const char *name, size_t bytes);
//! void timemark_run_parent(const void *region, void *parent);   // 128 bytes
//! void timemark_run_step(uint64_t source);
//! void timemark_run_notify(uint32_t notice);
//! void timemark_run_end(const char *failure, size_t bytes);
//! ```
//!
//! Any thread may call any of them, and none fails. Text is UTF-8, and names are taken as they are.
//! All but the first and the last two start the session, which loads CUPTI: Python's hooks call none
//! before PyTorch has loaded its own.

use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::panic::catch_unwind;
use std::slice;

use timemark::Parent;
use timemark::process::{self, Birth, run};

use crate::session::{Open, Place, with_session};

/// A place in the tree, in a caller's [`run::PARENT_BYTES`] of any alignment. It is plain data,
/// which may be copied and may outlive its region. Zeros are the top.
#[repr(C)]
struct Stored {
    is_known: bool,
    parent: MaybeUninit<(Birth, Parent)>,
}

const _: () = assert!(size_of::<Stored>() <= run::PARENT_BYTES);

/// It changes when a call does. A caller that expects another leaves the library alone.
#[unsafe(no_mangle)]
extern "C" fn timemark_run_version() -> u32 {
    run::VERSION
}

/// Opens a region around what this thread launches. It may return null, which the others take.
///
/// It opens in `parent`, or with none in this thread's innermost region. The thread's later regions
/// nest in it, unless it `is_detached`.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_run_open(
    name: *const u8,
    bytes: usize,
    parent: *const Stored,
    is_detached: bool,
) -> Option<Box<Open>> {
    // SAFETY: the caller gives that many bytes.
    let name = unsafe { text(name, bytes) };
    let parent = (!parent.is_null()).then(|| {
        // SAFETY: it is zeros, or was written by `timemark_run_parent`.
        let Stored { is_known, parent } = unsafe { parent.read_unaligned() };
        // SAFETY: a known one was written.
        let (birth, parent) = is_known.then(|| unsafe { parent.assume_init() })?;
        birth.is_here().then_some(parent)
    });
    with_session(|session| {
        let place = match (parent, is_detached) {
            (None, false) => Place::Nested,
            (None, true) => Place::Detached(session.track.current()),
            (Some(parent), false) => Place::Under(parent),
            (Some(parent), true) => Place::Detached(parent),
        };
        Box::new(session.open(&name, place))
    })
}

/// Closes a region, once, in any order and on any thread. One that `is_cancelled` is not counted.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn timemark_run_close(region: Option<Box<Open>>, is_cancelled: bool) {
    if let Some(region) = region.filter(|_| is_cancelled) {
        with_session(|_| region.cancel());
    }
}

/// Counts an open region's call under another name.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_run_rename(region: Option<&mut Open>, name: *const u8, bytes: usize) {
    if let Some(open) = region.filter(|open| open.is_here()) {
        // SAFETY: the caller gives that many bytes.
        with_session(|_| open.region.rename(&unsafe { text(name, bytes) }));
    }
}

/// Writes the place of an open `region`, or with none that of this thread's innermost.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_run_parent(region: Option<&Open>, parent: *mut Stored) {
    let found = with_session(|session| match region {
        Some(open) => open.is_here().then(|| open.region.as_parent())?,
        None => session.track.current(),
    });
    let found = found.flatten().map(|parent| (Birth::now(), parent));
    let stored = Stored {
        is_known: found.is_some(),
        parent: found.map_or(MaybeUninit::zeroed(), MaybeUninit::new),
    };
    // SAFETY: the caller gives room for it.
    unsafe { parent.write_unaligned(stored) };
}

/// Ends a step. Only the first `source` is heard, and none under `--step`. A program's own
/// profiler is its address.
#[unsafe(no_mangle)]
extern "C" fn timemark_run_step(source: u64) {
    with_session(|session| session.step(source));
}

/// Tells the tracer of a capture or of another profiler, as [`process::notify`] does.
#[unsafe(no_mangle)]
extern "C" fn timemark_run_notify(notice: u32) {
    _ = catch_unwind(|| process::notify(notice));
}

/// Saves now, for a runtime that ends with no `exit`. A `failure` says why the run failed.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_run_end(failure: *const u8, bytes: usize) {
    // SAFETY: the caller gives that many bytes.
    let failure = (bytes > 0).then(|| unsafe { text(failure, bytes) }.into_owned());
    _ = catch_unwind(|| process::end(failure));
}

/// # Safety
///
/// `text` is null, or has `bytes` that are alive for `'a`.
unsafe fn text<'a>(text: *const u8, bytes: usize) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { slice::from_raw_parts(text, bytes) });
    String::from_utf8_lossy(text.unwrap_or_default())
}
