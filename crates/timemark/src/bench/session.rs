//! One case or one race, from its warm-up to its result.

use std::time::Duration;

use timemark_core::{Conditions, Error, ErrorKind, Result, Scratch};
use timemark_report::raw::{BenchData, Floor, Kernels, Median};
use timemark_report::{BenchMethod, BenchStop, BenchWarning, CacheMode};

use super::calibration::{Calibration, bare_sample};
use super::conditions::Watch;
use super::options::Options;
use super::progress::Progress;
use super::rig::{Calibrations, Rig};
use super::sampler::Sampler;
use super::series::{Sample, Series, finer};
use super::warm_up::{settle, warm_up};
use super::work::Job;
use crate::Queue;

/// A shift of the floor matters if it is over one part in this many of the samples.
const SHIFT_PARTS: u64 = 100;

pub(super) struct Session<'a> {
    pub(super) sampler: Sampler<'a>,
    pub(super) options: &'a Options,
    pub(super) progress: Progress,
    name: &'a str,
    warmed: &'a mut Duration,
    calibrations: &'a mut Calibrations,
    /// Whether a sustained load became steady. `None` until that has been tried.
    steady: Option<bool>,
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
        let flush = rig.flush.as_deref_mut().filter(|_| is_cold);
        Ok(Self {
            sampler: Sampler::new(queue, gate, flush.map(|flush| flush as &mut dyn Scratch))?,
            options,
            progress: Progress::new(name, options),
            name,
            warmed: &mut rig.warmed,
            calibrations: &mut rig.calibrations,
            steady: None,
        })
    }

    /// Brings the device up to speed, unless that has been done.
    pub(super) fn warm_up<J: Job>(&mut self, job: &mut J) -> Result<(), J::Error> {
        if self.options.plan.sustained && self.steady.is_none() {
            self.sampler.load(job)?;
            let show = |series: &Series| self.progress.show(series.samples_ns.len(), "to settle");
            self.steady = Some(settle(&mut self.sampler, job, show)?);
            *self.warmed = self.options.warm_up.max(*self.warmed);
        } else if *self.warmed < self.options.warm_up {
            // The device would rest while the work compiles.
            self.sampler.rehearse(job)?;
            warm_up(&mut self.sampler, job, self.warmed, self.options.warm_up)?;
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
        let samples_ns = samples.iter().filter_map(|sample| match sample {
            Sample::Valid { ns, .. } => Some(*ns),
            _ => None,
        });
        let bare_ns = samples_ns.min();
        Ok(Opening { watch, bare_ns })
    }

    pub(super) fn close(&mut self, opening: Opening<'_>) -> Result<Circumstances> {
        let conditions = opening.watch.finish();
        let calibration = self.calibration()?;
        let shift_ns = opening.bare_ns.and_then(|ns| calibration.shift_ns(ns));
        Ok(Circumstances {
            calibration,
            conditions,
            shift_ns: shift_ns.unwrap_or(0),
        })
    }

    /// The calibration for the present method and cache mode: the kept one while it holds.
    pub(super) fn calibration(&mut self) -> Result<Calibration> {
        let key = (
            self.sampler.method() == BenchMethod::Gated,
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
