//! Timelines as Trace Event JSON.

mod events;
mod lanes;
mod process;

use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use events::Events;
use process::{Numbers, Process, earliest_ns};
use timemark_core::{Error, ErrorKind, Result};

use crate::labels::{Labels, Member};
use crate::raw::TimelineData;
use crate::{Profile, file};

/// The timelines of one or more profiles, as Trace Event JSON for Perfetto.
///
/// Each profile is a process, with marks at the ends of steps. A track has a lane for each of its
/// queues, for each thread that enqueued on it, and for each queue's kernels. Processes are lined
/// up by their machines' system clocks.
///
/// ```no_run
/// use timemark_report::{Profile, Trace};
///
/// let profiles = [Profile::load("run-0.json")?, Profile::load("run-1.json")?];
/// let mut trace = Trace::new();
/// for profile in &profiles {
///     trace.add(profile)?;
/// }
/// trace.save("trace.json")?;
/// # Ok::<(), timemark_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Trace<'a> {
    parts: Vec<(Member, &'a Profile, &'a TimelineData)>,
}

impl<'a> Trace<'a> {
    /// A trace with no profile yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a profile as a process, named by its `rank` label, or else by its host and pid.
    ///
    /// # Errors
    ///
    /// If the profiler kept no timeline.
    pub fn add(&mut self, profile: &'a Profile) -> Result<()> {
        let timeline = profile.data.timeline.as_ref().ok_or_else(|| {
            let cure = "the profile has no timeline; record it with `timemark run --timeline`, \
                        with TIMEMARK_TIMELINE=on, or after the profiler's keep_timeline";
            Error::new(ErrorKind::Misuse, cure)
        })?;
        self.parts
            .push((Member::of(&profile.data.labels), profile, timeline));
        Ok(())
    }

    /// How many spans the profiles' timelines hold together.
    pub fn spans(&self) -> u64 {
        let counts = self
            .parts
            .iter()
            .map(|(_, _, timeline)| timeline.spans.len() as u64);
        counts.sum()
    }

    /// Writes the trace to a file as [`Profile::save`] does, with the first profile's labels, and
    /// returns the path written. Blocks.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. An older file then remains.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let none = Labels::new();
        let labels = self
            .parts
            .first()
            .map_or(&none, |(_, profile, _)| &profile.data.labels);
        file::replace(path.as_ref(), labels, |out| self.write(out))
    }

    /// Writes the trace to `out`, which needs no buffer of its own. Blocks as `out` does.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut parts = Vec::from_iter(&self.parts);
        parts.sort_by_key(|(member, profile, _)| (member, profile.data.start_unix_ns));
        // Where one profile lacks the time of day, all begin together.
        let starts = parts
            .iter()
            .map(|(_, profile, _)| profile.data.start_unix_ns.map(i128::from));
        let starts_ns = starts
            .collect::<Option<_>>()
            .unwrap_or_else(|| vec![0; parts.len()]);
        let firsts = parts.iter().zip(&starts_ns);
        let firsts =
            firsts.map(|((_, _, timeline), start_ns)| start_ns + i128::from(earliest_ns(timeline)));
        let origin_ns = firsts.min().unwrap_or(0);

        let mut events = Events::new(out);
        let mut numbers = Numbers::default();
        for ((member, profile, timeline), start_ns) in parts.into_iter().zip(starts_ns) {
            let process = Process {
                name: &member.name,
                profile,
                timeline,
                offset_ns: start_ns - origin_ns,
            };
            process.write(&mut events, &mut numbers)?;
        }
        events.finish()
    }
}

impl fmt::Debug for Trace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace")
            .field("profiles", &self.parts.len())
            .field("spans", &self.spans())
            .finish()
    }
}
