//! One case or one race, from its warm-up to its result.

use std::time::Duration;

use timemark_core::{Conditions, DeviceKind, Error, ErrorKind, Result, Scratch};
use timemark_report::raw::{BenchData, Floor, Kernels, Median};
use timemark_report::{BenchMethod, BenchStop, BenchWarning, CacheMode};

use super::calibration::{Calibration, bare_sample, outlasts_bare};
use super::conditions::Watch;
use super::kernels::KernelPass;
use super::options::Options;
use super::progress::Progress;
use super::reach;
use super::rig::{Calibrations, Rig};
use super::sampler::{Others, Reach, Sampler};
use super::series::{Sample, Series, finer};
use super::warm_up::{optional, settle, warm_up};
use super::work::Job;
use crate::Queue;

/// A shift of the floor matters if it is over one part in this many of the samples.
const SHIFT_PARTS: u64 = 100;
/// Work that other queues still hold after this long may never end, so they are left alone.
const LONGEST_BACKLOG: Duration = Duration::from_secs(3);

pub(super) struct Session<'a> {
    pub(super) sampler: Sampler<'a>,
    pub(super) options: &'a Options,
    pub(super) progress: Progress,
    name: &'a str,
    warmed: &'a mut Duration,
    calibrations: &'a mut Calibrations,
    /// Whether a sustained load became steady. `None` until that has been tried.
    steady: Option<bool>,
    /// Whether other work of the process got in the way of telling which queues the job uses.
    is_crowded: bool,
}

/// The start of a round of sampling.
pub(super) struct Opening<'a> {
    pub(super) watch: Watch<'a>,
    /// What two bare marks read then.
    bare_ns: Option<u64>,
}

/// What held while a round of samples was taken.
pub(super) struct Circumstances {
    pub(super) calibration: Calibration,
    conditions: Option<Conditions>,
    /// How far the marks' cost moved meanwhile.
    shift_ns: u64,
}

impl Circumstances {
    /// Whether it is unknown which floor these samples hold, and that matters.
    pub(super) fn floor_moved_under(&self, series: &Series) -> bool {
        let matters = |median: Median| self.shift_ns > median.ns / SHIFT_PARTS;
        self.calibration.floor.is_some() && series.median().is_some_and(matters)
    }
}

impl<'a> Session<'a> {
    pub(super) fn start(
        rig: &'a mut Rig,
        queue: &'a Queue,
        options: &'a Options,
        name: &'a str,
    ) -> Result<Self> {
        options.check()?;
        if queue.erased().is_capturing()? {
            let message = "the queue is capturing a graph, so nothing on it runs; end the \
                           capture, and benchmark the graph's launch";
            return Err(Error::new(ErrorKind::Capturing, message));
        }
        let gate = match options.gated {
            true => rig.gate(queue)?.ok_or(BenchMethod::NoGate),
            false => Err(BenchMethod::Ungated),
        };
        let is_cold = options.cache == CacheMode::Cold;
        if is_cold {
            rig.prepare_flush(queue)?;
        }
        if options.looks_elsewhere {
            rig.prepare_fence(queue)?;
        }
        let flush = rig.flush.as_deref_mut().filter(|_| is_cold);
        let mut sampler = Sampler::new(queue, gate, flush.map(|flush| flush as &mut dyn Scratch))?;
        let mut is_crowded = false;
        if let Some(fence) = rig.fence.as_deref().filter(|_| options.looks_elsewhere) {
            sampler.drain()?;
            is_crowded = optional(fence.wait_for_all(LONGEST_BACKLOG).map(Some))? != Some(true);
            let known = options.known.as_ref();
            sampler.others = (!is_crowded).then_some(Others { fence, known });
        }
        Ok(Self {
            sampler,
            is_crowded,
            options,
            progress: Progress::new(name, options),
            name,
            warmed: &mut rig.warmed,
            calibrations: &mut rig.calibrations,
            steady: None,
        })
    }

