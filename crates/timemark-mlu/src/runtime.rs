//! The loaded library, and the state that it keeps for each thread.

use std::ffi::CStr;
use std::sync::LazyLock;

use cnrt_sys::Generation::{Legacy, Modern};
use cnrt_sys::{self as sys, Cnrt, Generation, cnrtRet_t};
use timemark_core::{ErrorKind, Result};

use crate::error::{diagnose, error, missing};

/// Makes one CNRT call, inside the caller's `unsafe` block. It gives `Result<()>`, or with `poll`
/// a `Result<bool>` that is false while work is running.
macro_rules! call {
    ($runtime:expr, $name:ident($($argument:expr),*)) => {
        $crate::runtime::call!(check, $runtime, $name($($argument),*))
    };
    ($read:ident, $runtime:expr, $name:ident($($argument:expr),*)) => {
        match $runtime.cnrt.$name {
            Ok(function) => $runtime.$read(stringify!($name), function($($argument),*)),
            Err(_) => Err($crate::error::missing(stringify!($name))),
        }
    };
}
pub(crate) use call;

/// CNRT, ready for calls.
pub(crate) struct Runtime {
    pub(crate) cnrt: &'static Cnrt,
    pub(crate) generation: Generation,
}

impl Runtime {
    /// Loads and starts CNRT, the first time.
    pub(crate) fn get() -> Result<&'static Self> {
        static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(Runtime::start);
        RUNTIME.as_ref().map_err(Clone::clone)
    }

    fn start() -> Result<Self> {
        let cnrt = sys::load().map_err(|why| error(ErrorKind::DriverMissing, why.to_string()))?;
        let generation = cnrt.generation();
        let generation = generation.ok_or_else(|| missing("cnrtNotifierCreate"))?;
        let runtime = Self { cnrt, generation };
        if generation == Legacy {
            // SAFETY: it takes no pointer, and CNRT counts it beside the application's own call.
            unsafe { call!(runtime, cnrtInit(0)) }?;
        }
        Ok(runtime)
    }

    /// The library's version, as `CNRT 6.14.1`.
    pub(crate) fn version(&self) -> Result<String> {
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        if self.generation == Modern {
            // SAFETY: the three pointers are valid for writes.
            unsafe { call!(self, cnrtGetLibVersion(&mut major, &mut minor, &mut patch)) }?;
        } else {
            let mut packed = 0;
            // SAFETY: the pointer is valid for a write.
            unsafe { call!(self, cnrtGetVersion(&mut packed)) }?;
            let packed = packed.cast_signed();
            (major, minor, patch) = (packed / 10_000, packed / 100 % 100, packed % 100);
        }
        Ok(format!("CNRT {major}.{minor}.{patch}"))
    }

    /// Reads the status of a call that has no "still running".
    pub(crate) fn check(&self, call: &'static str, status: cnrtRet_t) -> Result<()> {
        if status == sys::CNRT_SUCCESS {
            return Ok(());
        }
        self.clear_last_error();
        let (kind, cure) = diagnose(self.generation, status);
        let message = format!("{}; {cure}", self.describe(status));
        Err(error(kind, message).with_call(call, status.into()))
    }

    /// Reads the status of a poll: false while work is running.
    pub(crate) fn poll(&self, call: &'static str, status: cnrtRet_t) -> Result<bool> {
        match (self.generation, status) {
            (_, sys::CNRT_BUSY)
            | (Legacy, sys::CNRT_LEGACY_NOT_READY)
            | (Modern, sys::CNRT_MODERN_NOT_READY) => {
                self.clear_last_error();
                Ok(false)
            }
            _ => self.check(call, status).map(|()| true),
        }
    }

    /// Runs `calls` that wait, allocate or free, which in a thread's usual mode would end any
    /// capture that is under way.
    pub(crate) fn beside_capture<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.cnrt.cnrtThreadExchangeQueueCaptureMode.is_err() {
            return calls();
        }
        let mut mode = sys::CNRT_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local.
        let mut exchange = || unsafe { call!(self, cnrtThreadExchangeQueueCaptureMode(&mut mode)) };
        match exchange() {
            // The driver is older than the runtime, and has no modes.
            Err(error) if error.kind() == ErrorKind::DriverMissing => return calls(),
            relaxed => relaxed?,
        }
        let result = calls();
        let restored = exchange();
        result.and_then(|value| restored.map(|()| value))
    }

    fn describe(&self, status: cnrtRet_t) -> String {
        // SAFETY: it takes any status.
        let text = self
            .cnrt
            .cnrtGetErrorStr
            .as_ref()
            .map(|get| unsafe { get(status) });
        match text {
            // SAFETY: CNRT's error texts are static C strings.
            Ok(text) if !text.is_null() => unsafe { CStr::from_ptr(text) }.to_string_lossy().into(),
            _ => "CNRT gave no reason".into(),
        }
    }

    /// Keeps the application's next error check from finding a status of ours.
    fn clear_last_error(&self) {
        // The older name outlived CNRT 4, and no source says when the newer one came.
        let (newer, older) = (&self.cnrt.cnrtGetLastError, &self.cnrt.cnrtGetLastErr);
        if let Ok(clear) = newer.as_ref().or(older.as_ref()) {
            // SAFETY: it takes nothing.
            unsafe { clear() };
        }
    }
}
