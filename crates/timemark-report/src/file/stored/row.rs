use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::parts::{History, KernelNames, Kernels, Sum, Work, check_parts};
use super::{Checked, ensure, is_default};
use crate::Loss;
use crate::file::Named;
use crate::model::histogram::Totals;
use crate::raw::{Histogram, Role, RowData, Share, StepTotals, Tally};

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    name: String,
    track: usize,
    parent: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    role: Option<String>,
    calls: u64,
    timed: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    unsampled: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    captured: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    open: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pending: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    lost: BTreeMap<String, u64>,
    times: Option<Times>,
    #[serde(default, skip_serializing_if = "is_default")]
    busy: Busy,
    #[serde(default, skip_serializing_if = "is_default")]
    launch_bound: Answers,
    #[serde(default, skip_serializing_if = "is_default")]
    overlapped: Answers,
    #[serde(default, skip_serializing_if = "is_default")]
    too_deep: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    hiding: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    apart: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    carried: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    beside_parent: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    host: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    host_apart: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    busy_apart: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    watched: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    elsewhere: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    watched_busy_ns: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    kernels: Kernels,
    #[serde(default, skip_serializing_if = "is_default")]
    own_kernels: Kernels,
    #[serde(default, skip_serializing_if = "is_default")]
    own_busy_ns: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    own_idle_ns: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    collective_ns: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    hidden_ns: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    replayed: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    work: Work,
    #[serde(default, skip_serializing_if = "is_default")]
    timed_work: Work,
    #[serde(default, skip_serializing_if = "is_default")]
    busy_work: Work,
    steps_known_from: Option<u64>,
    step_runs: Vec<StepRun>,
    #[serde(default, skip_serializing_if = "is_default")]
    history: History,
}

