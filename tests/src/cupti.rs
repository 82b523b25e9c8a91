//! CUPTI's kernel records: the reference that timemark's readings are held against.
//!
//! The library is loaded at run time from the loader's path, or from the file that
//! `CUPTI_LIBRARY` names. Tracing slows launches, and CUPTI stays attached to the process
//! afterwards, so take timemark's own readings first.

use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, mem, ptr};

use libloading::Library;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Status = u32;
type Callback = extern "C" fn(*mut c_void, u32, u32, *const c_void);
type Request = extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Complete = extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

const LIBRARY_NAMES: [&str; 4] = [
    "libcupti.so",
    "libcupti.so.13",
    "libcupti.so.12",
    "libcupti.so.11.8",
];
const NO_MORE_RECORDS: Status = 12;
const CONCURRENT_KERNEL: u32 = 10;
/// Copies, fills, and copies between devices.
const COPIES: [u32; 3] = [1, 2, 22];
const DRIVER_API: u32 = 1;
/// How the names of the driver's calls that launch work begin.
const LAUNCHES: [&str; 4] = ["cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset"];
const MOST_CALLS: u32 = 2048;
const FLUSH_FORCED: u32 = 1;
/// In `u64`s, because CUPTI wants its buffers aligned to 8 bytes.
const BUFFER_WORDS: usize = 1 << 18;

/// The records that CUPTI has handed back, with their count of bytes.
static FILLED: Mutex<Vec<(Box<[u64]>, usize)>> = Mutex::new(Vec::new());
/// Buffers to lend again, as timemark does. A new one would cost a launch its page faults.
static SPARE: Mutex<Vec<Box<[u64]>>> = Mutex::new(Vec::new());
/// CUPTI traces the whole process, so one trace runs at a time.
static TRACING: Mutex<()> = Mutex::new(());

/// The fields that every kernel record since `CUpti_ActivityKernel8` begins with.
#[repr(C)]
struct RecordHead {
    kind: u32,
    configuration: [u32; 3],
    start_ns: u64,
    end_ns: u64,
    shape: [u32; 15],
    correlation: u32,
    name_and_latencies: [u64; 6],
    node: u64,
}

/// One execution of a kernel, on CUPTI's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelRecord {
    /// When the kernel began.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
    /// The number of the call that launched it, and its index in a graph. They rise in that order.
    pub launch: (u32, u32),
}

impl KernelRecord {
    /// How long the kernel ran.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.end_ns - self.start_ns)
    }
}

/// Has timemark take CUPTI out of the process, whoever brought it in. `step` launches and waits.
#[cfg(feature = "cuda")]
pub fn unload(step: impl Fn()) -> Result<()> {
    use timemark::backend::{Activity, Moment, Rest, TraceSink};

    struct Deaf;
    impl TraceSink for Deaf {
        fn add(&self, _: &[Activity]) {}
        fn complete_before(&self, _: Moment) {}
        fn lose(&self, _: timemark::Error) {}
    }
    let tracer = timemark::cuda::trace(std::sync::Arc::new(Deaf))?;
    loop {
        match tracer.rest()? {
            Rest::Leaving => step(),
            Rest::Stays(why) => return Err(format!("CUPTI stays, since {why}").into()),
            _ => return Ok(()),
        }
    }
}

/// The kernels of `work`, which waits for them. As for a tracer, CUPTI records copies and fills too,
/// and calls back at each launch.
pub fn bare_records(work: impl FnOnce()) -> Result<Vec<KernelRecord>> {
    let work = || {
        work();
        Ok(())
    };
    // Loaded each time, since timemark registers callbacks of its own.
    let cupti = Cupti::load()?;
    cupti.with_callbacks(|| cupti.with_kinds(&COPIES, || cupti.kernels(work)))
}

/// The loaded library.
#[derive(Debug)]
pub struct Cupti {
    subscribe: unsafe extern "C" fn(*mut *mut c_void, Callback, *mut c_void) -> Status,
    unsubscribe: unsafe extern "C" fn(*mut c_void) -> Status,
    enable_callback: unsafe extern "C" fn(u32, *mut c_void, u32, u32) -> Status,
    callback_name: unsafe extern "C" fn(u32, u32, *mut *const c_char) -> Status,
    enable: unsafe extern "C" fn(u32) -> Status,
    disable: unsafe extern "C" fn(u32) -> Status,
    flush_all: unsafe extern "C" fn(u32) -> Status,
    next_record: unsafe extern "C" fn(*mut u8, usize, *mut *const RecordHead) -> Status,
}

impl Cupti {
    /// Loads CUPTI, for good.
    pub fn load() -> Result<Self> {
        let names = match env::var("CUPTI_LIBRARY") {
            Ok(path) => vec![path],
            Err(_) => LIBRARY_NAMES.map(String::from).to_vec(),
        };
        // SAFETY: CUPTI's initialisers have no preconditions.
        let open = |name: &String| unsafe { Library::new(name) }.ok();
        let library = names.iter().find_map(open).ok_or_else(|| {
            format!("none of {names:?} could be loaded; set CUPTI_LIBRARY to the path of libcupti")
        })?;
        let library: &'static Library = Box::leak(Box::new(library));
        // SAFETY: each type is that of the call in `cupti_activity.h`.
        let (cupti, register) = unsafe {
            let cupti = Self {
                subscribe: *library.get("cuptiSubscribe")?,
                unsubscribe: *library.get("cuptiUnsubscribe")?,
                enable_callback: *library.get("cuptiEnableCallback")?,
                callback_name: *library.get("cuptiGetCallbackName")?,
                enable: *library.get("cuptiActivityEnable")?,
                disable: *library.get("cuptiActivityDisable")?,
                flush_all: *library.get("cuptiActivityFlushAll")?,
                next_record: *library.get("cuptiActivityGetNextRecord")?,
            };
            let register: unsafe extern "C" fn(Request, Complete) -> Status =
                *library.get("cuptiActivityRegisterCallbacks")?;
            (cupti, register)
        };
        // SAFETY: both callbacks are functions, which live as long as the process.
        check("cuptiActivityRegisterCallbacks", unsafe {
            register(lend_buffer, take_buffer)
        })?;
        Ok(cupti)
    }

