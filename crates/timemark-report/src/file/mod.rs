//! Saved results. Bytes pass through private structs, which check what they read.

mod claim;
mod disk;
mod folder;
mod head;
mod names;
mod stored;
mod template;

use std::path::Path;

pub use claim::Claim;
pub(crate) use disk::{load, replace, save};
pub use folder::{Folder, files_of_run, results_in};
pub use names::Named;
use serde::{Deserialize, Serialize};
use serde_json::error::Category;
pub use template::{at_home, has_a_key, unknown_key};
use timemark_core::{Error, ErrorKind, Result};

use crate::raw::ProfileData;
use crate::table::printable;
use crate::{Profile, Suite};

const FORMAT: &str = "timemark";
const VERSION: u64 = 3;
const MAX_BYTES: u64 = 256 << 20;
const MAX_NESTING: u32 = 64;

/// What a saved file holds, for a program that takes either kind.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Saved {
    /// A profiler's results.
    Profile(Profile),
    /// Benchmark results.
    Suite(Suite),
}

impl Saved {
    /// Reads a saved profile or suite. The path `-` is stdin. Blocks.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, is of a newer version, or is not timemark's.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), Ok)
    }

    pub(crate) fn into_profile(self) -> Result<Profile> {
        match self {
            Self::Profile(profile) => Ok(profile),
            Self::Suite(_) => Err(refusal(
                "it holds benchmark results, and a profile is needed",
            )),
        }
    }

    pub(crate) fn into_suite(self) -> Result<Suite> {
        match self {
            Self::Suite(suite) => Ok(suite),
            Self::Profile(_) => Err(refusal(
                "it holds a profile, and benchmark results are needed",
            )),
        }
    }
}

/// What every version begins with.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Document {
    format: String,
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<stored::Profile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suite: Option<stored::Suite>,
}

impl Document {
    fn new(profile: Option<stored::Profile>, suite: Option<stored::Suite>) -> Self {
        Self {
            format: FORMAT.to_owned(),
            version: VERSION,
            profile,
            suite,
        }
    }

    /// Its text, less what a profile can spare to come within `limit` bytes.
    fn encode(mut self, limit: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        loop {
            serde_json::to_writer(&mut bytes, &self).expect("strings and integers always encode");
            bytes.push(b'\n');
            let excess = bytes.len().saturating_sub(limit as usize);
            // The count of dropped spans grows by some digits.
            let shed = |profile: &mut stored::Profile| profile.shed(excess + 20);
            if excess == 0 || !self.profile.as_mut().is_some_and(shed) {
                return bytes;
            }
            bytes.clear();
        }
    }
}

pub(crate) fn encode_profile(profile: &ProfileData) -> Vec<u8> {
    Document::new(Some(profile.into()), None).encode(MAX_BYTES)
}

pub(crate) fn encode_suite(suite: &Suite) -> Vec<u8> {
    Document::new(None, Some(suite.into())).encode(MAX_BYTES)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Saved> {
    check_size(bytes.len() as u64)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.trim().is_empty() {
        return Err(refusal("it is empty; did the run that saves it finish?"));
    }
    if malformed {
        return Err(foreign(
            "not whole text in UTF-8, or in UTF-16 with a byte-order mark",
        ));
    }
    check_nesting(text.as_bytes())?;
    let document: Document = serde_json::from_str(&text).map_err(|error| explain(&text, &error))?;
    check_header(&document.format, document.version)?;
    match (document.profile, document.suite) {
        (Some(profile), None) => profile.read(bytes.len() as u64).map(Saved::Profile),
        (None, Some(suite)) => suite.read().map(Saved::Suite),
        _ => Err("it must hold either a `profile` or a `suite`".to_owned()),
    }
    .map_err(|cause| damaged(&cause))
}

/// Whether `bytes` are a saved result, even one that this release cannot read.
fn is_result(bytes: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    serde_json::from_str::<Header>(&text).is_ok_and(|header| header.format == FORMAT)
}

fn refusal(message: &str) -> Error {
    // A message may quote the file, which may hold anything.
    let brief = String::from_iter(message.chars().take(400));
    Error::new(ErrorKind::Format, printable(&brief))
}

fn damaged(cause: &str) -> Error {
    refusal(&format!("it is damaged: {cause}; save it again"))
}

fn foreign(detail: &str) -> Error {
    refusal(&format!(
        "it is not a timemark result ({detail}); give a file as `save` wrote it, not compressed"
    ))
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(refusal(
            "it is over the limit of 256 MiB for a saved result",
        ));
    }
    Ok(())
}

fn check_header(format: &str, version: u64) -> Result<()> {
    match version {
        _ if format != FORMAT => Err(foreign(&format!("its format is {format:?}"))),
        1..=VERSION => Ok(()),
        0 => Err(damaged("there is no version 0")),
        _ => Err(refusal(&format!(
            "it is of version {version}, and this release reads up to version {VERSION}; upgrade timemark"
        ))),
    }
}

/// serde_json skips unknown fields at any depth, so its own limit does not cover them.
fn check_nesting(text: &[u8]) -> Result<()> {
    let mut depth = 0_u32;
    let mut bytes = text.iter();
    // Most of a file is digits and commas, which sort below every bracket.
    while let Some(byte) = bytes.find(|&&byte| byte >= b'[' || byte == b'"') {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(foreign(&format!("it is nested over {MAX_NESTING} deep")));
        }
    }
    Ok(())
}

/// Says why `text` is no document. Its header may stand after the place where reading failed.
fn explain(text: &str, error: &serde_json::Error) -> Error {
    match serde_json::from_str::<Header>(text) {
        Ok(header) => {
            let wrong_header = check_header(&header.format, header.version).err();
            wrong_header.unwrap_or_else(|| damaged(&error.to_string()))
        }
        Err(error) => match error.classify() {
            Category::Eof => refusal(&format!("it is cut short ({error}); copy or save it again")),
            Category::Data => foreign(&error.to_string()),
            Category::Syntax | Category::Io => foreign(&format!("bad JSON: {error}")),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_over_the_limit_loses_its_earliest_spans_then_its_steps_and_never_its_rows() {
        let whole = Profile::from_bytes(include_bytes!("../../tests/fixtures/v1/profile.json"));
        let whole = whole.unwrap();
        let starts = |profile: &Profile| {
            Vec::from_iter(
                profile
                    .timeline()
                    .unwrap()
                    .iter()
                    .map(|span| span.start_ns()),
            )
        };
        let within = |limit| Document::new(Some((&*whole.data).into()), None).encode(limit);
        let (least, most) = (within(0).len() as u64, whole.to_bytes().len() as u64);
        for limit in least..most {
            let bytes = within(limit);
            assert!(bytes.len() as u64 <= limit);
            let cut = Profile::from_bytes(&bytes).unwrap();
            let kept = starts(&cut);
            assert!(starts(&whole).ends_with(&kept));
            assert_eq!(kept.len() as u64 + cut.timeline_dropped(), 19);
            assert!(kept.is_empty() || cut.data.rows == whole.data.rows);
            assert!(kept.len() > 12 || limit < most - 100);
            let tallies = |profile: &Profile| {
                Vec::from_iter(profile.regions().into_iter().map(|row| row.tally))
            };
            assert_eq!(tallies(&cut), tallies(&whole));
        }
    }
}
