//! The libraries that the process has loaded: OpenCL's loaders, and ourselves.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, mem};

/// A wheel's copy has a hash after the name.
pub(super) fn is_loader(path: &Path) -> bool {
    (path.file_name()).is_some_and(|name| name.as_bytes().starts_with(b"libOpenCL"))
}

pub(super) fn loaders() -> Vec<PathBuf> {
    Vec::from_iter(libraries().0.into_iter().filter(|path| is_loader(path)))
}

pub(super) fn has_loader() -> bool {
    !loaders().is_empty()
}

/// No call tells it, but a loader that takes layers holds the name of their variable.
pub(super) fn loaders_take_layers() -> bool {
    let name = b"OPENCL_LAYERS";
    let takes = |path| fs::read(path).is_ok_and(|it| it.windows(name.len()).any(|it| it == name));
    has_loader() && loaders().into_iter().all(takes)
}

/// The paths of those that are loaded, and a number that each load raises.
pub(super) fn libraries() -> (Vec<PathBuf>, u64) {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the first is the linker's, and the second is what we gave it.
        let (info, (paths, loads)) = unsafe { (&*info, &mut *all.cast::<(Vec<PathBuf>, u64)>()) };
        if !info.dlpi_name.is_null() {
            // SAFETY: the name is terminated.
            let name = unsafe { CStr::from_ptr(info.dlpi_name) };
            paths.push(OsStr::from_bytes(name.to_bytes()).into());
        }
        *loads = info.dlpi_adds;
        0
    }
    let mut all = (Vec::new(), 0);
    // SAFETY: `note` expects that pair.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut all).cast()) };
    all
}

/// The path of the library that holds `address`, which must stay loaded while that is used.
pub(super) fn owner(address: *const c_void) -> Option<&'static CStr> {
    // SAFETY: it has only pointers.
    let mut info: libc::Dl_info = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to a local.
    let is_found = unsafe { libc::dladdr(address, &mut info) } != 0 && !info.dli_fname.is_null();
    // SAFETY: the name is terminated, and lasts as long as the library.
    is_found.then(|| unsafe { CStr::from_ptr(info.dli_fname) })
}

pub(super) fn own_path() -> Option<&'static CStr> {
    owner(own_path as *const c_void)
}

/// Keeps this code in the process, since tables and handlers lead to it.
pub(super) fn stay_loaded() {
    if let Some(path) = own_path() {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: it is loaded already. The program itself is not found so, and stays anyway.
        unsafe { libc::dlopen(path.as_ptr(), flags) };
    }
}
