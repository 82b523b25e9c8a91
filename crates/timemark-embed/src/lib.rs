//! Puts timemark-run's shared library into the `timemark` command. It has no public API.
//!
//! `cargo install` installs only programs, so the command carries the library. Cargo builds a
//! dependency's `cdylib` beside its `rlib`, and tells only the compiler where that is. A macro runs
//! inside the compiler, so it can read the path from its arguments. Thus the library is part of the
//! one build, with its target, profile, lock file and patches, and nothing is compiled twice.

use std::hash::{DefaultHasher, Hasher};
use std::path::{self, PathBuf};
use std::{env, fs};

use proc_macro::TokenStream;

/// The library's bytes and their hash, as an `Option<(&[u8], u64)>`. It is `None` where none was
/// linked: under `cargo check`, and for a target with no shared libraries.
///
/// # Panics
///
/// If the library's path is not Unicode, which cargo does not allow.
#[proc_macro]
pub fn injected_library(_: TokenStream) -> TokenStream {
    let code = library().and_then(|path| {
        let mut hasher = DefaultHasher::new();
        hasher.write(&fs::read(&path).ok()?);
        let (path, hash) = (path.to_str().expect("cargo's path"), hasher.finish());
        Some(format!("Some((include_bytes!({path:?}), {hash}))"))
    });
    let code = code.as_deref().unwrap_or("None");
    code.parse().expect("an expression")
}

fn library() -> Option<PathBuf> {
    let mut arguments = env::args_os().filter_map(|argument| argument.into_string().ok());
    let rlib = arguments.find_map(|argument| {
        // Cargo puts a long command line in a file.
        let listed = argument.strip_prefix('@').map(fs::read_to_string);
        let lines = listed.and_then(Result::ok).unwrap_or(argument);
        let path = |line: &str| Some(line.strip_prefix("timemark_run=")?.to_owned());
        lines.lines().find_map(path)
    })?;
    path::absolute(rlib.strip_suffix(".rlib")?.to_owned() + ".so").ok()
}
