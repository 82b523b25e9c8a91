//! Finds CUPTI, which comes with the toolkit or in a wheel, and not with the driver.

use std::error::Error;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use libloading::Library;

use super::Cupti;

/// Why CUPTI could not be loaded.
#[derive(Debug)]
pub enum LoadError {
    /// No library loaded. It holds what the system said of the first one that exists.
    Absent(Option<String>),
    /// The library at this path lacks this call.
    Lacks(PathBuf, &'static str),
}

/// Loads a CUPTI that the driver of `driver_version` can serve, for good. It makes no call into it.
///
/// A copy that the process has loaded wins, since two copies would fight over the driver. A failure
/// is not remembered, since the program may load one later.
///
/// # Errors
///
/// If none loads, or the one that does is too old.
pub fn load(driver_version: c_int) -> Result<&'static Cupti, LoadError> {
    static LOADED: OnceLock<Cupti> = OnceLock::new();
    if let Some(cupti) = LOADED.get() {
        return Ok(cupti);
    }
    let mut refusal = None;
    for path in places(driver_version / 1000) {
        // SAFETY: CUPTI's initializers have no preconditions.
        match unsafe { Library::new(&path) } {
            Ok(library) => {
                // SAFETY: the library of this name is CUPTI, and it is never closed.
                let cupti = unsafe { Cupti::resolve(&ManuallyDrop::new(library)) };
                let cupti = cupti.map_err(|call| LoadError::Lacks(path, call))?;
                return Ok(LOADED.get_or_init(|| cupti));
            }
            Err(error) if path.is_file() => {
                refusal.get_or_insert_with(|| error.source().unwrap_or(&error).to_string());
            }
            Err(_) => {}
        }
    }
    Err(LoadError::Absent(refusal))
}

fn variable(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from(env::var_os(name)?)).filter(|path| path.is_absolute())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn is_named(path: &Path, prefix: &str) -> bool {
    (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Its name holds the year of its release, so the toolkit's folder is listed.
#[cfg(windows)]
fn places(_driver_major: c_int) -> Vec<PathBuf> {
    let folder = variable("CUDA_PATH").map(|home| home.join(r"extras\CUPTI\lib64"));
    let files = folder.iter().flat_map(|folder| entries(folder));
    files.filter(|path| is_named(path, "cupti64_")).collect()
}

#[cfg(not(windows))]
fn places(driver_major: c_int) -> Vec<PathBuf> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    places_beside(&String::from_utf8_lossy(&maps), driver_major)
}

/// `maps` lists the files that the process has loaded.
#[cfg(not(windows))]
fn places_beside(maps: &str, driver_major: c_int) -> Vec<PathBuf> {
    let mapped = (maps.lines()).filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    // A wheel may rename its copy, as `libcupti-1a2b.so.12`.
    let is_cupti = |path: &&Path| is_named(path, "libcupti.") || is_named(path, "libcupti-");
    if let Some(loaded) = mapped.clone().find(is_cupti) {
        return vec![loaded.to_owned()];
    }
    let holds_wheels =
        |path: &&Path| path.ends_with("site-packages") || path.ends_with("dist-packages");
    let in_use = mapped.filter_map(|path| path.ancestors().find(holds_wheels));
    let in_use = std::collections::BTreeSet::from_iter(in_use);
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable);
    let active = (environments.flat_map(|home| entries(&home.join("lib"))))
        .filter(|path| is_named(path, "python"))
        .map(|python| python.join("site-packages"));
    let wheels = |site: PathBuf| ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"].map(|f| site.join(f));
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable);
    let toolkit = |home: PathBuf| ["extras/CUPTI/lib64", "lib64", "lib"].map(|f| home.join(f));

    // A Python program's own wheel is first: PyTorch may be about to load that one.
    let folders = (in_use.into_iter().map(Path::to_owned).flat_map(wheels))
        // The system's path.
        .chain([PathBuf::new()])
        .chain(toolkits.chain(["/usr/local/cuda".into()]).flat_map(toolkit))
        .chain(active.flat_map(wheels));
    // No CUPTI works with a driver of an earlier major version.
    let versions = [(13, "13"), (12, "12"), (11, "11.8")];
    let versions = versions.iter().filter(|(major, _)| *major <= driver_major);
    let names = Vec::from_iter(versions.map(|(_, version)| format!("libcupti.so.{version}")));
    let files = |folder: PathBuf| names.iter().map(move |name| folder.join(name));
    folders.flat_map(files).collect()
}

#[cfg(all(test, not(windows)))]
mod tests {
    use super::*;

    const PYTHON: &str = "1-2 r-xp 0 08:01 7   /my env/lib/python3.12/site-packages/cupy/core.so\n\
                          2-3 rw-p 0 00:00 0 [heap]\n";

    #[test]
    fn a_loaded_copy_is_the_only_choice() {
        let maps = format!("{PYTHON}3-4 r--p 0 08:01 9   /torch/lib/libcupti-1a2b.so.12\n");
        let expected = Path::new("/torch/lib/libcupti-1a2b.so.12");
        assert_eq!(places_beside(&maps, 13), [expected]);
    }

    #[test]
    fn a_python_programs_wheel_comes_before_the_system_and_none_is_newer_than_the_driver() {
        let places = places_beside(PYTHON, 12);
        let rank = |path: &str| places.iter().position(|place| place == Path::new(path));
        let wheel = "/my env/lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12";
        let toolkit = "/usr/local/cuda/extras/CUPTI/lib64/libcupti.so.12";
        let ranks = [wheel, "libcupti.so.12", "libcupti.so.11.8", toolkit].map(rank);
        assert!(ranks[0].is_some() && ranks.is_sorted(), "{places:?}");
        assert_eq!(rank("libcupti.so.13"), None);
    }
}
