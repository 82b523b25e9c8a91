use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::fmt::Arguments;
use std::slice;
use std::sync::OnceLock;

use timemark::{Profile, RegionStats};

use crate::guard::{act, act_on, free, given, given_path, make, read, read_ns};
use crate::region_stats::timemark_region_stats;
use crate::status::{Failure, Outcome, timemark_status};
use crate::text::{Text, c_string};

/// What a profiler measured. A region's path is its ancestors' names and its own, joined by `/`.
pub(crate) struct timemark_profile {
    pub(crate) profile: Profile,
    lent: Lent,
}

/// What C borrows or indexes, made when it first asks.
#[derive(Default)]
struct Lent {
    table: OnceLock<CString>,
    bytes: OnceLock<Vec<u8>>,
    regions: OnceLock<Vec<RegionStats>>,
    errors: OnceLock<Vec<CString>>,
    labels: OnceLock<BTreeMap<String, CString>>,
}

impl From<Profile> for timemark_profile {
    fn from(profile: Profile) -> Self {
        Self {
            profile,
            lent: Lent::default(),
        }
    }
}

impl timemark_profile {
    fn table(&self) -> &CString {
        self.lent.table.get_or_init(|| c_string(&self.profile))
    }

    fn regions(&self) -> &[RegionStats] {
        self.lent.regions.get_or_init(|| self.profile.regions())
    }

    fn errors(&self) -> &[CString] {
        let errors = self.profile.errors().map(|(message, _)| c_string(message));
        self.lent.errors.get_or_init(|| errors.collect())
    }

    fn labels(&self) -> &BTreeMap<String, CString> {
        let labels = self.profile.labels();
        let labels = labels.map(|(key, value)| (key.to_owned(), c_string(value)));
        self.lent.labels.get_or_init(|| labels.collect())
    }
}

fn found(stats: Option<RegionStats>, what: Arguments<'_>) -> Outcome<timemark_region_stats> {
    let absent = || Failure::misuse(format!("the profile has no region {what}"));
    stats.map(Into::into).ok_or_else(absent)
}

/// The table, with no line end after it.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_table(profile: Option<&timemark_profile>) -> Text<'_> {
    read(profile, |profile| Some(profile.table().into()))
}

/// The region at `path`, folded over every track that has it. Null if there is none.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_region(
    profile: Option<&timemark_profile>,
    path: Text<'_>,
) -> Option<Box<timemark_region_stats>> {
    make(|| {
        let path = path.lossy();
        let stats = given(profile)?.profile.region(&path);
        found(stats, format_args!("{path:?}"))
    })
}

/// As `timemark_profile_region`, on one track. Null also if several devices have such a track.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_track_region(
    profile: Option<&timemark_profile>,
    track: Text<'_>,
    path: Text<'_>,
) -> Option<Box<timemark_region_stats>> {
    make(|| {
        let (name, path) = (track.lossy(), path.lossy());
        let track = given(profile)?.profile.track(&name);
        let what = format_args!("{path:?} on exactly one track {name:?}");
        found(track.and_then(|track| track.region(&path)), what)
    })
}

#[unsafe(no_mangle)]
extern "C" fn timemark_profile_region_count(profile: Option<&timemark_profile>) -> usize {
    read(profile, |profile| Some(profile.regions().len()))
}

/// The regions come folded over tracks, in program order, with each parent before its children.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_region_at(
    profile: Option<&timemark_profile>,
    index: usize,
) -> Option<Box<timemark_region_stats>> {
    make(|| {
        let stats = given(profile)?.regions().get(index).cloned();
        found(stats, format_args!("at {index}"))
    })
}

#[unsafe(no_mangle)]
extern "C" fn timemark_profile_steps(profile: Option<&timemark_profile>) -> u64 {
    read(profile, |this| Some(this.profile.steps()))
}

/// The time that the profile covers, on the host's clock.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_wall_ns(profile: Option<&timemark_profile>) -> i64 {
    read_ns(profile, |this| Some(this.profile.wall()))
}

/// How many distinct errors the profiler met.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_error_count(profile: Option<&timemark_profile>) -> usize {
    read(profile, |profile| Some(profile.errors().len()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_profile_error_at(
    profile: Option<&timemark_profile>,
    index: usize,
) -> Text<'_> {
    read(profile, |profile| Some(profile.errors().get(index)?.into()))
}

/// The value of a label: one of yours, "host", "pid" or, under a launcher, "rank".
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_label<'a>(
    profile: Option<&'a timemark_profile>,
    key: Text<'_>,
) -> Text<'a> {
    read(profile, |profile| {
        Some(profile.labels().get(&*key.lossy())?.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn timemark_profile_set_label(
    profile: Option<&mut timemark_profile>,
    key: Text<'_>,
    value: Text<'_>,
) -> timemark_status {
    act_on(profile, |this| {
        this.profile.set_label(&key.lossy(), value.lossy());
        this.lent = Lent::default();
    })
}

/// Writes the profile as JSON, whole or not at all. `{rank}`, `{host}` and `{pid}` in `path` become
/// those labels.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_save(
    profile: Option<&timemark_profile>,
    path: Text<'_>,
) -> timemark_status {
    act(|| Ok(_ = given(profile)?.profile.save(given_path(path)?)?))
}

/// Writes the timeline as a trace for Perfetto. The profiler must have kept one.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_save_trace(
    profile: Option<&timemark_profile>,
    path: Text<'_>,
) -> timemark_status {
    act(|| Ok(_ = given(profile)?.profile.save_trace(given_path(path)?)?))
}

/// Reads a saved profile.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_load(path: Text<'_>) -> Option<Box<timemark_profile>> {
    make(|| Ok(Profile::load(given_path(path)?)?.into()))
}

/// What `timemark_profile_save` writes, for sending to another rank. Its length goes to `size`.
#[unsafe(no_mangle)]
extern "C" fn timemark_profile_to_bytes(
    profile: Option<&timemark_profile>,
    size: Option<&mut usize>,
) -> *const c_void {
    let mut length = 0;
    let bytes = read(profile, |this| {
        let bytes = this.lent.bytes.get_or_init(|| this.profile.to_bytes());
        length = bytes.len();
        Some(bytes.as_ptr().cast())
    });
    if let Some(size) = size {
        *size = length;
    }
    bytes
}

/// Reads what `timemark_profile_to_bytes` gave.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_profile_from_bytes(
    bytes: *const c_void,
    size: usize,
) -> Option<Box<timemark_profile>> {
    make(|| {
        if bytes.is_null() || isize::try_from(size).is_err() {
            return Err(Failure::misuse(
                "the bytes are null, or their size is negative",
            ));
        }
        // SAFETY: C passes that many bytes.
        let bytes = unsafe { slice::from_raw_parts(bytes.cast(), size) };
        Ok(Profile::from_bytes(bytes)?.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn timemark_profile_free(profile: Option<Box<timemark_profile>>) {
    free(profile);
}
