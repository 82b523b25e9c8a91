//! Joins records to their launches, and finds how far the activities are complete.

use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use timemark_core::{Activity, DeviceInfo, Error, Launch, Moment, Result};

use super::calls::Action;
use super::clock::Clock;
use super::error::{unanswered, unknown_device};
use super::log::{Heard, Log, MOST_WAITING};
use super::record::{Names, Record};
use super::sinks::Sinks;

/// The launches that are remembered behind work that never ends, and so never frees its buffer.
const MOST_LAUNCHES: usize = 3 * MOST_WAITING;
const MOST_EXECUTABLES: usize = 1 << 14;

#[derive(Default)]
pub(super) struct Reader {
    pub(super) sinks: Sinks,
    pub(super) clock: Clock,
    pub(super) names: Names,
    /// In the driver's order, by which records number them. `None` before the first launch.
    pub(super) devices: Option<Result<Vec<Arc<DeviceInfo>>>>,
    /// The records that are read and not yet joined.
    pub(super) records: Vec<Record>,
    /// Those that may still get records, by their calls' numbers, which may wrap around.
    launches: FxHashMap<u32, Heard>,
    /// The numbers of the calls that have not returned.
    in_progress: Vec<u32>,
    taken: Vec<Heard>,
    activities: Vec<Activity>,
    /// When the sinks were last told of a loss, which accounts for any earlier launch.
    lost_before: Moment,
    /// Why there are no records, for as long as they are wanted and cannot be had.
    refusal: Option<Error>,
    /// Records have gone missing, or the clock has changed.
    pub(super) suspects_another_tool: bool,
    /// The graph id in the first record of each capture's executable. One that is destroyed while
    /// we are away may leave its address to another.
    graph_ids: FxHashMap<(u64, usize), u32>,
    has_been_away: bool,
}

impl Reader {
    /// Takes the log's launches, in constant time.
    pub(super) fn take(&mut self, log: &mut Log) {
        self.in_progress = log.take(&mut self.taken);
    }

    /// Hands the sinks the activities of all records whose launches were taken.
    pub(super) fn join(&mut self) {
        let (mut taken, mut failure) = (mem::take(&mut self.taken), None);
        for heard in taken.drain(..) {
            match self.unrecorded_replay(&heard) {
                Some(Ok(activity)) => self.activities.push(activity),
                Some(Err(why)) => failure = Some(why),
                None => {}
            }
            self.launches.insert(heard.correlation, heard);
        }
        taken.reserve(MOST_WAITING);
        self.taken = taken;

        let (mut records, mut early) = (mem::take(&mut self.records), Vec::new());
        let mut latest = self.sinks.complete;
        for record in records.drain(..) {
            // How long a replay's call took is not known until it returns.
            if self.in_progress.contains(&record.correlation) {
                early.push(record);
                continue;
            }
            match self.activity(record, &mut latest) {
                Ok(activity) => self.activities.extend(activity),
                Err(why) => failure = Some(why),
            }
        }
        records.append(&mut early);
        self.records = records;
        failure.inspect(|why| self.lose(why));
        self.sinks.add(&self.activities);
        self.activities.clear();
    }

    /// What stands for the replay of a capture while no activities are wanted.
    fn unrecorded_replay(&mut self, heard: &Heard) -> Option<Result<Activity>> {
        let replayed = heard.replayed.filter(|_| !heard.is_wanted)?;
        Some(self.device(replayed.device)?.map(|device| Activity {
            name: self.names.demangled(b"graph"),
            device,
            launch: heard.launch,
            time_ns: None,
            node: Some((replayed.capture, 0)),
        }))
    }

    /// `None` if no launch was heard yet.
    fn device(&self, number: u32) -> Option<Result<Arc<DeviceInfo>>> {
        let find = |all: &Vec<_>| {
            all.get(number as usize)
                .cloned()
                .ok_or_else(|| unknown_device(number))
        };
        Some(
            self.devices
                .as_ref()?
                .as_ref()
                .map_err(Error::clone)
                .and_then(find),
        )
    }

