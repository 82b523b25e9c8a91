//! The saved results that a command is given.

use std::error::Error;
use std::path::{Path, PathBuf};

use timemark::{Profile, Saved, Suite};
use timemark_report::raw;

/// The path that the library reads from stdin.
const STDIN: &str = "-";

pub(crate) fn check_stdin<'a>(
    paths: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), &'static str> {
    match paths.filter(|path| path.as_os_str() == STDIN).count() {
        0 | 1 => Ok(()),
        _ => Err("- is stdin, which holds one file; give it only once"),
    }
}

/// `paths`, with each folder replaced by the results in it.
pub(crate) fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    check_stdin(paths.iter())?;
    let mut files = Vec::new();
    for path in paths {
        if path.as_os_str() == STDIN || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let (results, warning) = raw::results_in(path)?;
        warning.inspect(|warning| eprintln!("{warning}"));
        files.extend(results);
    }
    Ok(files)
}

/// The first of some files, which tells what kind the others must be.
pub(crate) enum First {
    Profile(Profile),
    Suite(Suite),
}

impl First {
    pub(crate) fn load(path: &Path) -> Result<Self, Box<dyn Error>> {
        match Saved::load(path)? {
            Saved::Profile(profile) => Ok(Self::Profile(profile)),
            Saved::Suite(suite) => Ok(Self::Suite(suite)),
            _ => Err(
                format!("{path:?} holds a kind of result that this command does not take").into(),
            ),
        }
    }
}

/// `first`, and then what `load` makes of each of the other files.
pub(crate) fn load_all<T>(
    first: T,
    others: &[PathBuf],
    load: impl Fn(&Path) -> timemark::Result<T>,
) -> timemark::Result<Vec<T>> {
    let others = others.iter().map(|path| load(path));
    [Ok(first)].into_iter().chain(others).collect()
}
