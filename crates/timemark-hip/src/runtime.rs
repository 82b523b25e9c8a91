//! The loaded library, and the state that it keeps for each thread.

use std::ffi::CStr;
use std::sync::OnceLock;

use timemark_core::{Error, ErrorKind, Result};
use timemark_hip_sys::{self as sys, CallError, Hip};

use crate::error::{absent, error, refused};

const OLDEST: (i32, i32) = (5, 2);

/// The result of one HIP call.
pub(crate) type Called = Result<(), CallError>;

/// HIP, ready for calls.
#[derive(Debug)]
pub(crate) struct Runtime {
    pub(crate) hip: &'static Hip,
    /// The major and the minor number.
    pub(crate) version: (i32, i32),
    build: i32,
}

impl Runtime {
    /// Loads and starts HIP, unless that has succeeded before.
    pub(crate) fn get() -> Result<&'static Self> {
        static STARTED: OnceLock<Runtime> = OnceLock::new();
        match STARTED.get() {
            Some(runtime) => Ok(runtime),
            None => Self::start().map(|runtime| STARTED.get_or_init(|| runtime)),
        }
    }

    fn start() -> Result<Self> {
        let hip = sys::load().map_err(|why| error(ErrorKind::DriverMissing, why.to_string()))?;
        let mut runtime = Self {
            hip,
            version: OLDEST,
            build: 0,
        };
        let mut packed = 0;
        // SAFETY: the pointer is to a local.
        runtime.check(unsafe { hip.hipRuntimeGetVersion(&mut packed) })?;
        runtime.version = (packed / 10_000_000, packed / 100_000 % 100);
        runtime.build = packed % 100_000;
        if runtime.version < OLDEST {
            let message = format!("{} is too old; install ROCm 5.2 or later", runtime.name());
            return Err(error(ErrorKind::DriverMissing, message));
        }
        // SAFETY: it takes no pointer.
        runtime.check(unsafe { hip.hipInit(0) })?;
        Ok(runtime)
    }

    /// The release, as `HIP 6.3.42134`.
    pub(crate) fn name(&self) -> String {
        format!("HIP {}.{}.{}", self.version.0, self.version.1, self.build)
    }

    /// Reads the result of a call.
    #[inline]
    pub(crate) fn check(&self, called: Called) -> Result<()> {
        called.map_err(|failure| self.explain(failure))
    }

    /// Reads the result of a poll: false while work is running.
    #[inline]
    pub(crate) fn poll(&self, called: Called) -> Result<bool> {
        match called {
            Err(failure) if failure.status == Some(sys::NOT_READY) => {
                // From 7.0 it is not kept, and the last error may be the program's own.
                if self.version.0 < 7 {
                    self.clear_last_error();
                }
                Ok(false)
            }
            _ => self.check(called).map(|()| true),
        }
    }

    /// Runs `calls` that allocate, free or load, which in a thread's usual mode would destroy any
    /// capture that is under way.
    pub(crate) fn beside_capture<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = sys::CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local.
        let mut exchange = || unsafe { self.hip.hipThreadExchangeStreamCaptureMode(&mut mode) };
        self.check(exchange())?;
        let result = calls();
        let restored = self.check(exchange());
        result.and_then(|value| restored.map(|()| value))
    }

    #[cold]
    fn explain(&self, CallError { call, status }: CallError) -> Error {
        let Some(status) = status else {
            return absent(call);
        };
        // SAFETY: it takes any status.
        let text = unsafe { (self.hip.hipGetErrorString)(status) };
        // SAFETY: HIP's texts are static C strings.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
        self.clear_last_error();
        refused(
            call,
            status,
            &text.unwrap_or(c"no reason").to_string_lossy(),
        )
    }

    /// Keeps the program's next error check from finding a status of ours.
    fn clear_last_error(&self) {
        // SAFETY: it takes nothing.
        let _ = unsafe { self.hip.hipGetLastError() };
    }
}
