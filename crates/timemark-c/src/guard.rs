//! The one guard against panics, in a form for each thing that an entry returns.

use std::any::{Any, type_name};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::ptr;
use std::time::Duration;

use crate::status::{Failure, Outcome, timemark_status};
use crate::text::Text;

#[inline]
fn guard<T>(body: impl FnOnce() -> Outcome<T>) -> Result<T, timemark_status> {
    // The library's locks ignore poison, so its handles stay usable after a panic.
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|payload| Err(bug(&*payload)))
        .map_err(Failure::record)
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
