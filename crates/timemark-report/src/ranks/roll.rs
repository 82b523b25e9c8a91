//! Who took part in a job, and what they reported beside their regions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::Profile;
use crate::jobs::{self, Identity};
use crate::labels::{self, Labels, Member};
use crate::profile::{budget_notes, clock_text, problems, unexplained_note, untraced_lines};
use crate::table::{Record, ms};
use crate::units::{Scaled, counted, grouped};

/// The most errors, and the most ranks, that the notes list.
const LISTED: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Roll {
    /// Each process, with how many profiles bore its name.
    processes: BTreeMap<Member, u64>,
    /// Those of the profiles that have a rank, sorted.
    ranked: Vec<Identity>,
    /// The labels that all profiles share. `None` before the first.
    labels: Option<Labels>,
    /// The processes whose profiles are periodic saves.
    unfinished: BTreeSet<Member>,
    /// The processes that failed, and why.
    failed: BTreeMap<Member, String>,
    /// Each model of device with its clock, and how often it was used.
    devices: BTreeMap<String, u64>,
    /// What the titles say of tracks that found no tracer.
    untraced: BTreeSet<String>,
    /// The most time that one process's timed steps do not explain, with its note.
    unexplained: Option<(Duration, Member, String)>,
    /// The process whose budget was kept worst: whether CUPTI stayed, its cost, and its sentences.
    budget: Option<(bool, Option<Duration>, Member, Vec<String>)>,
    /// Each first step and number of steps.
    windows: BTreeSet<(u64, u64)>,
    pub(super) longest_wall: Duration,
    limits_passed: BTreeMap<String, u64>,
    /// Each message, with the first process that met it and how often all did.
    errors: BTreeMap<String, (Member, u64)>,
}

impl Roll {
    pub(super) fn add(&mut self, process: &Member, profile: &Profile, path: Option<&Path>) {
        if profile.label("rank").is_some() {
            let identity = Identity::of_profile(profile, path);
            let at = self.ranked.partition_point(|other| *other < identity);
            self.ranked.insert(at, identity);
        }
        let all = self.labels.iter().chain([&profile.data.labels]);
        self.labels = Some(labels::shared(all));
        self.unfinished
            .extend(profile.data.interim.then(|| process.clone()));
        let failure = profile
            .failure()
            .map(|why| (process.clone(), why.to_owned()));
        self.failed.extend(failure);
        *self.processes.entry(process.clone()).or_default() += 1;
        self.untraced.extend(untraced_lines(profile));
        let unexplained = profile.unexplained().and_then(|time| {
            Some((
                time,
                process.clone(),
                unexplained_note(time, profile.wall())?,
            ))
        });
        let budget = profile.data.budget.as_ref().map(|budget| {
            let stays = budget.stays_because.is_some();
            (
                stays,
                profile.cost(),
                process.clone(),
                budget_notes(profile),
            )
        });
        self.budget = self.budget.take().max(budget);
        self.unexplained = self.unexplained.take().max(unexplained);
        for device in profile.devices() {
            let model = format!("{}   {}", device.info().name(), clock_text(&device));
            *self.devices.entry(model).or_default() += 1;
        }
        self.windows
            .insert((profile.data.first_step, profile.steps()));
        self.longest_wall = self.longest_wall.max(profile.wall());
        for (limit, count) in profile.limits_passed() {
            let sum = self.limits_passed.entry(limit.to_owned()).or_default();
            *sum = sum.saturating_add(count);
        }
        for (message, count) in profile.errors() {
            let entry = self.errors.entry(message.to_owned());
            let (first, sum) = entry.or_insert((process.clone(), 0));
            *first = process.min(first).clone();
            *sum = sum.saturating_add(count);
        }
    }

    /// The number of steps, if every profile has the same and that is not 0.
    pub(super) fn steps(&self) -> Option<u64> {
        let &(_, steps) = self.windows.first()?;
        let shared = self.windows.iter().all(|&(_, other)| other == steps);
        (shared && steps > 0).then_some(steps)
    }