    /// Makes the samples reach every queue that the job uses, where the driver can tell.
    pub(super) fn look<J: Job>(&mut self, job: &mut J) -> Result<(), J::Error> {
        let fixed = self.options.plan.fixed;
        if self.sampler.others.is_some() {
            self.load(job)?;
            let finding = reach::look(&mut self.sampler, job, fixed)?;
            self.sampler.widen(finding.reach);
            self.is_crowded |= finding.is_crowded;
        } else if self.is_crowded && fixed {
            // Another process may be looking.
            (0..=reach::RUNS).try_for_each(|_| self.sampler.rehearse(job))?;
        }
        Ok(())
    }

    pub(super) fn load<J: Job>(&mut self, job: &mut J) -> Result<(), J::Error> {
        match self.options.plan.fixed {
            true => self.sampler.rehearse(job),
            false => self.sampler.load(job),
        }
    }

    /// Brings the device up to speed, unless that has been done.
    pub(super) fn warm_up<J: Job>(&mut self, job: &mut J) -> Result<(), J::Error> {
        let (plan, wanted) = (self.options.plan, self.options.warm_up);
        if plan.fixed {
            let runs = if plan.sustained { plan.max_samples } else { 1 };
            (0..runs).try_for_each(|_| self.sampler.rehearse(job))?;
            if *self.warmed < wanted {
                warm_up::<J>(&mut self.sampler, None, self.warmed, wanted)?;
            }
        } else if plan.sustained && self.steady.is_none() {
            self.sampler.load(job)?;
            let show = |series: &Series| self.progress.show(series.samples_ns.len(), "to settle");
            self.steady = Some(settle(&mut self.sampler, job, show)?);
            *self.warmed = wanted.max(*self.warmed);
        } else if *self.warmed < wanted {
            // The device would rest while the work compiles.
            self.sampler.rehearse(job)?;
            warm_up(&mut self.sampler, Some(job), self.warmed, wanted)?;
        }
        Ok(())
    }

