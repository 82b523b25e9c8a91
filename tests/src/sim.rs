//! Steers a stand-in from inside the process that uses it.

use std::env;
use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use libloading::Library;

/// The variable that tells a child where its stand-in is.
pub(crate) const LIBRARY: &str = "TIMEMARK_TEST_STAND_IN";

type Count = unsafe extern "C" fn(*const c_char, &mut i64) -> bool;

/// The stand-in that [`Process::stand_in`](crate::Process::stand_in) gave this process.
#[derive(Clone, Copy, Debug)]
pub struct Sim(&'static Library);

impl Sim {
    /// Whether this process was given one.
    pub fn is_given() -> bool {
        env::var_os(LIBRARY).is_some()
    }

    /// Loads it, for good. The backend then finds the same copy.
    pub fn attach() -> Self {
        static LOADED: LazyLock<Library> = LazyLock::new(|| {
            let path = env::var_os(LIBRARY).expect("this process was given no stand-in");
            // SAFETY: loading a stand-in runs no code of its own.
            unsafe { Library::new(path) }.expect("cannot load the stand-in")
        });
        Self(&LOADED)
    }

    /// Changes a setting, such as `CLOCK_RATE`.
    pub fn set(self, name: &str, value: f64) {
        let name = CString::new(name).expect("a name holds no NUL");
        // SAFETY: this is the type of `sim_set`.
        let set = unsafe { self.symbol::<unsafe extern "C" fn(*const c_char, f64)>("sim_set") };
        // SAFETY: `name` is a C string.
        unsafe { set(name.as_ptr(), value) }
    }

    /// Reads a count, such as `calls`. Panics if the stand-in keeps none of that name.
    #[track_caller]
    pub fn count(self, name: &str) -> i64 {
        let is_an_export = name.strip_prefix("calls.").is_some_and(|call| {
            // SAFETY: the symbol is not used.
            unsafe { self.0.get::<*const ()>(call) }.is_ok()
        });
        let name = CString::new(name).expect("a name holds no NUL");
        // SAFETY: this is the type of `sim_count`.
        let get = unsafe { self.symbol::<Count>("sim_count") };
        let mut count = 0;
        // SAFETY: `name` is a C string.
        let is_kept = unsafe { get(name.as_ptr(), &mut count) };
        assert!(is_kept || is_an_export, "there is no count {name:?}");
        count
    }

    /// Makes every driver call fail from now on.
    pub fn fail_from_now(self) {
        self.set("FAIL_FROM", 0.0);
    }

    /// Any function that the stand-in exports.
    ///
    /// # Safety
    ///
    /// `T` is the function's type.
    pub unsafe fn symbol<T: Copy>(self, name: &str) -> T {
        // SAFETY: the caller's promise, and the library is never unloaded.
        *unsafe { self.0.get::<T>(name) }.expect("the stand-in lacks the symbol")
    }
}