    /// The wall time of a step on the process that took longest.
    pub(super) fn wall_per_step(&self) -> Duration {
        let fewest = self.windows.iter().map(|&(_, steps)| steps).min();
        let ns = self.longest_wall.as_nanos() / u128::from(fewest.unwrap_or(0).max(1));
        Duration::from_nanos(ns as u64)
    }

    pub(super) fn profiles(&self) -> u64 {
        self.processes.values().sum()
    }

    /// The size of the job, such as `4 ranks`.
    pub(super) fn size_text(&self) -> String {
        let ranked = self.processes.keys().all(|process| process.rank.is_some());
        counted(self.profiles(), if ranked { "rank" } else { "profile" })
    }

    pub(super) fn title(&self) -> Vec<String> {
        let mut job = vec![self.size_text()];
        job.extend(self.steps().map(|steps| counted(steps, "step")));
        job.push(format!("longest wall {}", Scaled(self.longest_wall)));
        let devices = self.devices.iter();
        let devices = devices.map(|(model, &count)| format!("{} x {model}", grouped(count)));
        let labels = self.labels.as_ref().and_then(labels::summary);
        let untraced = self.untraced.iter().take(LISTED).cloned();
        let lines = devices.chain([job.join("   ")]).chain(untraced);
        lines.chain(labels).collect()
    }

    pub(super) fn about(&self) -> Record {
        let names = self.processes.keys().map(|process| &*process.name);
        vec![
            ("profiles", json!(Vec::from_iter(names))),
            ("labels", json!(self.labels.clone().unwrap_or_default())),
            ("steps", self.steps().into()),
            ("longest_wall_ms", ms(self.longest_wall)),
        ]
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.windows.len() > 1 {
            notes.push(
                "The profiles cover different steps, so their totals may differ for that alone."
                    .to_owned(),
            );
        }
        let repeated = self.processes.iter().filter(|&(_, &count)| count > 1);
        notes.extend(repeated.take(LISTED).map(|(process, count)| {
            let name = &process.name;
            format!("{count} profiles are of {name}: are several runs mixed?")
        }));
        notes.extend(self.job_notes());
        if let Some((.., process, told)) = &self.budget {
            notes.extend(told.iter().map(|note| format!("{}: {note}", process.name)));
        }
        let unexplained = self.unexplained.iter();
        notes.extend(unexplained.map(|(_, process, note)| format!("{}: {note}", process.name)));
        let failed = self.failed.iter().take(LISTED);
        notes.extend(failed.map(|(process, why)| format!("{} failed: {why}", process.name)));
        notes.extend(self.unfinished.first().map(|first| {
            let (count, name) = (grouped(self.unfinished.len() as u64), &first.name);
            format!("Saved before the run had ended: {count} of the profiles, the first of {name}.")
        }));

        let errors = self.errors.iter().take(LISTED);
        let errors = errors.map(|(message, (first, count))| {
            (format!("{message} (first on {})", first.name), *count)
        });
        let errors = Vec::from_iter(errors);
        notes.extend(problems(
            self.limits_passed
                .iter()
                .map(|(limit, &count)| (limit.as_str(), count)),
            errors
                .iter()
                .map(|(message, count)| (message.as_str(), *count)),
        ));
        if self.errors.len() > LISTED {
            let more = counted((self.errors.len() - LISTED) as u64, "more error");
            notes.push(format!("Show single profiles to see {more}."));
        }
        notes
    }

    /// Names a mix of jobs, and the ranks that gave no profile.
    fn job_notes(&self) -> Vec<String> {
        let jobs = jobs::group(&self.ranked);
        let named = || jobs.iter().take(LISTED);
        let mixed = jobs.len() > 1;
        let mut notes = Vec::from_iter(mixed.then(|| {
            let names = Vec::from_iter(named().map(|job| job.name())).join("; ");
            let count = grouped(jobs.len() as u64);
            format!("The profiles are of {count} jobs, which this table mixes: {names}.")
        }));
        notes.extend(named().filter_map(|job| {
            let note = format!("No profile was given for rank {}.", job.absent_text()?);
            Some(if mixed {
                format!("{}: {note}", job.name())
            } else {
                note
            })
        }));
        notes
    }
}
