//! Finding the fastest of many variants.

use std::cell::Cell;
use std::convert::Infallible;

use timemark_core::Result;
use timemark_report::{BenchMethod, BenchResult};

use super::field::{Entry, Field, leaders};
use super::handle::Bench;
use super::kernels::KernelPass;
use super::session::{Opening, Session};
use super::work::{BenchError, Job, WorkResult, job};

/// Fixed, so that a race takes its turns in the same order every time.
const ORDER_SEED: u64 = 1;

/// The outcome of [`Bench::race`]. A variant is known by its index.
#[derive(Clone, Debug)]
pub struct Race<E = Infallible, S = Infallible> {
    results: Vec<Result<BenchResult, BenchError<E, S>>>,
    /// The winner and then its ties.
    leaders: Vec<usize>,
}

impl<E, S> Race<E, S> {
    /// The variant with the least [`raw`](BenchResult::raw) time. One whose work was not seen
    /// cannot win, so this is `None` if no variant has a time of its own.
    pub fn winner(&self) -> Option<usize> {
        self.leaders.first().copied()
    }

    /// The other variants that could not be told from the winner, fastest first.
    pub fn ties(&self) -> &[usize] {
        self.leaders.get(1..).unwrap_or_default()
    }

    /// Each variant's result or failure, in the order given. A result has the index as its
    /// parameter `variant`.
    pub fn results(&self) -> &[Result<BenchResult, BenchError<E, S>>] {
        &self.results
    }
}

impl Bench {
    /// Finds the fastest of `variants`, under one [`budget`](Self::budget). Blocks until it has.
    ///
    /// The variants take turns, so a change in the device's speed touches all alike. A clear loser
    /// is dropped early, and so is a variant whose `work` returns an error. If one keeps blocking
    /// behind the gate, the whole race starts again ungated.
    ///
    /// ```
    /// # use timemark::{Bench, Queue};
    /// # let stream = timemark::mock::Mock::new().new_queue();
    /// # let launch = |block: u64| {
    /// #     stream.launch(std::time::Duration::from_micros(10 + block.abs_diff(256)))
    /// # };
    /// let blocks = [64, 128, 256, 512];
    /// let bench = Bench::new(&Queue::wrap(&stream)?);
    /// let race = bench.race("saxpy", &blocks, |&block| launch(block))?;
    /// assert_eq!(race.winner().map(|index| blocks[index]), Some(256));
    /// # Ok::<(), timemark::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an option is out of range, the queue is capturing a graph, or the driver fails. The error
    /// names the variant whose turn it was.
    pub fn race<V, W: WorkResult>(
        &self,
        name: &str,
        variants: &[V],
        mut work: impl FnMut(&V) -> W,
    ) -> Result<Race<W::Error>> {
        self.race_with_setup(
            name,
            variants,
            &mut (),
            |(), _| (),
            |(), variant| work(variant),
        )
    }

    /// As [`race`](Self::race), with an untimed call of `setup` before each call of `work`, as in
    /// [`run_with_setup`](Self::run_with_setup). Variants that change their input need one, or
    /// each is timed on what the last left behind.
    ///
    /// ```
    /// # use timemark::{Bench, Queue};
    /// let sorts: [fn(&mut [u32]); 2] = [<[u32]>::sort, <[u32]>::sort_unstable];
    /// let input = Vec::from_iter((0..1000).map(|key| key * 7919 % 1000));
    /// let race = Bench::new(&Queue::host()).race_with_setup(
    ///     "sort",
    ///     &sorts,
    ///     &mut input.clone(),
    ///     |keys, _| keys.copy_from_slice(&input),
    ///     |keys, sort| sort(keys),
    /// )?;
    /// assert!(race.winner().is_some());
    /// # Ok::<(), timemark::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As `race`. A variant whose `setup` returns an error is dropped.
    pub fn race_with_setup<V, T: ?Sized, S: WorkResult, W: WorkResult>(
        &self,
        name: &str,
        variants: &[V],
        state: &mut T,
        mut setup: impl FnMut(&mut T, &V) -> S,
        mut work: impl FnMut(&mut T, &V) -> W,
    ) -> Result<Race<W::Error, S::Error>> {
        let mut rig = self.rig()?;
        let turn = Cell::new(0);
        let mut contest = Contest {
            session: Session::start(&mut rig, &self.queue, &self.options, name)?,
            field: Field::default(),
            job: job(
                state,
                |state| setup(state, &variants[turn.get()]),
                |state| work(state, &variants[turn.get()]),
            ),
            turn: &turn,
        };
        contest.enter(variants.len())?;
        loop {
            let mut opening = contest.session.open()?;
            if contest.run(&mut opening)? {
                return contest.finish(opening);
            }
        }
    }
}

