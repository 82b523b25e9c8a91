//! What each entry runs under, in a form for each thing that one returns.
//!
//! It stops a panic. It also knows when a signal handler, or the `exit` that one calls, comes in
//! while its thread is inside another entry. That entry may hold a lock and will not go on, so then
//! nothing is recorded, changed or freed.

use std::any::{Any, type_name};
use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
use std::time::Duration;

use timemark::process;

use crate::status::{Failure, Outcome, timemark_status};
use crate::text::Text;

struct Entries {
    is_inside: Cell<bool>,
    count: Cell<u64>,
}

thread_local! {
    static ENTRIES: Entries = const { Entries { is_inside: Cell::new(false), count: Cell::new(0) } };
}

#[inline]
fn guard<T>(body: impl FnOnce() -> Outcome<T>) -> Result<T, timemark_status> {
    ENTRIES.with(|entries| {
        entries.within(true, || {
            // The library's locks ignore poison, so its handles stay usable after a panic.
            let outcome = catch_unwind(AssertUnwindSafe(body));
            entries.count.set(entries.count.get() + 1);
            if entries.count.get().is_power_of_two() {
                process::stay_first();
            }
            (outcome.unwrap_or_else(|payload| Err(bug(&*payload)))).map_err(Failure::record)
        })
    })
}

impl Entries {
    #[inline]
    fn within<T>(&self, is_inside: bool, body: impl FnOnce() -> T) -> T {
        let before = self.is_inside.replace(is_inside);
        compiler_fence(SeqCst);
        let result = body();
        compiler_fence(SeqCst);
        self.is_inside.set(before);
        result
    }
}

#[inline]
fn is_interrupted() -> bool {
    ENTRIES.with(|entries| entries.is_inside.get())
}

/// For the program's own function that an entry calls, and which may call others.
pub(crate) fn call_back<T>(function: impl FnOnce() -> T) -> T {
    ENTRIES.with(|entries| entries.within(false, function))
}

#[cold]
fn bug(payload: &dyn Any) -> Failure {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref().copied());
    let message = format!(
        "timemark met a bug of its own ({}); please report it",
        text.unwrap_or("no message")
    );
    Failure::Other(timemark_status::TIMEMARK_INTERNAL, message)
}

/// For an entry that returns a status.
#[inline]
pub(crate) fn act(body: impl FnOnce() -> Outcome) -> timemark_status {
    if is_interrupted() {
        // A failure would be thrown in C++, perhaps from a destructor.
        std::mem::forget(body);
        return timemark_status::TIMEMARK_OK;
    }
    guard(body).err().unwrap_or(timemark_status::TIMEMARK_OK)
}

/// As [`act`], where only a null `handle` can fail.
#[inline]
pub(crate) fn act_on<H>(handle: Option<H>, body: impl FnOnce(H)) -> timemark_status {
    act(|| given(handle).map(body))
}

/// For an entry that returns a new handle, or null.
#[inline]
pub(crate) fn make<T>(body: impl FnOnce() -> Outcome<T>) -> Option<Box<T>> {
    guard(body).ok().map(Box::new)
}

/// As [`make`], for what takes a profiler's locks. An interrupted thread gets `instead`.
#[inline]
pub(crate) fn make_or<T>(
    instead: impl FnOnce() -> Option<T>,
    body: impl FnOnce() -> Outcome<T>,
) -> Option<Box<T>> {
    match is_interrupted() {
        true => instead().map(Box::new),
        false => make(body),
    }
}

/// For an entry that returns a figure or a text of `handle`.
pub(crate) fn read<H, T: Unknown>(handle: Option<H>, body: impl FnOnce(H) -> Option<T>) -> T {
    let value = guard(|| Ok(handle.and_then(body)));
    value.ok().flatten().unwrap_or(T::UNKNOWN)
}

/// As [`read`], for a time.
pub(crate) fn read_ns<H>(handle: Option<H>, body: impl FnOnce(H) -> Option<Duration>) -> i64 {
    read(handle, |handle| body(handle).map(nanos))
}

/// For an entry that waits for or polls a time, and leaves it in `out`.
pub(crate) fn measure(
    out: Option<&mut i64>,
    body: impl FnOnce() -> Outcome<Option<Duration>>,
) -> timemark_status {
    let time = guard(body);
    if let Some(out) = out {
        *out = time.ok().flatten().map_or(i64::UNKNOWN, nanos);
    }
    time.err().unwrap_or(timemark_status::TIMEMARK_OK)
}

/// For an entry that frees `handle`.
#[inline]
pub(crate) fn free<T>(handle: Option<Box<T>>) {
    if handle.is_some() {
        act_on(handle, drop);
    }
}

#[inline]
pub(crate) fn given<H>(handle: Option<H>) -> Outcome<H> {
    handle.ok_or_else(|| {
        let path = type_name::<H>().trim_end_matches('>');
        Failure::NullHandle(path.rsplit("::").next().unwrap_or(path))
    })
}

pub(crate) fn given_path(path: Text<'_>) -> Outcome<PathBuf> {
    path.path()
        .ok_or_else(|| Failure::misuse("the path is null; name a file"))
}

fn nanos(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// What C reads where there is no answer.
pub(crate) trait Unknown {
    const UNKNOWN: Self;
}

macro_rules! unknown {
    ($($type:ty = $value:expr),*) => {
        $(impl Unknown for $type { const UNKNOWN: Self = $value; })*
    };
}

// Not NaN, which a program built with `-ffast-math` cannot test for.
unknown!(i64 = -1, f64 = -1.0, u64 = 0, usize = 0, bool = false);
unknown!(Text<'_> = Text::EMPTY, *const c_void = ptr::null());

impl<T> Unknown for *mut T {
    const UNKNOWN: Self = ptr::null_mut();
}
