//! The labels that say which process measured a result.

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use crate::launcher::Place;
use crate::run;

pub(crate) type Labels = BTreeMap<String, String>;

pub(crate) const WORLD_SIZE: &str = "world_size";
pub(crate) const JOB_ID: &str = "job_id";

/// Adds `host`, `pid` and, under a launcher, `rank`, `world_size` and `job_id`, where the user has
/// not set them.
pub fn add_process(labels: &mut BTreeMap<String, String>) {
    #[cfg(unix)]
    let host = rustix::system::uname().nodename().to_string_lossy().into();
    #[cfg(not(unix))]
    let host = env::var("COMPUTERNAME").unwrap_or_default();
    let mut found = vec![("host", host), ("pid", std::process::id().to_string())];
    if let Some(place) = Place::read(|name| env::var(name).ok()) {
        found.push(("rank", place.rank()));
        found.extend(place.size.map(|size| (WORLD_SIZE, size.to_string())));
        let of_the_job = || run::given_id().filter(|id| !id.starts_with(run::ONE_RANK));
        found.extend(place.job_id.or_else(of_the_job).map(|id| (JOB_ID, id)));
    }
    for (key, value) in found {
        labels.entry(key.to_owned()).or_insert(value);
    }
}

/// This process's rank, if a launcher started it among others.
pub fn rank_among_others() -> Option<String> {
    let place = Place::read(|name| env::var(name).ok())?;
    let rank = place.rank();
    (place.size > Some(1) || rank != "0").then_some(rank)
}

/// A process, a device or a track, as a table or a trace names it. Ranks sort by their numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    pub(crate) rank: Option<u64>,
    pub(crate) name: Arc<str>,
}

impl Member {
    /// The process that has these labels: `rank 3`, else `node7 pid 4242`.
    pub(crate) fn of(labels: &Labels) -> Self {
        let label = |key| labels.get(key).map_or("?", String::as_str);
        match labels.get("rank") {
            Some(rank) => Self {
                rank: rank.trim().parse().ok(),
                name: format!("rank {}", rank.trim()).into(),
            },
            None => Self::named(&format!("{} pid {}", label("host"), label("pid"))),
        }
    }

    pub(crate) fn named(name: &str) -> Self {
        Self {
            rank: None,
            name: name.into(),
        }
    }

    /// Its part that runs on one device.
    pub(crate) fn on(&self, device: &str) -> Self {
        Self {
            rank: self.rank,
            name: format!("{} ({device})", self.name).into(),
        }
    }
}

/// The labels that all of `runs` have, with one value.
pub(crate) fn shared<'a>(mut runs: impl Iterator<Item = &'a Labels>) -> Labels {
    let mut shared = runs.next().cloned().unwrap_or_default();
    runs.for_each(|run| shared.retain(|key, value| run.get(key) == Some(value)));
    shared
}

/// The rank and the user's labels as one line, if there are any.
pub(crate) fn summary(labels: &Labels) -> Option<String> {
    let shown = labels
        .iter()
        .filter(|(key, _)| !matches!(key.as_str(), "host" | "pid" | JOB_ID));
    let shown = Vec::from_iter(shown.map(|(key, value)| format!("{key}={value}")));
    (!shown.is_empty()).then(|| shown.join("   "))
}
