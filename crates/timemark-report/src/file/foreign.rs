//! Files that people take for ours, known by how they begin, by their keys, or by their names.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::IgnoredAny;

/// What a file is, if it begins as a well-known format does.
pub(super) fn by_start(bytes: &[u8]) -> Option<&'static str> {
    const STARTS: [(&[u8], &str); 8] = [
        (
            b"\x1f\x8b",
            "it is compressed with gzip; unpack it first, as with `gunzip`",
        ),
        (
            b"\x28\xb5\x2f\xfd",
            "it is compressed with zstd; unpack it first, as with `unzstd`",
        ),
        (
            b"\xfd7zXZ\0",
            "it is compressed with xz; unpack it first, as with `unxz`",
        ),
        (
            b"BZh",
            "it is compressed with bzip2; unpack it first, as with `bunzip2`",
        ),
        (
            b"PK\x03\x04",
            "it is a zip archive; unpack it first, as with `unzip`",
        ),
        (
            b"SQLite format",
            "it is an SQLite database; give a file that `save` wrote",
        ),
        (
            b"version https://git-lfs",
            "it is a Git LFS pointer; fetch it with `git lfs pull`",
        ),
        (b"<", "it is HTML or XML; give a file that `save` wrote"),
    ];
    let found = STARTS.iter().find(|(start, _)| bytes.starts_with(start));
    found.map(|&(_, what)| what)
}

/// What JSON holds, if its keys are those of a well-known format.
pub(super) fn by_keys(text: &str) -> Option<&'static str> {
    type Keys = BTreeMap<String, IgnoredAny>;
    const KEYS: [(&[&str], &str); 6] = [
        (&["traceEvents"], "a trace, which Perfetto opens"),
        (&["ph", "pid"], "a trace, which Perfetto opens"),
        (&["benchmarks", "devices"], "nvbench's results"),
        (&["benchmarks", "context"], "Google Benchmark's results"),
        (
            &["benchmarks", "machine_info"],
            "pytest-benchmark's results",
        ),
        (&["rows", "notes"], "a table that `--format json` printed"),
    ];
    // A trace may be a bare list of events, and then the first tells.
    let text = text.trim_start().trim_start_matches('[');
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<Keys>();
    let keys = objects.next()?.ok()?;
    let found = KEYS
        .iter()
        .find(|(wanted, _)| wanted.iter().all(|&key| keys.contains_key(key)));
    found.map(|&(_, what)| what)
}

/// The compression that the end of a file's name promises.
pub(super) fn by_name(path: &Path) -> Option<&'static str> {
    match &*path.extension()?.to_str()?.trim().to_ascii_lowercase() {
        "gz" | "tgz" => Some("gzip"),
        "zst" | "zstd" => Some("zstd"),
        "xz" => Some("xz"),
        "bz2" => Some("bzip2"),
        "lz4" => Some("lz4"),
        "zip" => Some("zip"),
        _ => None,
    }
}
