//! Reads files within the size limit, and replaces them whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use timemark_core::{Error, ErrorKind, Result};

use super::template::{at_home, expand};
use super::{MAX_BYTES, Saved, check_size, decode, is_result};
use crate::labels::Labels;
use crate::table::printable;

/// The path that stands for stdin or stdout.
const STANDARD: &str = "-";

pub(super) fn at(action: &str, path: &Path, error: &Error) -> Error {
    let path = printable(&path.to_string_lossy());
    let named = Error::new(error.kind(), format!("cannot {action} {path}: {error}"));
    error.io_kind().into_iter().fold(named, Error::with_io_kind)
}

pub(super) fn io_error(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, error.to_string()).with_io_kind(error.kind())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let (source, size): (Box<dyn Read>, _) = if path.as_os_str() == STANDARD {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path).map_err(io_error)?;
        let size = file.metadata().map_err(io_error)?.len();
        (Box::new(file), size)
    };
    check_size(size)?;
    // A pipe has no size, so the reading is bounded too.
    let mut bytes = Vec::with_capacity(size as usize + 1);
    let read = source.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    read.map_err(io_error)?;
    Ok(bytes)
}

/// Whether the file may hold JSON, which spares reading a large one that does not.
pub(super) fn begins_an_object(path: &Path) -> bool {
    let mut first = [0];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut first));
    read.is_ok() && first == *b"{"
}

/// Reads the file at `path`, of which `select` takes the kind that is wanted.
pub(crate) fn load<T>(path: &Path, select: fn(Saved) -> Result<T>) -> Result<T> {
    let loaded = read(&at_home(path)).and_then(|bytes| select(decode(&bytes)?));
    loaded.map_err(|error| at("read", path, &error))
}

/// Expands `template`, and puts a result's `bytes` at that path, whole or not at all.
pub(crate) fn save(template: &Path, labels: &Labels, bytes: &[u8]) -> Result<PathBuf> {
    let path = target(template, labels)?;
    put_result(&path, bytes, true).map(|()| path)
}

/// Unless it `replaces`, a file at `path` is the error `AlreadyExists`.
pub(super) fn put_result(path: &Path, bytes: &[u8], replaces: bool) -> Result<()> {
    check_size(bytes.len() as u64).map_err(|error| at("write", path, &error))?;
    put(path, replaces, |out| out.write_all(bytes))
}

/// As [`save`], for what `write` makes from results. That cannot be turned back into one, and so
/// may not replace one.
pub(crate) fn replace(
    template: &Path,
    labels: &Labels,
    write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>,
) -> Result<PathBuf> {
    let path = target(template, labels)?;
    let is_file = path.as_os_str() != STANDARD && path.is_file();
    if is_file && read(&path).is_ok_and(|bytes| is_result(&bytes)) {
        let cause = "it is a saved result, which this would replace; give another name";
        return Err(refused(&path, io::ErrorKind::AlreadyExists, cause));
    }
    put(&path, true, write).map(|()| path)
}

fn refused(path: &Path, kind: io::ErrorKind, cause: &str) -> Error {
    at("write", path, &io_error(io::Error::new(kind, cause)))
}

pub(super) fn target(template: &Path, labels: &Labels) -> Result<PathBuf> {
    let text = template.to_string_lossy();
    if text.ends_with(std::path::is_separator) {
        let cause = "it names a folder; add a file's name";
        return Err(refused(template, io::ErrorKind::IsADirectory, cause));
    }
    let ending = template.extension().unwrap_or_default().to_string_lossy();
    let packed = ["gz", "tgz", "zst", "zstd", "xz", "bz2", "lz4", "zip"];
    if packed.contains(&&*ending.trim().to_ascii_lowercase()) {
        let cause = "that is the name of a compressed file, and timemark writes plain JSON; \
                     end the name in .json, and compress the file afterwards";
        return Err(refused(template, io::ErrorKind::InvalidInput, cause));
    }
    Ok(expand(&at_home(template), labels))
}

fn put(
    path: &Path,
    replaces: bool,
    write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>,
) -> Result<()> {
    let fill = |file: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out)?;
        out.flush()
    };
    match write_whole(path, replaces, fill) {
        // Whoever reads the pipe has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(at("write", path, &io_error(error)))
        }
        _ => Ok(()),
    }
}

/// Whether it is a pipe, a device or a redirected stream, which must be added to and not replaced.
pub(super) fn is_stream(path: &Path) -> bool {
    let streams = ["/dev/stdout", "/dev/stderr", "/dev/fd"];
    streams.iter().any(|stream| path.starts_with(stream))
        || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

fn write_whole(
    path: &Path,
    replaces: bool,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if path.as_os_str() == STANDARD {
        return fill(&mut io::stdout().lock());
    }
    if is_stream(path) {
        return fill(&mut File::options().append(true).open(path)?);
    }
    // Through a link, it is the target that is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // `create_new` gives the usual permissions, where the default would be private to the user.
    let mut new = tempfile::Builder::new()
        .prefix(".timemark")
        .make_in(folder, |path| File::create_new(path))?;
    if let Ok(old) = fs::metadata(&path) {
        new.as_file().set_permissions(old.permissions())?;
    }
    fill(&mut new.as_file())?;
    // A network file system may report a full disk only here.
    new.as_file().sync_data()?;
    if !replaces {
        new = match new.persist_noclobber(&path) {
            // Some file systems can only replace.
            Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => failed.file,
            placed => return Ok(placed.map(drop)?),
        };
    }
    new.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_halfway_leaves_the_old_file_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.json");
        fs::write(&path, "old").unwrap();
        let failed = replace(&path, &Labels::new(), |out| {
            out.write_all(&[b'x'; 1 << 17])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(failed.unwrap_err().to_string().contains("run.json"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
