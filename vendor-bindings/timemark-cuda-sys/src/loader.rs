use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use libloading::Library;

use crate::Driver;

cfg_if::cfg_if! {
    if #[cfg(windows)] {
        /// The driver's library.
        pub const LIBRARY_NAME: &str = "nvcuda.dll";

        /// Never from the working folder or the PATH, where anyone may have left a library.
        fn open() -> Result<Library, libloading::Error> {
            use libloading::os::windows::{self, LOAD_LIBRARY_SEARCH_SYSTEM32};
            // SAFETY: the driver's initializers have no preconditions.
            unsafe { windows::Library::load_with_flags(LIBRARY_NAME, LOAD_LIBRARY_SEARCH_SYSTEM32) }
                .map(Library::from)
        }
    } else {
        /// The driver's library. Plain `libcuda.so` is often the toolkit's stub for linking.
        pub const LIBRARY_NAME: &str = "libcuda.so.1";

        fn open() -> Result<Library, libloading::Error> {
            // SAFETY: the driver's initializers have no preconditions.
            unsafe { Library::new(LIBRARY_NAME) }
        }
    }
}

/// Why the driver could not be loaded.
#[derive(Debug)]
pub enum LoadError {
    /// The system's loader refused the library.
    Library(libloading::Error),
    /// The library lacks this call, without which nothing can be timed.
    Symbol(&'static str),
}

/// Loads the driver on the first call, and never unloads it. It does not call `cuInit`.
pub fn driver() -> Result<&'static Driver, &'static LoadError> {
    static DRIVER: OnceLock<Result<Driver, LoadError>> = OnceLock::new();
    DRIVER.get_or_init(load).as_ref()
}

fn load() -> Result<Driver, LoadError> {
    let library = open().map_err(LoadError::Library)?;
    // SAFETY: the library of this name is the CUDA driver, and it is never closed.
    unsafe { Driver::resolve(&ManuallyDrop::new(library)) }.map_err(LoadError::Symbol)
}
