use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, error, fmt, fs};

use crate::Cnrt;

const LIBRARY: &str = "libcnrt.so";
const DEFAULT_HOME: &str = "/usr/local/neuware";

/// Which set of names and status codes a library uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// CNRT 4.
    Legacy,
    /// CNRT 5.0 and later.
    Modern,
}

impl Cnrt {
    /// The library's generation, or `None` if it has the notifiers of neither.
    pub fn generation(&self) -> Option<Generation> {
        // 5.x has both sets of names, so the order matters.
        if self.cnrtNotifierCreate.is_ok() {
            Some(Generation::Modern)
        } else if self.cnrtCreateNotifier.is_ok() && self.cnrtInit.is_ok() {
            Some(Generation::Legacy)
        } else {
            None
        }
    }
}

/// Why no `libcnrt.so` could be loaded.
#[derive(Clone, Debug)]
pub struct LoadError {
    /// What the system's loader said of each place.
    refusals: Vec<String>,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.refusals.is_empty() {
            return write!(f, "CNRT exists for Linux only; use another device");
        }
        write!(
            f,
            "cannot load {LIBRARY}; install Cambricon's CNToolkit, then set NEUWARE_HOME to its \
             folder or add its lib64 to LD_LIBRARY_PATH ({})",
            self.refusals.join("; ")
        )
    }
}

impl error::Error for LoadError {}

/// Loads `libcnrt.so`, once and for good. It makes no call into the library.
///
/// A copy that the process has already loaded wins, because the application's handles mean nothing
/// to another copy. Otherwise it tries `$NEUWARE_HOME/lib64`, `/usr/local/neuware/lib64` and the
/// system's path, in that order.
///
/// # Errors
///
/// If none of these loads.
pub fn load() -> Result<&'static Cnrt, LoadError> {
    static LOADED: LazyLock<Result<Cnrt, LoadError>> = LazyLock::new(|| {
        let mut refusals = Vec::new();
        for path in places() {
            // SAFETY: the library's initializers need nothing from us, and cnrt.h gives its types.
            match unsafe { Cnrt::new(&path) } {
                Ok(cnrt) => return Ok(cnrt),
                // The source holds the system's own words.
                Err(error) => {
                    refusals.push(error::Error::source(&error).unwrap_or(&error).to_string())
                }
            }
        }
        Err(LoadError { refusals })
    });
    LOADED.as_ref().map_err(Clone::clone)
}

fn places() -> Vec<PathBuf> {
    // Elsewhere these names lead to the working folder, where anyone may have left a library.
    if !cfg!(target_os = "linux") {
        return Vec::new();
    }
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    if let Some(path) = mapped_copy(&String::from_utf8_lossy(&maps)) {
        return vec![path.to_owned()];
    }
    let home = env::var_os("NEUWARE_HOME").filter(|home| !home.is_empty());
    let homes = home.into_iter().chain([DEFAULT_HOME.into()]);
    homes
        .map(|home| Path::new(&home).join("lib64").join(LIBRARY))
        .chain([LIBRARY.into()])
        .collect()
}

/// Finds a loaded copy by its file, since its name may end in any version.
fn mapped_copy(maps: &str) -> Option<&Path> {
    maps.lines()
        .filter_map(|line| Some(Path::new(&line[line.find('/')?..])))
        .find(|path| {
            let name = path.file_name().and_then(|name| name.to_str());
            name.is_some_and(|name| name.starts_with(LIBRARY))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loaded_copy_is_found_under_any_version_and_folder() {
        let others = "7f00-7f01 r-xp 00000000 08:01 7 /opt/libcnrt.so.d/libcndrv.so\n\
                      7f01-7f02 rw-p 00000000 00:00 0 [heap]\n";
        assert_eq!(mapped_copy(others), None);
        let maps = format!("{others}7f02-7f03 r--p 00000000 08:01 9   /my sdk/libcnrt.so.6.5.2\n");
        let expected = Path::new("/my sdk/libcnrt.so.6.5.2");
        assert_eq!(mapped_copy(&maps), Some(expected));
    }
}
