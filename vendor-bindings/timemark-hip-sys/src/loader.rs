//! Finds the runtime and its compiler. Neither is ever unloaded.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, error, fmt};

use libloading::Library;

use crate::{Hip, Hiprtc};

/// Why no runtime could be loaded.
#[derive(Clone, Debug)]
pub enum LoadError {
    /// No library loaded. It holds what the system said of the first that exists, else of the last.
    Absent(String),
    /// The library at this path lacks this call.
    Lacks(PathBuf, &'static str),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent(why) => write!(f, "cannot load {} ({why})", system::CURE),
            Self::Lacks(path, call) => {
                let path = path.display();
                write!(f, "{path} has no {call}; install ROCm 5.2 or later")
            }
        }
    }
}

impl error::Error for LoadError {}

struct Loaded {
    hip: Hip,
    library: Library,
    path: PathBuf,
}

static LOADED: OnceLock<Loaded> = OnceLock::new();

/// Loads the runtime. It makes no call into it.
///
/// A copy that the process has already loaded wins, because the program's handles are pointers into
/// that copy. A failure is not remembered, since the program may load one later.
///
/// # Errors
///
/// If none loads, or the one that does is too old.
pub fn load() -> Result<&'static Hip, LoadError> {
    static LOADING: Mutex<()> = Mutex::new(());
    let _alone = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(loaded) = LOADED.get() {
        return Ok(&loaded.hip);
    }
    let (library, path) = system::runtime().map_err(LoadError::Absent)?;
    // SAFETY: it is HIP's, and `LOADED` keeps it.
    match unsafe { Hip::resolve(&library) } {
        Ok(hip) => Ok(&LOADED.get_or_init(|| Loaded { hip, library, path }).hip),
        Err(call) => {
            // Its initializers may have started threads.
            std::mem::forget(library);
            Err(LoadError::Lacks(path, call))
        }
    }
}

/// Loads the compiler of the runtime that [`load`] gave, whose version is `major` and `minor`.
pub fn load_compiler(major: i32, minor: i32) -> Option<&'static Hiprtc> {
    static COMPILER: OnceLock<Option<Hiprtc>> = OnceLock::new();
    let runtime = LOADED.get()?;
    let find = || {
        // SAFETY: before 7.0 the compiler is in the runtime, which stays loaded.
        unsafe { Hiprtc::resolve(&runtime.library) }
            .ok()
            .or_else(|| {
                let places = system::compilers(&runtime.path, major, minor);
                let (library, _) = first_of(places).ok()?;
                // SAFETY: it is HIP's compiler, and is never closed.
                unsafe { Hiprtc::resolve(&ManuallyDrop::new(library)) }.ok()
            })
    };
    COMPILER.get_or_init(find).as_ref()
}

/// The first of `places` that loads, or what the system said of the most telling one.
fn first_of(places: impl IntoIterator<Item = PathBuf>) -> Result<(Library, PathBuf), String> {
    let mut refusals = Vec::new();
    for path in places {
        match system::open(&path) {
            Ok(library) => return Ok((library, path)),
            Err(error) => {
                // The source holds the system's own words.
                let words = error::Error::source(&error).unwrap_or(&error).to_string();
                refusals.push((path, words));
            }
        }
    }
    // A library that is there and lacks another is refused in that other's name.
    let exists = |(path, words): &&(PathBuf, String)| {
        path.is_file() || cfg!(unix) && !words.starts_with(&*path.to_string_lossy())
    };
    let telling = refusals.iter().find(exists).or(refusals.last());
    Err(telling.map(|(_, words)| words.clone()).unwrap_or_default())
}

/// The folder `below` the one that `variable` names.
fn folder_of(variable: &str, below: &str) -> Option<PathBuf> {
    let home = env::var_os(variable).filter(|home| !home.is_empty())?;
    Some(Path::new(&home).join(below))
}

#[cfg(not(windows))]
mod system {
    use std::fs;

    use super::*;

    pub(super) const CURE: &str = "libamdhip64.so; install ROCm 5.2 or later, then set ROCM_PATH \
                                   to its folder or add its lib to LD_LIBRARY_PATH";