    pub(super) fn open(&mut self) -> Result<Opening<'a>> {
        let watch = Watch::start(self.sampler.queue);
        // The lesser of two, since a stall only ever adds.
        let samples = [
            bare_sample(&mut self.sampler)?,
            bare_sample(&mut self.sampler)?,
        ];
        if matches!(samples, [Sample::Blocked, Sample::Blocked]) {
            self.sampler.give_up_gate(BenchMethod::GateBlocked);
        }
        let bare_ns = samples.iter().filter_map(Sample::ns).min();
        Ok(Opening { watch, bare_ns })
    }

    pub(super) fn close(&mut self, opening: Opening<'_>) -> Result<Circumstances> {
        let conditions = opening.watch.finish();
        if self.sampler.reach() == Reach::All && !self.is_crowded {
            self.is_crowded = reach::is_crowded(&mut self.sampler)?;
        }
        let calibration = self.calibration()?;
        let shift_ns = opening.bare_ns.and_then(|ns| calibration.shift_ns(ns));
        Ok(Circumstances {
            calibration,
            conditions,
            shift_ns: shift_ns.unwrap_or(0),
        })
    }

    /// The calibration for the present method, reach and cache mode: the kept one while it holds.
    pub(super) fn calibration(&mut self) -> Result<Calibration> {
        let key = (
            self.sampler.method() == BenchMethod::Gated,
            self.sampler.reach(),
            self.sampler.cache(),
        );
        if let Some(kept) = self.calibrations.get(&key)
            && kept.holds(&mut self.sampler)?
        {
            return Ok(kept.clone());
        }
        let calibration = Calibration::measure(&mut self.sampler)?.unwrap_or_default();
        self.calibrations.insert(key, calibration.clone());
        Ok(calibration)
    }

    /// Fails if the samples hold nothing, which would read as the shortest time of all. The host's
    /// work cannot go astray, so there it is only very short.
    pub(super) fn require_work<J: Job>(
        &mut self,
        job: &mut J,
        series: &Series,
        calibration: &Calibration,
    ) -> Result<(), J::Error> {
        let device = self.sampler.queue.info().device();
        let is_bare = |median: Median| calibration.sees_no_work(median.ns);
        let (fixed, method) = (self.options.plan.fixed, self.sampler.method());
        let is_empty = series.median().is_some_and(is_bare)
            && match device.kind() {
                DeviceKind::Host => false,
                // A CPU's marks wander by more than a small kernel takes. A fixed count allows no
                // further runs, so there the warning has to do.
                DeviceKind::Cpu => !fixed && !outlasts_bare(&mut self.sampler, job)?,
                _ if fixed || method == BenchMethod::Gated => true,
                // The marks keep the host's pace, which may have slowed since the samples.
                _ => !outlasts_bare(&mut self.sampler, job)?,
            };
        if !is_empty {
            return Ok(());
        }
        let place = if self.sampler.others.is_some() {
            "device"
        } else {
            "queue"
        };
        let message = format!(
            "no work was seen on {device}: the reading is no longer than two bare marks; check \
             that the work launches on this {place}, or put more of it in a sample"
        );
        Err(Error::new(ErrorKind::Misuse, message).into())
    }

    /// Adds what the job executes to `data`.
    pub(super) fn add_kernels<J: Job>(
        &mut self,
        pass: &KernelPass,
        job: &mut J,
        time: Duration,
        data: &mut BenchData,
    ) -> Result<(), J::Error> {
        pass.measure(&mut self.sampler, job, time, data)?;
        if data.all_queues && data.warnings.contains(&BenchWarning::OtherQueue) {
            let of_one_queue = [BenchWarning::OtherQueue, BenchWarning::NoWork];
            data.warnings
                .retain(|warning| !of_one_queue.contains(warning));
            (data.busy_ns, data.kernels) = (None, Kernels::default());
            data.kernel_problem = Some("they are of one queue, and the work uses others".into());
        }
        Ok(())
    }

    /// A finished series, with how it was taken.
    pub(super) fn describe(
        &self,
        series: Series,
        stop: BenchStop,
        circumstances: &Circumstances,
    ) -> BenchData {
        let (options, info) = (self.options, self.sampler.queue.info());
        let calibration = &circumstances.calibration;
        let floor_moved = circumstances.floor_moved_under(&series);
        let drifts = series.drifts() || floor_moved || self.steady == Some(false);
        let warnings = [
            drifts.then_some(BenchWarning::Drift),
            (self.sampler.cache() != options.cache).then_some(BenchWarning::CannotFlush),
            self.is_crowded.then_some(BenchWarning::Crowded),
            self.sampler.has_filled.then_some(BenchWarning::QueueFull),
            series.has_gaps().then_some(BenchWarning::Blocked),
            series
                .median()
                .and_then(|median| calibration.warning(median.ns)),
        ];
        let floor = calibration.floor.map(|floor| Floor {
            error_ns: floor.error_ns + u64::from(floor_moved) * circumstances.shift_ns,
            ..floor
        });
        BenchData {
            name: self.name.to_owned(),
            params: options.params.clone(),
            device: info.device().clone(),
            clock: info.clock(),
            invalid_samples: series.invalid,
            busy_ns: Median::of(&series.busy_ns).map(|median| median.ns),
            host_ns: Median::of(&series.host_ns).map(|median| median.ns),
            all_queues: self.sampler.reach() != Reach::Own,
            kernels: Kernels::default(),
            kernel_problem: None,
            floor,
            tick_ns: finer(calibration.tick_ns, series.tick_ns()),
            samples_ns: series.samples_ns,
            bytes: options.bytes,
            flops: options.flops,
            method: self.sampler.method(),
            cache: self.sampler.cache(),
            sustained: options.plan.sustained,
            conditions: circumstances.conditions.clone(),
            stop,
            unknown_stop: None,
            warnings: warnings.into_iter().flatten().collect(),
            unknown_warnings: Vec::new(),
        }
    }
}
