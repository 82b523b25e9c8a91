//! A profile as a file, and as a trace.

use std::path::{Path, PathBuf};

use timemark_core::Result;

use super::Profile;
use crate::{Saved, Trace, file};

impl Profile {
    /// Writes the profile as JSON, and returns the path written. Blocks.
    ///
    /// `{rank}`, `{host}` and `{pid}` in `path` become those labels, and the rank is 0 if there is
    /// none. The file appears whole or not at all.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or would be too large to load. An older file then remains.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        file::save(path.as_ref(), &self.data.labels, &self.to_bytes())
    }

    /// Reads a saved profile. Blocks.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, is of a newer version, or holds something else.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        file::load(path.as_ref(), Saved::into_profile)
    }

    /// What [`save`](Self::save) writes, for sending to another rank.
    pub fn to_bytes(&self) -> Vec<u8> {
        file::encode_profile(&self.data)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    ///
    /// # Errors
    ///
    /// If the bytes are damaged, are of a newer version, or hold something else.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        file::decode(bytes)?.into_profile()
    }

    /// Writes the timeline as a [`Trace`] of this profile alone, in the manner of
    /// [`save`](Self::save). Blocks.
    ///
    /// # Errors
    ///
    /// If the profiler kept no timeline, or the file cannot be written.
    pub fn save_trace(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let mut trace = Trace::new();
        trace.add(self)?;
        trace.save(path)
    }
}
