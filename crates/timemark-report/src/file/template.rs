//! A path as a user gives it, with `~`, `{rank}`, `{host}` and `{pid}` in it.

use std::env;
use std::path::{Path, PathBuf};

use crate::labels::Labels;

/// Each label that a path may name, with what stands for it where there is none.
const KEYS: [(&str, &str); 3] = [("rank", "0"), ("host", "unknown"), ("pid", "0")];

/// `path` with a leading `~` as the home folder, which a shell leaves alone between quotes.
pub fn at_home(path: &Path) -> PathBuf {
    let within = path.strip_prefix("~").ok();
    let home = within.and_then(|within| Some(env::home_dir()?.join(within)));
    home.unwrap_or_else(|| path.to_owned())
}

/// The first `{name}` in `template` that is no label's.
pub fn unknown_key(template: &Path) -> Option<String> {
    let text = expand(template, &Labels::new());
    let text = text.to_string_lossy();
    let (name, _) = text.split_once('{')?.1.split_once('}')?;
    Some(format!("{{{name}}}"))
}

/// Whether `template` names any label.
pub fn has_a_key(template: &Path) -> bool {
    KEYS.iter().any(|(key, _)| has_key(template, key))
}

pub(super) fn has_key(template: &Path, key: &str) -> bool {
    fill(template, key, "") != template
}

pub(super) fn expand(template: &Path, labels: &Labels) -> PathBuf {
    KEYS.iter()
        .fold(template.to_owned(), |path, (key, default)| {
            let value = labels.get(*key).map_or(*default, String::as_str);
            fill(&path, key, &as_name(value))
        })
}

/// A label must not lead into another folder.
pub(super) fn as_name(label: &str) -> String {
    label.replace(['/', '\\'], "_").replace("..", "_")
}

pub(super) fn fill(template: &Path, key: &str, value: &str) -> PathBuf {
    map_text(template, |text| {
        let mut parts = text.split('{');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |done, part| match part.split_once('}') {
            Some((name, rest)) if name.trim().eq_ignore_ascii_case(key) => done + value + rest,
            _ => done + "{" + part,
        })
    })
}

/// `path` with its text changed. Between the text may stand bytes of another encoding.
#[cfg(unix)]
fn map_text(path: &Path, change: impl Fn(&str) -> String) -> PathBuf {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    let chunks = path.as_os_str().as_bytes().utf8_chunks();
    let chunks = chunks.map(|chunk| [change(chunk.valid()).as_bytes(), chunk.invalid()].concat());
    std::ffi::OsString::from_vec(chunks.flatten().collect()).into()
}

#[cfg(not(unix))]
fn map_text(path: &Path, change: impl Fn(&str) -> String) -> PathBuf {
    path.to_str()
        .map_or(path.to_owned(), |text| change(text).into())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_latin_1_gets_its_rank_in_any_letter_case() {
        use std::os::unix::ffi::OsStrExt;
        let path = |bytes: &[u8]| PathBuf::from(std::ffi::OsStr::from_bytes(bytes));
        let labels = Labels::from([("rank".to_owned(), "3".to_owned())]);
        let expanded = expand(&path(b"{ RANK }/{d\xe9but}-{rank}.json"), &labels);
        assert_eq!(expanded, path(b"3/{d\xe9but}-3.json"));
    }
}
