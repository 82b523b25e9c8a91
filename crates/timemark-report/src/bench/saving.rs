//! A suite as a file.

use std::path::{Path, PathBuf};

use timemark_core::Result;

use crate::{Saved, Suite, file};

impl Suite {
    /// Writes the suite as [`Profile::save`](crate::Profile::save) does, and returns the path
    /// written. Blocks.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or would be too large to load. An older file then remains.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        file::save(path.as_ref(), &self.labels, &self.to_bytes())
    }

    /// Reads a saved suite. Blocks.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, is of a newer version, or holds something else.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        file::load(path.as_ref(), Saved::into_suite)
    }

    /// What [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        file::encode_suite(self)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    ///
    /// # Errors
    ///
    /// If the bytes are damaged, are of a newer version, or hold something else.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        file::decode(bytes)?.into_suite()
    }
}
