//! The files that the command carries, and the folder that it unpacks them in.
//!
//! The folder is named for their contents, so each version is unpacked once, and a process that
//! outlives its run still finds it. The home folder comes first, since a cluster's nodes share it.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::env;

use rustix::fs::StatVfsMountFlags;
use tempfile::{NamedTempFile, TempDir};

static LIBRARY: Option<(&[u8], u64)> = timemark_embed::injected_library!();
const LIBRARY_NAME: &str = "libtimemark_run.so";

macro_rules! in_python {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("python/", $name), include_str!(concat!("python/", $name)))),*]
    };
}

/// The other files, by their paths in the folder. `python` is put on `PYTHONPATH`.
/// `_timemark_torch` is a link to the Python package's hooks, which `cargo package` follows.
const FILES: &[(&str, &str)] = in_python![
    "sitecustomize.py",
    "_timemark_torch/__init__.py",
    "_timemark_torch/backward.py",
    "_timemark_torch/between.py",
    "_timemark_torch/calls.py",
    "_timemark_torch/compiled.py",
    "_timemark_torch/cursor.py",
    "_timemark_torch/imports.py",
    "_timemark_torch/injected.py",
    "_timemark_torch/notices.py",
    "_timemark_torch/places.py",
    "_timemark_torch/private.py",
    "_timemark_torch/program.py",
    "_timemark_torch/scopes.py",
    "_timemark_torch/steps.py",
];

/// The folder with the carried files.
#[derive(Debug)]
pub(super) struct Unpacked(PathBuf);

impl Unpacked {
    /// Unpacks what is missing, in the first folder that will do.
    pub(super) fn new() -> Result<Self, String> {
        let library = LIBRARY.ok_or(
            "this command was built for a target with no shared libraries, so it has none to \
             inject; build it for one with glibc",
        )?;
        let mut refusals = Vec::new();
        for home in homes() {
            match unpack(&home, library) {
                Ok(folder) => return Ok(Self(folder)),
                Err(why) => refusals.push(format!("{home:?}: {why}")),
            }
        }
        Err(format!(
            "found no folder for the library to inject ({}); set XDG_CACHE_HOME to one in which \
             you may write and run programs",
            refusals.join("; ")
        ))
    }

    pub(super) fn library(&self) -> PathBuf {
        self.0.join(LIBRARY_NAME)
    }

    pub(super) fn python(&self) -> PathBuf {
        self.0.join("python")
    }

    /// A new folder for one run's profiles, which any node that finds the library finds too.
    pub(super) fn scratch(&self) -> io::Result<TempDir> {
        TempDir::with_prefix_in("run-", &self.0)
    }
}

fn homes() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let own = [
        variable("XDG_CACHE_HOME"),
        env::home_dir().map(|home| home.join(".cache")),
        variable("XDG_RUNTIME_DIR"),
    ];
    let own = own.into_iter().flatten().map(|it| it.join("timemark"));
    let name = format!("timemark-{}", rustix::process::geteuid().as_raw());
    let shared = [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()];
    (own.chain(shared.map(|it| it.join(&name)))).filter(|home| home.is_absolute())
}

fn unpack(home: &Path, (library, hash): (&[u8], u64)) -> io::Result<PathBuf> {
    if home.to_string_lossy().contains([':', ';']) {
        return Err(io::Error::other("a list of paths cannot hold its name"));
    }
    make_folder(home)?;
    // Whoever may write there could put their code in our programs.
    let (about, user) = (home.symlink_metadata()?, rustix::process::geteuid());
    if !about.is_dir() || about.uid() != user.as_raw() || about.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is not a folder of yours alone"));
    }
    let flags = rustix::fs::statvfs(home)?.f_flag;
    if flags.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted with noexec"));
    }
    let mut hasher = DefaultHasher::new();
    (hash, FILES).hash(&mut hasher);
    let folder = home.join(format!("{:016x}", hasher.finish()));
    let texts = FILES.iter().map(|(name, text)| (*name, text.as_bytes()));
    for (name, bytes) in texts.chain([(LIBRARY_NAME, library)]) {
        put(&folder.join(name), bytes)?;
    }
    // It may have been unpacked before its disk was full or read-only.
    NamedTempFile::new_in(&folder)?.write_all(b"room")?;
    Ok(folder)
}

/// A file appears whole or not at all, and one that another process has loaded is not replaced.
fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let is_whole = || fs::metadata(path).is_ok_and(|about| about.len() == bytes.len() as u64);
    if is_whole() {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    make_folder(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(taken) if !is_whole() => Ok(taken.file.persist(path).map(drop)?),
        _ => Ok(()),
    }
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
