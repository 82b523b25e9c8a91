//! What `timemark run`, the library that it injects, and a program's own copies of timemark agree on.
//!
//! The injected copy holds the process's tracer, and saves the run's profile. Any other is a guest.
//! Its profilers go on as they would, and repeat their calls and steps in the injected copy.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{env, ptr};

use rustc_hash::FxHashMap;

use super::fork::PerProcess;
use crate::lock::lock;
use crate::thread;

/// The variable with the path of the injected library.
pub const LIBRARY: &str = "TIMEMARK_RUN_LIBRARY";
/// The injected copy's `TIMEMARK_SAVE`.
pub const SAVE: &str = "TIMEMARK_RUN_SAVE";
/// The name of the region whose calls are steps.
pub const STEP: &str = "TIMEMARK_RUN_STEP";
/// When recording begins, in nanoseconds since 1970.
pub const FROM: &str = "TIMEMARK_RUN_FROM";
/// When it ends.
pub const UNTIL: &str = "TIMEMARK_RUN_UNTIL";
/// Set if the program's `cudaProfilerStart` and `cudaProfilerStop` begin and end it.
pub const ON_REQUEST: &str = "TIMEMARK_RUN_ON_REQUEST";
/// Set if PyTorch's operators get rows.
pub const OPERATORS: &str = "TIMEMARK_RUN_OPERATORS";

/// That of the library's calls, which timemark-run's `api` describes.
pub const VERSION: u32 = 1;
/// The room that a caller gives a parent.
pub const PARENT_BYTES: usize = 128;

static IS_INJECTED: AtomicBool = AtomicBool::new(false);

/// Makes this copy the injected one. It comes before any profiler.
pub fn become_injected() {
    IS_INJECTED.store(true, Relaxed);
}

pub(crate) fn is_injected() -> bool {
    IS_INJECTED.load(Relaxed)
}

/// The injected library, as a guest sees it.
pub(crate) struct Injected {
    open: unsafe extern "C" fn(*const u8, usize, *const Place, bool) -> *mut c_void,
    close: unsafe extern "C" fn(*mut c_void, bool),
    rename: unsafe extern "C" fn(*mut c_void, *const u8, usize),
    parent: unsafe extern "C" fn(*const c_void, *mut Place),
    step: extern "C" fn(u64),
}

type Place = [u8; PARENT_BYTES];
/// A guest's call: the number of its profiler, and its id there.
type Key = (u32, u64);

/// The injected copy's region for a guest's open call.
struct Twin {
    region: *mut c_void,
    thread: u64,
}

// SAFETY: the library takes a region on any thread.
unsafe impl Send for Twin {}

impl Injected {
    /// `None` unless this copy is a guest.
    pub(crate) fn get() -> Option<&'static Self> {
        static LOADED: OnceLock<Option<Injected>> = OnceLock::new();
        (!is_injected()).then(|| LOADED.get_or_init(Self::load).as_ref())?
    }

    #[cfg(not(target_os = "linux"))]
    fn load() -> Option<Self> {
        env::var_os(LIBRARY).and(None)
    }

    #[cfg(target_os = "linux")]
    #[expect(clippy::missing_transmute_annotations, reason = "the fields' types")]
    fn load() -> Option<Self> {
        use std::ffi::{CStr, CString};
        use std::mem::transmute;

        let path = CString::new(env::var_os(LIBRARY)?.into_encoded_bytes()).ok()?;
        // SAFETY: it takes a plain number. Whoever starts a setuid program may not choose its code.
        if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
            return None;
        }
        // SAFETY: the command named its library, whose calls of this version have these types.
        unsafe {
            let library = ptr::NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_NOW))?;
            let call =
                |name: &CStr| ptr::NonNull::new(libc::dlsym(library.as_ptr(), name.as_ptr()));
            let version: extern "C" fn() -> u32 = transmute(call(c"timemark_run_version")?);
            (version() == VERSION).then_some(Self {
                open: transmute(call(c"timemark_run_open")?),
                close: transmute(call(c"timemark_run_close")?),
                rename: transmute(call(c"timemark_run_rename")?),
                parent: transmute(call(c"timemark_run_parent")?),
                step: transmute(call(c"timemark_run_step")?),
            })
        }
    }

    /// Repeats the opening of the call `key`, inside the call `parent` of the same profiler.
    #[cold]
    pub(crate) fn open(&self, key: Key, name: &str, parent: Option<u64>, is_detached: bool) {
        let (thread, mut place) = (thread::id(), [0; PARENT_BYTES]);
        let is_placed = {
            let twins = lock(twins());
            let parent = parent.and_then(|id| twins.get(&(key.0, id)));
            // On its parent's thread it nests in whatever is innermost, such as a range of NVTX.
            let parent = parent.filter(|parent| is_detached || parent.thread != thread);
            // SAFETY: the lock keeps the region open, and the place has room.
            parent.inspect(|parent| unsafe { (self.parent)(parent.region, &mut place) });
            parent.is_some() || is_detached
        };
        let place = if is_placed { &place } else { ptr::null() };
        // SAFETY: the name has that length, and the place is null, zeros or the library's.
        let region = unsafe { (self.open)(name.as_ptr(), name.len(), place, is_detached) };
        if !region.is_null() {
            lock(twins()).insert(key, Twin { region, thread });
        }
    }

    #[cold]
    pub(crate) fn close(&self, key: Key, is_cancelled: bool) {
        let twin = lock(twins()).remove(&key);
        // SAFETY: the region was open, and nothing else has it now.
        twin.inspect(|twin| unsafe { (self.close)(twin.region, is_cancelled) });
    }

    pub(crate) fn rename(&self, key: Key, name: &str) {
        if let Some(twin) = lock(twins()).get(&key) {
            // SAFETY: the lock keeps the region open, and the name has that length.
            unsafe { (self.rename)(twin.region, name.as_ptr(), name.len()) };
        }
    }

    pub(crate) fn step<T>(&self, profiler: &T) {
        (self.step)(ptr::from_ref(profiler).addr() as u64);
    }
}

fn twins() -> &'static Mutex<FxHashMap<Key, Twin>> {
    static TWINS: PerProcess<Mutex<FxHashMap<Key, Twin>>> = PerProcess::new();
    TWINS.get_or_init(Mutex::default)
}
