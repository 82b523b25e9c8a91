use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::sync::{LazyLock, Mutex, Once};

use crate::{lock, setting};

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
}

static COUNTS: LazyLock<Mutex<BTreeMap<String, i64>>> = LazyLock::new(|| {
    if setting("REPORT").is_some() {
        atexit(report);
    }
    Mutex::new(
        ["calls", "live", "violations"]
            .map(|name| (name.into(), 0))
            .into(),
    )
});

extern "C" fn report() {
    for (name, count) in lock(&COUNTS).iter() {
        eprintln!("sim: {name}={count}");
    }
}

/// Adds `change` to the count `name`, and returns the sum.
pub fn add(name: &str, change: i64) -> i64 {
    let mut counts = lock(&COUNTS);
    let count = counts.entry(name.to_owned()).or_default();
    *count += change;
    *count
}

/// Starts each of these counts at 0, the first time, so that a test can tell one that is 0 from a
/// name that is wrong.
pub fn declare(names: &[&str]) {
    static DECLARED: Once = Once::new();
    DECLARED.call_once(|| names.iter().for_each(|name| _ = add(name, 0)));
}

/// The count `name`.
pub fn count(name: &str) -> i64 {
    lock(&COUNTS).get(name).copied().unwrap_or(0)
}

/// Counts one driver call, and says whether the settings make it fail.
pub fn fails(call: &str) -> bool {
    let reached = |count: i64, name: &str| setting(name).is_some_and(|n| count as f64 >= n);
    let of_all = add("calls", 1);
    let of_this = add(&format!("calls.{call}"), 1);
    reached(of_all, "FAIL_FROM") || reached(of_this, &format!("FAIL_{call}"))
}

/// Counts something that a real driver's caller must never do.
pub fn violation(what: impl Display) {
    add("violations", 1);
    eprintln!("violation: {what}");
}

/// Gives the count `name`, and says whether there is one.
///
/// # Safety
///
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn sim_count(name: *const c_char, count: &mut i64) -> bool {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    lock(&COUNTS)
        .get(&*name)
        .map(|&kept| *count = kept)
        .is_some()
}
