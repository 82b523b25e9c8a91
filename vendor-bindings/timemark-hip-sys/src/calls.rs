use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::Library;

use crate::types::*;

/// A call that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallError {
    /// The call's symbol.
    pub call: &'static str,
    /// What it returned, or `None` if the library lacks it.
    pub status: Option<Status>,
}

/// Declares a library's table. A `value` is a field that holds a call which returns no status.
macro_rules! table {
    (
        $(#[$meta:meta])* $table:ident,
        value { $(fn $value:ident($($value_type:ty),*) -> $returns:ty;)* }
        $($need:ident { $(fn $name:ident($($arg:ident: $type:ty),* $(,)?);)* })*
    ) => {
        $(#[$meta])*
        #[derive(Debug)]
        #[expect(non_snake_case, reason = "HIP's names")]
        pub struct $table {
            $(
                #[doc = concat!("`", stringify!($value), "`.")]
                pub $value: unsafe extern "C" fn($($value_type),*) -> $returns,
            )*
            $($($name: Option<unsafe extern "C" fn($($type),*) -> Status>,)*)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "HIP's signatures")]
        impl $table {
            /// Looks every call up, or names a required one that is absent.
            ///
            /// # Safety
            ///
            /// `library` is HIP's, and stays loaded for good.
            pub(crate) unsafe fn resolve(library: &Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: each field has the signature that HIP gives its symbol.
                    $($value: *unsafe { library.get(stringify!($value)) }
                        .map_err(|_| stringify!($value))?,)*
                    // SAFETY: as above.
                    $($($name: match unsafe { library.get(stringify!($name)) } {
                        Ok(symbol) => Some(*symbol),
                        Err(_) if stringify!($need) == "required" => return Err(stringify!($name)),
                        Err(_) => None,
                    },)*)*
                })
            }

            /// The optional calls that this library lacks.
            pub fn absent(&self) -> Vec<&'static str> {
                let calls = [$($((stringify!($name), self.$name.is_some()),)*)*];
                calls.into_iter().filter(|call| !call.1).map(|call| call.0).collect()
            }

            $($(
                #[doc = concat!("Calls `", stringify!($name), "`.")]
                ///
                /// # Safety
                ///
                /// The arguments meet the conditions that HIP's manual sets for the call.
                #[inline]
                pub unsafe fn $name(&self, $($arg: $type),*) -> Result<(), CallError> {
                    // SAFETY: the caller vouches for the arguments.
                    match self.$name.map(|function| unsafe { function($($arg),*) }) {
                        Some(SUCCESS) => Ok(()),
                        status => Err(CallError { call: stringify!($name), status }),
                    }
                }
            )*)*
        }
    };
}

table! {
    /// The loaded runtime.
    Hip,
    value {
        fn hipGetErrorString(Status) -> *const c_char;
        fn hipGetStreamDeviceId(Stream) -> c_int;
    }
    required {
        fn hipInit(flags: c_uint);
        fn hipRuntimeGetVersion(version: *mut c_int);
        fn hipGetDeviceCount(count: *mut c_int);
        fn hipGetDevice(device: *mut c_int);
        fn hipSetDevice(device: c_int);
        fn hipDeviceGetName(name: *mut c_char, length: c_int, device: c_int);
        fn hipStreamCreateWithFlags(stream: *mut Stream, flags: c_uint);
        fn hipStreamDestroy(stream: Stream);
        fn hipStreamIsCapturing(stream: Stream, status: *mut c_int);
        fn hipThreadExchangeStreamCaptureMode(mode: *mut c_int);
        fn hipEventCreateWithFlags(event: *mut Event, flags: c_uint);
        fn hipEventRecord(event: Event, stream: Stream);
        fn hipEventElapsedTime(ms: *mut f32, start: Event, stop: Event);
        fn hipEventDestroy(event: Event);
    }
    optional {
        fn hipGetLastError();
        fn hipDeviceTotalMem(bytes: *mut usize, device: c_int);
        fn hipDeviceGetUuid(uuid: *mut [u8; 16], device: c_int);
        fn hipDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
        fn hipStreamGetId(stream: Stream, id: *mut u64);
        fn hipMalloc(memory: *mut *mut c_void, bytes: usize);
        fn hipExtMallocWithFlags(memory: *mut *mut c_void, bytes: usize, flags: c_uint);
        fn hipFree(memory: *mut c_void);
        fn hipMemsetAsync(memory: *mut c_void, value: c_int, bytes: usize, stream: Stream);
        fn hipStreamWaitValue32(stream: Stream, word: *mut c_void, value: u32, flags: c_uint, mask: u32);
        fn hipLaunchHostFunc(stream: Stream, function: HostFunction, data: *mut c_void);
        fn hipModuleLoadData(module: *mut Module, image: *const c_void);
        fn hipModuleUnload(module: Module);
        fn hipModuleGetFunction(function: *mut Function, module: Module, name: *const c_char);
        fn hipModuleLaunchKernel(
            function: Function,
            grid_x: c_uint,
            grid_y: c_uint,
            grid_z: c_uint,
            block_x: c_uint,
            block_y: c_uint,
            block_z: c_uint,
            shared_bytes: c_uint,
            stream: Stream,
            arguments: *mut *mut c_void,
            extra: *mut *mut c_void,
        );
    }
}

table! {
    /// The loaded compiler. Its statuses are its own, but 0 is success there too.
    Hiprtc,
    value {}
    required {
        fn hiprtcCreateProgram(
            program: *mut Program,
            source: *const c_char,
            name: *const c_char,
            header_count: c_int,
            headers: *const *const c_char,
            header_names: *const *const c_char,
        );
        fn hiprtcCompileProgram(program: Program, count: c_int, options: *const *const c_char);
        fn hiprtcGetCodeSize(program: Program, bytes: *mut usize);
        fn hiprtcGetCode(program: Program, code: *mut c_char);
    }
    optional {
        fn hiprtcDestroyProgram(program: *mut Program);
    }
}
