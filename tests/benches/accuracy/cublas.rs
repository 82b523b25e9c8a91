//! The few calls of cuBLAS that the cases make. The library is loaded from the loader's path, or
//! from the file that `CUBLAS_LIBRARY` names.

use std::ffi::{c_int, c_void};
use std::{env, ptr};

use libloading::Library;

use crate::Result;

/// What NVIDIA advises for its largest GPUs.
pub(crate) const WORKSPACE_BYTES: usize = 32 << 20;
const PLAIN: c_int = 0;
const TRANSPOSED: c_int = 1;
const F32: c_int = 0;
const BF16: c_int = 14;
const COMPUTE_F32: c_int = 68;
const DEFAULT_ALGORITHM: c_int = -1;
const ONE: *const f32 = &1.0;
const ZERO: *const f32 = &0.0;

type Handle = *mut c_void;

/// Calls a function of the library, whose parameters are of the types given.
macro_rules! call {
    ($library:expr, $name:literal, $($argument:expr => $type:ty),*) => {{
        // SAFETY: the types are those of `cublas_api.h`, with device pointers as 64-bit integers.
        // The handle is alive, and each case stays inside the buffers.
        let status = unsafe {
            $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name)?($($argument),*)
        };
        match status {
            0 => Result::<()>::Ok(()),
            _ => Err(format!("{} returned {status}", $name).into()),
        }
    }};
}

/// A handle on one stream, which lives to the end of the program.
#[derive(Clone, Copy)]
pub(crate) struct Cublas {
    library: &'static Library,
    handle: Handle,
}

impl Cublas {
    /// The stream's context must be current.
    pub(crate) fn open(stream: *mut c_void, workspace: u64) -> Result<Self> {
        let path = env::var("CUBLAS_LIBRARY").unwrap_or("libcublas.so".into());
        // SAFETY: its initialisers have no preconditions.
        let library = unsafe { Library::new(&path) }.map_err(|_| {
            format!("cannot load {path}; set CUBLAS_LIBRARY to the path of libcublas")
        })?;
        let (library, mut handle): (&Library, _) = (Box::leak(Box::new(library)), ptr::null_mut());
        call!(library, "cublasCreate_v2", &mut handle => *mut Handle)?;
        call!(library, "cublasSetStream_v2", handle => Handle, stream => *mut c_void)?;
        call!(library, "cublasSetWorkspace_v2",
            handle => Handle, workspace => u64, WORKSPACE_BYTES => usize)?;
        Ok(Self { library, handle })
    }

    pub(crate) fn gemm(self, bf16: bool, [a, b, out]: [u64; 3], n: c_int) -> Result<()> {
        let kind = if bf16 { BF16 } else { F32 };
        call!(self.library, "cublasGemmEx",
            self.handle => Handle, PLAIN => c_int, PLAIN => c_int, n => c_int, n => c_int, n => c_int,
            ONE => *const f32, a => u64, kind => c_int, n => c_int, b => u64, kind => c_int, n => c_int,
            ZERO => *const f32, out => u64, kind => c_int, n => c_int,
            COMPUTE_F32 => c_int, DEFAULT_ALGORITHM => c_int)
    }

    pub(crate) fn gemv(self, [a, b, out]: [u64; 3], n: c_int) -> Result<()> {
        call!(self.library, "cublasSgemv_v2",
            self.handle => Handle, TRANSPOSED => c_int, n => c_int, n => c_int,
            ONE => *const f32, a => u64, n => c_int, b => u64, 1 => c_int,
            ZERO => *const f32, out => u64, 1 => c_int)
    }

    pub(crate) fn axpy(self, [a, _, out]: [u64; 3], n: c_int) -> Result<()> {
        call!(self.library, "cublasSaxpy_v2",
            self.handle => Handle, n => c_int, ONE => *const f32, a => u64, 1 => c_int, out => u64, 1 => c_int)
    }
}
