//! What a profiler from the environment prints and saves by itself.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark_core::Error;
use timemark_report::Profile;
use timemark_report::raw::ProfileData;

use super::shared::Shared;
use super::snapshot::Reader;
use crate::host_time::nanos;
use crate::lock::{lock, try_lock};

pub(super) struct Output {
    pub(super) path: Option<PathBuf>,
    pub(super) every: Duration,
    pub(super) print: bool,
    /// A child of `fork` has a copy of the profile, and must not write it over its parent's.
    process: u32,
    /// Held while saving, so that an older profile never replaces a newer.
    progress: Mutex<Progress>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Progress {
    /// The first step saves, which shows a bad path at once.
    saved_at_ns: Option<i64>,
    /// The last profile of an ended run that went out, less its wall time.
    ended: Option<ProfileData>,
}

impl Output {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            path: None,
            every: Duration::from_secs(60),
            print: false,
            process: process::id(),
            progress: Mutex::default(),
            shared,
        }
    }

    /// Whether anything goes out, from this process.
    pub(super) fn is_wanted(&self) -> bool {
        (self.path.is_some() || self.print) && process::id() == self.process
    }

    /// Saves the run so far if it is time, and no other thread is at it.
    #[inline]
    pub(super) fn save_if_due(&self, reader: &Reader) {
        if self.path.is_none() {
            return;
        }
        let Some(mut progress) = try_lock(&self.progress) else {
            return;
        };
        let now_ns = self.shared.now_ns();
        let is_due = |then_ns| !(0..nanos(self.every)).contains(&(now_ns - then_ns));
        if progress.saved_at_ns.is_none_or(is_due)
            && self.is_wanted()
            && let Some(data) = reader.try_read()
        {
            *progress = Progress {
                saved_at_ns: Some(now_ns),
                ended: None,
            };
            self.save(
                &ProfileData {
                    interim: true,
                    ..data
                }
                .into(),
            );
        }
    }

    /// Prints and saves the profile, unless nothing has happened since it last did.
    pub(super) fn end(&self, data: &ProfileData) {
        if !self.is_wanted() {
            return;
        }
        let (mut progress, news) = (lock(&self.progress), Some(news_in(data)));
        if std::mem::replace(&mut progress.ended, news) == progress.ended {
            return;
        }
        let profile = Profile::from(data.clone());
        if self.print {
            _ = writeln!(io::stderr().lock(), "{profile}");
        }
        self.save(&profile);
    }

    fn save(&self, profile: &Profile) {
        if let Some(Err(error)) = self.path.as_ref().map(|path| profile.save(path)) {
            let error = error.with_context("TIMEMARK_SAVE names it, and the run goes on");
            report_once(&error);
            self.shared.problems.note(error);
        }
    }
}

/// The parts of a profile that change only when the program does something.
fn news_in(data: &ProfileData) -> ProfileData {
    ProfileData {
        labels: data.labels.clone(),
        first_step: data.first_step,
        steps: data.steps,
        rows: data.rows.clone(),
        interim: data.interim,
        ..ProfileData::default()
    }
}

/// Writes an error to stderr, once in the process, since nobody may look at the profile.
pub(super) fn report_once(error: &Error) {
    static REPORTED: Mutex<Vec<Error>> = Mutex::new(Vec::new());
    let mut reported = lock(&REPORTED);
    if reported.len() < 16 && !reported.contains(error) {
        reported.push(error.clone());
        _ = writeln!(io::stderr().lock(), "timemark: {error}");
    }
}
