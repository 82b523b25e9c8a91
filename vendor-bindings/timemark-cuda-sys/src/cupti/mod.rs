//! The few calls and records of CUPTI, NVIDIA's tracing library, from CUDA 11.8 to 13.

mod loader;
mod types;

use std::ffi::{c_char, c_void};

pub use self::loader::{LoadError, load};
pub use self::types::*;
use crate::table::calls;
use crate::{CUcontext, CUstream};

calls! {
    /// The loaded library, with a method for each call.
    Cupti;
    true: {
        fn cuptiGetResultString(status: CUptiResult, text: *mut *const c_char);
        fn cuptiGetVersion(version: *mut u32);
        fn cuptiFinalize();
        fn cuptiGetTimestamp(ns: *mut u64);
        fn cuptiGetDeviceId(context: CUcontext, id: *mut u32);
        fn cuptiGetStreamIdEx(context: CUcontext, stream: CUstream, per_thread: u8, id: *mut u32);
        fn cuptiGetGraphNodeId(node: *mut c_void, id: *mut u64);
        fn cuptiGetCallbackName(domain: u32, call: u32, name: *mut *const c_char);
        fn cuptiSubscribe(subscriber: *mut Subscriber, callback: Callback, user: *mut c_void);
        fn cuptiUnsubscribe(subscriber: Subscriber);
        fn cuptiEnableCallback(enable: u32, subscriber: Subscriber, domain: u32, call: u32);
        fn cuptiActivityRegisterCallbacks(request: BufferRequest, complete: BufferComplete);
        fn cuptiActivityEnable(kind: u32);
        fn cuptiActivityDisable(kind: u32);
        fn cuptiActivityFlushAll(flags: u32);
        fn cuptiActivityGetNextRecord(buffer: *mut u8, bytes: usize, record: *mut *mut u32);
        fn cuptiActivityGetNumDroppedRecords(context: CUcontext, stream: u32, dropped: *mut usize);
    }
}