    /// Records the kernels that the process runs during `work`, in the order that they began.
    /// `work` must wait for its kernels before it returns.
    pub fn kernels(&self, work: impl FnOnce() -> Result<()>) -> Result<Vec<KernelRecord>> {
        let _tracing = lock(&TRACING);
        let worked = self.with_kinds(&[CONCURRENT_KERNEL], work);
        // SAFETY: the call takes a plain integer.
        check("cuptiActivityFlushAll", unsafe {
            (self.flush_all)(FLUSH_FORCED)
        })?;
        let filled = mem::take(&mut *lock(&FILLED));
        worked?;

        let mut records = Vec::new();
        for (mut buffer, valid_bytes) in filled {
            self.read(&mut buffer, valid_bytes, &mut records)?;
        }
        records.sort_unstable();
        Ok(records)
    }

    /// Runs `work` with a callback that does nothing at each launch of a kernel, a copy or a graph.
    pub fn with_callbacks<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        extern "C" fn ignore(_: *mut c_void, _: u32, _: u32, _: *const c_void) {}
        let mut subscriber = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        check("cuptiSubscribe", unsafe {
            (self.subscribe)(&mut subscriber, ignore, ptr::null_mut())
        })?;
        let enable = |call| {
            // SAFETY: the subscriber is ours.
            check("cuptiEnableCallback", unsafe {
                (self.enable_callback)(1, subscriber, DRIVER_API, call)
            })
        };
        let mut launches = (0..MOST_CALLS).filter(|&call| self.is_launch(call));
        let worked = launches.try_for_each(enable).and_then(|()| work());
        // SAFETY: the subscriber is ours.
        check("cuptiUnsubscribe", unsafe {
            (self.unsubscribe)(subscriber)
        })?;
        worked
    }

    fn is_launch(&self, call: u32) -> bool {
        let mut name = ptr::null();
        // SAFETY: the pointer is to a local, and an unknown call is an error.
        if unsafe { (self.callback_name)(DRIVER_API, call, &mut name) } != 0 || name.is_null() {
            return false;
        }
        // SAFETY: CUPTI gives a static, terminated string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        LAUNCHES.iter().any(|start| name.starts_with(start))
    }

    fn with_kinds<T>(&self, kinds: &[u32], work: impl FnOnce() -> Result<T>) -> Result<T> {
        let switch = |name, call: unsafe extern "C" fn(u32) -> Status| {
            // SAFETY: the call takes a plain integer.
            (kinds.iter()).try_for_each(|&kind| check(name, unsafe { call(kind) }))
        };
        switch("cuptiActivityEnable", self.enable)?;
        let worked = work();
        switch("cuptiActivityDisable", self.disable).and(worked)
    }

    fn read(&self, buffer: &mut [u64], bytes: usize, into: &mut Vec<KernelRecord>) -> Result<()> {
        let mut record = ptr::null();
        loop {
            // SAFETY: CUPTI filled `bytes` of the buffer; `record` is null or its last answer.
            match unsafe { (self.next_record)(buffer.as_mut_ptr().cast(), bytes, &mut record) } {
                NO_MORE_RECORDS => return Ok(()),
                status => check("cuptiActivityGetNextRecord", status)?,
            }
            // SAFETY: it points into the buffer, and every record begins with its kind.
            if COPIES.contains(&unsafe { record.cast::<u32>().read_unaligned() }) {
                continue;
            }
            // SAFETY: no other kind is enabled.
            let head = unsafe { record.read_unaligned() };
            if head.kind != CONCURRENT_KERNEL || head.start_ns == 0 || head.end_ns < head.start_ns {
                return Err("CUPTI gave an incomplete record; wait for the kernels".into());
            }
            into.push(KernelRecord {
                start_ns: head.start_ns,
                end_ns: head.end_ns,
                launch: (head.correlation, head.node as u32),
            });
        }
    }
}

extern "C" fn lend_buffer(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    let spare = lock(&SPARE).pop();
    let words = Box::into_raw(spare.unwrap_or_else(|| vec![0; BUFFER_WORDS].into()));
    // SAFETY: CUPTI passes three places to write to.
    unsafe {
        *buffer = words.cast();
        *bytes = BUFFER_WORDS * size_of::<u64>();
        *most_records = 0; // As many as fit.
    }
}

extern "C" fn take_buffer(_: *mut c_void, _: u32, buffer: *mut u8, _: usize, valid_bytes: usize) {
    let words = ptr::slice_from_raw_parts_mut(buffer.cast::<u64>(), BUFFER_WORDS);
    // SAFETY: CUPTI returns, once, a buffer that `lend_buffer` made.
    let words = unsafe { Box::from_raw(words) };
    if valid_bytes > 0 {
        let valid = &words[..valid_bytes.div_ceil(size_of::<u64>())];
        lock(&FILLED).push((valid.into(), valid_bytes));
    }
    lock(&SPARE).push(words);
}

fn check(call: &str, status: Status) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(format!("{call} returned {status}; is another profiler attached?").into()),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