    pub(super) fn runtime() -> Result<(Library, PathBuf), String> {
        let maps = fs::read("/proc/self/maps").unwrap_or_default();
        if let Some(path) = loaded_copy(&String::from_utf8_lossy(&maps)) {
            return first_of([path]);
        }
        let names = [".7", ".6", ".5", ""].map(|version| format!("libamdhip64.so{version}"));
        first_of(folders().flat_map(|folder| names.each_ref().map(|name| folder.join(name))))
    }

    pub(super) fn compilers(runtime: &Path, major: i32, _minor: i32) -> Vec<PathBuf> {
        let names = [format!("libhiprtc.so.{major}"), "libhiprtc.so".into()];
        // PyTorch's wheels hold it without a version. Elsewhere that may be another release's.
        let beside = names.each_ref().map(|name| runtime.with_file_name(name));
        let others = folders().map(|folder| folder.join(&names[0]));
        beside.into_iter().chain(others).collect()
    }

    pub(super) fn open(path: &Path) -> Result<Library, libloading::Error> {
        // SAFETY: the initializers of HIP's libraries need nothing from us.
        unsafe { Library::new(path) }
    }

    /// An empty folder stands for the system's path.
    fn folders() -> impl Iterator<Item = PathBuf> {
        let usual = ["", "/opt/rocm/lib"].map(PathBuf::from);
        folder_of("ROCM_PATH", "lib").into_iter().chain(usual)
    }

    /// A wheel may rename its copy, as `libamdhip64-1a2b.so.6`, so only the stem counts.
    fn loaded_copy(maps: &str) -> Option<PathBuf> {
        let files = maps.lines().filter_map(|line| line.split_once('/'));
        let mut paths = files.map(|(_, path)| Path::new("/").join(path));
        paths.find(|path| {
            (path.file_name())
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"libamdhip64"))
        })
    }

    #[test]
    fn a_loaded_copy_is_found_under_any_version_and_folder() {
        let maps = "1-2 r-xp 0 08:01 7 /libamdhip64.d/libhsa.so\n2-3 rw-p 0 00:00 0 [heap]\n";
        assert_eq!(loaded_copy(maps), None);
        let copy = "/my venv/libamdhip64-1a2b.so.6";
        let maps = format!("{maps}3-4 r--p 0 08:01 9   {copy}\n");
        assert_eq!(loaded_copy(&maps), Some(copy.into()));
    }
}

#[cfg(windows)]
mod system {
    use libloading::os::windows::{
        self, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR, LOAD_LIBRARY_SEARCH_SYSTEM32,
    };

    use super::*;

    pub(super) const CURE: &str = "amdhip64.dll from System32; install AMD's display driver";

    pub(super) fn runtime() -> Result<(Library, PathBuf), String> {
        let names = ["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"].map(PathBuf::from);
        let loaded = names.iter().find_map(|name| {
            let library = windows::Library::open_already_loaded(name).ok()?;
            Some((library.into(), name.clone()))
        });
        loaded.map_or_else(|| first_of(names), Ok)
    }

    pub(super) fn compilers(_runtime: &Path, major: i32, minor: i32) -> Vec<PathBuf> {
        let name = PathBuf::from(format!("hiprtc{major:02}{minor:02}.dll"));
        let of_the_sdk = folder_of("HIP_PATH", "bin").map(|folder| folder.join(&name));
        let of_the_sdk = of_the_sdk.filter(|path| path.is_absolute());
        of_the_sdk.into_iter().chain([name]).collect()
    }

    /// Never from the working folder or the PATH, where anyone may have left a library.
    pub(super) fn open(path: &Path) -> Result<Library, libloading::Error> {
        let mut flags = LOAD_LIBRARY_SEARCH_SYSTEM32;
        if path.is_absolute() {
            flags |= LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
        }
        // SAFETY: the initializers of HIP's libraries need nothing from us.
        unsafe { windows::Library::load_with_flags(path, flags) }.map(Library::from)
    }
}