    /// `latest` stands in for the moment of a launch that was not heard.
    fn activity(&mut self, record: Record, latest: &mut Moment) -> Result<Option<Activity>> {
        let mut launch = Launch {
            moment: *latest,
            queue: record.stream.into(),
            ..Launch::default()
        };
        let mut node = None;
        if let Some(heard) = self.launches.get_mut(&record.correlation) {
            heard.is_answered = true;
            if !heard.is_wanted {
                return Ok(None);
            }
            // A graph's branches are reported on streams of the driver's own.
            let queue = match heard.action {
                Action::Replay => heard.launch.queue,
                _ => launch.queue,
            };
            launch = Launch {
                queue,
                ..heard.launch
            };
            *latest = launch.moment.max(*latest);
            let replayed = heard.replayed.filter(|_| record.node != 0);
            let replayed = replayed.filter(|replayed| {
                let (key, id) = (
                    (replayed.capture, replayed.executable),
                    (record.node >> 32) as u32,
                );
                if self.graph_ids.len() > MOST_EXECUTABLES {
                    self.graph_ids.clear();
                }
                *self.graph_ids.entry(key).or_insert(id) == id || !self.has_been_away
            });
            node = replayed.map(|replayed| (replayed.capture, record.node as u32));
        }
        Ok(self
            .device(record.device)
            .transpose()?
            .map(|device| Activity {
                name: record.name,
                device,
                launch,
                time_ns: (record.time_ns).and_then(|time| self.clock.to_host(time, launch.moment)),
                node,
            }))
    }

    pub(super) fn lose(&mut self, why: &Error) {
        self.lost_before = Moment::now();
        self.sinks.lose(why);
    }

    /// The sinks lose all from when a refusal begins to when it ends.
    pub(super) fn set_refusal(&mut self, refusal: Option<Error>) {
        if self.refusal.is_some() != refusal.is_some() {
            self.repeat_refusal();
        }
        self.refusal = refusal;
    }

    pub(super) fn repeat_refusal(&mut self) {
        self.refusal.clone().inspect(|why| self.lose(why));
    }

    /// For a subscription that has ended. The next may use the same numbers, and another clock.
    pub(super) fn forget_launches(&mut self) {
        self.launches.clear();
        self.records.clear();
        self.in_progress.clear();
        (self.clock, self.has_been_away) = (Clock::default(), true);
    }

    /// Forgets the launches before `delivered`. Gives the oldest that may still get activities.
    pub(super) fn retire(&mut self, delivered: Moment) -> Option<Moment> {
        let mut cut = delivered;
        if self.launches.len() > MOST_LAUNCHES {
            cut = cut.max(self.shed());
        }
        let (mut oldest, mut is_missing) = (None::<Moment>, false);
        self.launches.retain(|_, heard| {
            let moment = heard.launch.moment;
            if heard.is_wanted && moment >= cut {
                oldest = Some(oldest.map_or(moment, |oldest| oldest.min(moment)));
            } else if heard.is_wanted && !heard.is_answered && moment > self.lost_before {
                is_missing |= heard.action == Action::Kernel || moment >= delivered;
            }
            moment >= cut
        });
        if is_missing {
            self.suspects_another_tool |= self.refusal.is_none();
            self.lose(&unanswered());
        }
        oldest
    }

    /// Forgets the older half of the launches, but for those that wait for a record, if they are
    /// few. Gives the moment before which the rest must be given up.
    fn shed(&mut self) -> Moment {
        let mut moments = Vec::from_iter(self.launches.values().map(|heard| heard.launch.moment));
        let half = moments.len() / 2;
        let middle = *moments.select_nth_unstable(half).1;
        let waits = |heard: &Heard| heard.is_wanted && !heard.is_answered;
        (self.launches).retain(|_, heard| heard.launch.moment >= middle || waits(heard));
        match self.launches.len() > half + half / 2 {
            true => middle,
            false => Moment::default(),
        }
    }

    /// Lets go of what the last tracer left.
    pub(super) fn clear(&mut self) {
        *self = Self {
            sinks: mem::take(&mut self.sinks),
            devices: self.devices.take(),
            ..Self::default()
        };
    }
}