/// A race under way. `job` runs the variant whose `turn` it is.
struct Contest<'a, J: Job> {
    session: Session<'a>,
    field: Field<J::Error>,
    job: J,
    turn: &'a Cell<usize>,
}

impl<J: Job<Error = BenchError<E, S>>, E, S> Contest<'_, J> {
    /// Runs each variant once, so that it is loaded, and warms the device.
    fn enter(&mut self, count: usize) -> Result<()> {
        for index in 0..count {
            self.field
                .enter(self.session.sampler.new_series(&self.session.options.plan));
            self.take_turn(index, |session, job, _| session.sampler.rehearse(job))?;
            self.session.progress.show(index + 1, "variants loaded");
        }
        for index in 0..count {
            self.take_turn(index, |session, job, _| session.look(job))?;
        }
        // Only now, since the device rests while variants compile.
        (0..count)
            .try_for_each(|index| self.take_turn(index, |session, job, _| session.warm_up(job)))
    }

    /// Runs rounds until the race is over. `false` if it must start again, ungated.
    fn run(&mut self, opening: &mut Opening<'_>) -> Result<bool> {
        let calibration = self.session.calibration()?;
        let (queue, plan) = (self.session.sampler.queue, self.session.options.plan);
        let (began, mut rng) = (queue.now(), fastrand::Rng::with_seed(ORDER_SEED));
        loop {
            let mut order = self.field.running().to_vec();
            if order.is_empty() {
                return Ok(true);
            }
            self.session.progress.show(order.len(), "variants left");
            rng.shuffle(&mut order);
            for index in order {
                self.take_turn(index, |session, job, entry| {
                    // The rehearsal leaves the caches as this variant's own last run would.
                    session.sampler.rehearse(job)?;
                    session.sampler.extend(&mut entry.series, &plan, job)
                })?;
                if self.field.keeps_blocking(index) {
                    self.session.sampler.give_up_gate(BenchMethod::GateBlocked);
                    self.field.restart();
                    // Other processes go on with the round.
                    if !plan.fixed {
                        return Ok(false);
                    }
                }
                opening.watch.look_if_due();
            }
            let spent = queue.now().saturating_sub(began);
            self.field.end_round(&calibration, &plan, spent);
        }
    }

    /// Does `step` for a variant that has not failed.
    fn take_turn(
        &mut self,
        index: usize,
        step: impl FnOnce(&mut Session<'_>, &mut J, &mut Entry) -> Result<(), J::Error>,
    ) -> Result<()> {
        let Ok(entry) = &mut self.field.entries[index] else {
            return Ok(());
        };
        self.turn.set(index);
        let outcome = step(&mut self.session, &mut self.job, entry);
        if let Err(own) = self.own_failure(index, outcome)? {
            self.field.entries[index] = Err(own);
        }
        Ok(())
    }

    /// Splits a variant's own failure, which the race outlives, from the queue's, which ends it.
    fn own_failure<T>(
        &self,
        index: usize,
        outcome: Result<T, J::Error>,
    ) -> Result<Result<T, J::Error>> {
        let split = match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(BenchError::Timing(error)) => Err(error),
            // If it took the device with it, the next variant must not get the blame.
            Err(own) => self.session.sampler.drain().map(|()| Err(own)),
        };
        split.map_err(|error| error.with_context(format_args!("in variant {index} of the race")))
    }

    fn finish(mut self, opening: Opening<'_>) -> Result<Race<E, S>> {
        let circumstances = self.session.close(opening)?;
        let (queue, options) = (self.session.sampler.queue, self.session.options);
        let entries = std::mem::take(&mut self.field.entries);
        let pass = options.kernels.then(|| KernelPass::start(queue));
        let time = options.kernel_budget() / entries.len().max(1) as u32;
        let mut results = Vec::new();
        for (index, entry) in entries.into_iter().enumerate() {
            self.turn.set(index);
            let outcome = entry.and_then(|Entry { series, stop }| {
                let stop = stop.expect("a race ends when every variant has stopped");
                (self.session).require_work(&mut self.job, &series, &circumstances.calibration)?;
                let mut data = self.session.describe(series, stop, &circumstances);
                data.params.retain(|(name, _)| name != "variant");
                data.params.push(("variant".into(), index.to_string()));
                Ok(data)
            });
            results.push(match (outcome, &pass) {
                (Ok(mut data), Some(pass)) => {
                    let passed = self
                        .session
                        .add_kernels(pass, &mut self.job, time, &mut data);
                    self.own_failure(index, passed.map(|()| data))?
                }
                (outcome, _) => outcome,
            });
        }
        let timed = results.iter().enumerate();
        let leaders = leaders(timed.filter_map(|(index, data)| Some((index, data.as_ref().ok()?))));
        let results = results.into_iter().map(|data| data.map(BenchResult::from));
        Ok(Race {
            results: results.collect(),
            leaders,
        })
    }
}