#[derive(Serialize, Deserialize)]
struct Times {
    total_ns: u64,
    min_ns: u64,
    max_ns: u64,
    /// Pairs: a bucket's distance from the one before, then its count.
    buckets: Vec<u64>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Busy {
    total_ns: u64,
    calls: u64,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Answers {
    yes: u64,
    known: u64,
}

/// Consecutive steps, in each of which the region was called.
#[derive(Serialize, Deserialize)]
struct StepRun {
    first: u64,
    ns: Vec<Option<u64>>,
}

impl Row {
    pub(super) fn new(row: &RowData, names: &mut KernelNames) -> Self {
        let tally = &row.tally;
        let answers = |Share { yes, known }| Answers { yes, known };
        let known = tally
            .lost
            .iter()
            .filter(|(reason, _)| **reason != Loss::Other);
        let known = known.map(|(reason, &count)| (reason.name().to_owned(), count));
        let lost = known.chain(tally.other_losses.clone());
        let (kept, totals) = (row.steps.kept(), Vec::from_iter(row.steps.totals()));
        let runs = totals.chunk_by(|a, b| a.0.checked_add(1) == Some(b.0));
        let runs = runs.map(|run| StepRun {
            first: run[0].0,
            ns: run.iter().map(|&(_, ns)| ns).collect(),
        });
        Self {
            name: row.name.clone(),
            track: row.track,
            parent: row.parent,
            role: (row.role != Role::Region).then(|| row.role.name().to_owned()),
            calls: tally.calls().saturating_sub(tally.presumed),
            timed: tally.times.count(),
            unsampled: tally.unsampled.saturating_sub(tally.presumed),
            captured: tally.captured,
            open: tally.open,
            pending: tally.pending,
            lost: lost.collect(),
            times: Times::new(&tally.times),
            busy: Busy {
                total_ns: tally.busy_ns,
                calls: tally.busy_calls,
            },
            launch_bound: answers(tally.launch_bound),
            overlapped: answers(tally.overlapped),
            apart: tally.warm_up.into(),
            carried: tally.carried.into(),
            beside_parent: tally.beside_parent.into(),
            host: tally.host.into(),
            host_apart: tally.warm_up_host.into(),
            busy_apart: tally.warm_up_busy.into(),
            watched: tally.fully_seen.into(),
            elsewhere: tally.elsewhere.into(),
            work: tally.work.into(),
            timed_work: tally.timed_work.into(),
            busy_work: tally.busy_work.into(),
            too_deep: tally.too_deep,
            hiding: tally.hiding,
            watched_busy_ns: tally.fully_seen_busy_ns,
            kernels: Kernels::new(&tally.kernels, names),
            own_kernels: Kernels::new(&tally.own_kernels, names),
            own_busy_ns: tally.own_busy_ns,
            own_idle_ns: tally.own_idle_ns,
            collective_ns: tally.collective_ns,
            hidden_ns: tally.hidden_ns,
            replayed: tally.replayed,
            steps_known_from: (!kept.is_empty()).then_some(kept.start),
            step_runs: runs.collect(),
            history: History::from(&row.history),
        }
    }

    /// Forgets its time in single steps. False if it knew none.
    pub(super) fn shed_steps(&mut self) -> bool {
        self.step_runs.clear();
        self.steps_known_from.take().is_some()
    }

    pub(super) fn read(self, window: Range<u64>, names: &[Arc<str>]) -> Checked<RowData> {
        let known_from = self.steps_known_from.unwrap_or(u64::MAX).max(window.start);
        let named = |cause| format!("in the region {:?}, {cause}", self.name);
        let role = self.role.as_deref().map(Role::from_name).transpose();
        Ok(RowData {
            track: self.track,
            parent: self.parent,
            role: role.map_err(named)?.unwrap_or_default(),
            tally: self.tally(names).map_err(named)?,
            steps: StepTotals::new(known_from..window.end, self.step_totals().map_err(named)?),
            history: self.history.read().map_err(named)?,
            name: self.name,
        })
    }

    fn tally(&self, names: &[Arc<str>]) -> Checked<Tally> {
        let times = self
            .times
            .as_ref()
            .map_or(Some(Histogram::default()), Times::read);
        let (mut lost, mut other_losses) = (BTreeMap::new(), BTreeMap::new());
        for (word, &count) in &self.lost {
            let reason = Loss::from_name(word).unwrap_or(Loss::Other);
            let sum: &mut u64 = lost.entry(reason).or_default();
            *sum = sum.saturating_add(count);
            other_losses.extend((reason == Loss::Other).then(|| (word.clone(), count)));
        }
        let share = |&Answers { yes, known }| {
            ensure(yes <= known, || {
                format!("the counts disagree: {yes} of {known} calls")
            })?;
            Checked::Ok(Share { yes, known })
        };
        let tally = Tally {
            times: times
                .ok_or("the buckets disagree with the total, the minimum or the maximum")?,
            unsampled: self.unsampled,
            captured: self.captured,
            open: self.open,
            pending: self.pending,
            lost,
            other_losses,
            busy_ns: self.busy.total_ns,
            busy_calls: self.busy.calls,
            launch_bound: share(&self.launch_bound)?,
            overlapped: share(&self.overlapped)?,
            warm_up: self.apart.into(),
            carried: self.carried.into(),
            beside_parent: self.beside_parent.into(),
            host: self.host.into(),
            warm_up_host: self.host_apart.into(),
            warm_up_busy: self.busy_apart.into(),
            fully_seen: self.watched.into(),
            elsewhere: self.elsewhere.into(),
            work: self.work.into(),
            timed_work: self.timed_work.into(),
            busy_work: self.busy_work.into(),
            too_deep: self.too_deep,
            hiding: self.hiding,
            presumed: 0,
            fully_seen_busy_ns: self.watched_busy_ns,
            kernels: self.kernels.read(names)?,
            own_kernels: self.own_kernels.read(names)?,
            own_busy_ns: self.own_busy_ns,
            own_idle_ns: self.own_idle_ns,
            collective_ns: self.collective_ns,
            hidden_ns: self.hidden_ns,
            replayed: self.replayed,
        };
        for (field, stated, found) in [
            ("timed", self.timed, tally.times.count()),
            ("calls", self.calls, tally.calls()),
        ] {
            ensure(stated == found, || {
                format!("the counts disagree: `{field}` is {stated}, and its parts sum to {found}")
            })?;
        }
        check_parts(&tally)?;
        Ok(tally)
    }

    fn step_totals(&self) -> Checked<Vec<(u64, Option<u64>)>> {
        let mut totals = Vec::with_capacity(self.step_runs.iter().map(|run| run.ns.len()).sum());
        let mut next = 0;
        for run in &self.step_runs {
            let end = run
                .first
                .checked_add(run.ns.len() as u64)
                .filter(|_| run.first >= next);
            next = end.ok_or("the steps do not rise")?;
            totals.extend((run.first..next).zip(run.ns.iter().copied()));
        }
        Ok(totals)
    }
}

impl Times {
    fn new(times: &Histogram) -> Option<Self> {
        let Totals {
            total_ns,
            min_ns,
            max_ns,
        } = times.totals()?;
        let mut previous = 0;
        let buckets = times.buckets().iter().flat_map(|&(bucket, count)| {
            [
                u64::from(bucket - std::mem::replace(&mut previous, bucket)),
                count,
            ]
        });
        Some(Self {
            total_ns,
            min_ns,
            max_ns,
            buckets: buckets.collect(),
        })
    }

    fn read(&self) -> Option<Histogram> {
        let (pairs, []) = self.buckets.as_chunks() else {
            return None;
        };
        let mut buckets = Vec::with_capacity(pairs.len());
        let mut bucket = 0_u16;
        for &[distance, count] in pairs {
            let distance = u16::try_from(distance)
                .ok()
                .filter(|&distance| distance > 0 || buckets.is_empty())?;
            bucket = bucket.checked_add(distance)?;
            buckets.push((bucket, count));
        }
        let Self {
            total_ns,
            min_ns,
            max_ns,
            ..
        } = *self;
        Histogram::from_parts(
            Totals {
                total_ns,
                min_ns,
                max_ns,
            },
            buckets,
        )
    }
}
