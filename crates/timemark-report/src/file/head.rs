//! What a file tells of itself without being read as a result.

use std::path::Path;

use serde::Deserialize;

use super::{FORMAT, disk, stored};
use crate::labels::Labels;
use crate::raw::RunData;

/// What kind of file it is.
pub(super) enum Head {
    Profile(Labels, Option<RunData>),
    Suite,
    /// It may once have been a result, and loading it says what is wrong.
    Damaged,
    Other,
}

#[derive(Deserialize)]
struct Document {
    format: String,
    profile: Option<Profile>,
}

#[derive(Deserialize)]
struct Profile {
    labels: Labels,
    run: Option<stored::Run>,
}

impl Head {
    pub(super) fn read(path: &Path) -> Self {
        let bytes = match disk::read(path) {
            Ok(bytes) => bytes,
            Err(error) if error.io_kind().is_some() => return Self::Damaged,
            // Too large for a result.
            Err(_) => return Self::Other,
        };
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        match serde_json::from_str::<Document>(&text) {
            Ok(document) if document.format != FORMAT => Self::Other,
            Ok(document) => document.profile.map_or(Self::Suite, |profile| {
                Self::Profile(profile.labels, profile.run.map(stored::Run::read))
            }),
            Err(_) if may_be_ours(&text) => Self::Damaged,
            Err(_) => Self::Other,
        }
    }
}

/// Whether `text` names our format, was cut before it could, or is no JSON, as after compression.
fn may_be_ours(text: &str) -> bool {
    let mark = format!("{{\"format\":\"{FORMAT}\"");
    let dense = text.chars().filter(|letter| !letter.is_whitespace());
    let start = String::from_iter(dense.take(200));
    mark.starts_with(&start) || start.contains(&mark[1..]) || !start.starts_with(['{', '['])
}
