//! Rivals take turns, so that a change in the machine's speed falls on all of them alike.

use std::time::{Duration, Instant};

use timemark::{Profile, Profiler, RegionStats};

/// Few enough that the driver's queue never fills, which would make the host wait for the device.
pub(crate) const BATCH: usize = 128;

/// Each rival's sample in each round, in nanoseconds.
pub(crate) struct Rounds(Vec<Vec<f64>>);

impl Rounds {
    /// Takes `rounds` samples of each of `rivals`, after a round to warm up.
    pub(crate) fn take(rounds: usize, rivals: usize, mut sample: impl FnMut(usize) -> f64) -> Self {
        Self::take_all(1, rivals, &mut sample);
        Self::take_all(rounds, rivals, sample)
    }

    /// The same, where the first round counts too.
    pub(crate) fn take_all(
        rounds: usize,
        rivals: usize,
        mut sample: impl FnMut(usize) -> f64,
    ) -> Self {
        let round = |_| (0..rivals).map(&mut sample).collect();
        Self((0..rounds).map(round).collect())
    }

    /// The mean of several threads that took the same turns at the same time.
    pub(crate) fn mean(threads: &[Self]) -> Self {
        let mut mean = threads[0].0.clone();
        for (round, samples) in mean.iter_mut().enumerate() {
            for (rival, sample) in samples.iter_mut().enumerate() {
                let sum: f64 = threads.iter().map(|thread| thread.0[round][rival]).sum();
                *sample = sum / threads.len() as f64;
            }
        }
        Self(mean)
    }

    /// The quartiles, over the rounds, of a figure that is worked out within each round.
    pub(crate) fn quartiles(&self, figure: impl Fn(&[f64]) -> f64) -> [f64; 3] {
        let mut figures: Vec<_> = self.0.iter().map(|round| figure(round)).collect();
        figures.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| figures[figures.len() * quarter / 4])
    }

    pub(crate) fn median(&self, figure: impl Fn(&[f64]) -> f64) -> f64 {
        self.quartiles(figure)[1]
    }

    /// With half the width of its 95% interval.
    pub(crate) fn mean_and_doubt(&self, figure: impl Fn(&[f64]) -> f64) -> (f64, f64) {
        let (figures, count) = (
            self.0.iter().map(|round| figure(round)),
            self.0.len() as f64,
        );
        let figures = Vec::from_iter(figures);
        let mean = figures.iter().sum::<f64>() / count;
        let squares: f64 = figures.iter().map(|figure| (figure - mean).powi(2)).sum();
        (mean, 2.0 * (squares / (count - 1.0) / count).sqrt())
    }

    pub(crate) fn mean_of(&self, rival: usize) -> f64 {
        self.0.iter().map(|round| round[rival]).sum::<f64>() / self.0.len() as f64
    }

    /// Prints what a region costs each rival, against the first. A rival may have a target.
    pub(crate) fn print_costs(&self, title: &str, rivals: &[(&str, Option<f64>)]) {
        heading(
            title,
            &["method", "ns a region", "ratio", "quartiles", "target"],
        );
        for (rival, &(name, target)) in rivals.iter().enumerate() {
            let ns = self.median(|round| round[rival]);
            let [low, ratio, high] = self.quartiles(|round| round[rival] / round[0]);
            let verdict = at_most(ratio, target);
            println!("| {name} | {ns:.0} | {ratio:.3} | {low:.3} to {high:.3} | {verdict} |");
        }
    }
}

/// The host's nanoseconds for each `region`, over `batches` with an untimed `drain` after each.
pub(crate) fn host_ns(batches: usize, mut region: impl FnMut(), drain: impl Fn()) -> f64 {
    let mut spent = Duration::ZERO;
    for _ in 0..batches {
        let started = Instant::now();
        (0..BATCH).for_each(|_| region());
        spent += started.elapsed();
        drain();
    }
    spent.as_nanos() as f64 / (batches * BATCH) as f64
}

/// The profile, which must have lost nothing: a call that is dropped is cheap.
pub(crate) fn finish(profiler: &Profiler) -> Profile {
    let profile = profiler.finish();
    let is_whole = |row: &RegionStats| row.timed() > 0 && row.lost() + row.pending() == 0;
    let rows = profile.regions();
    let whole = !rows.is_empty() && rows.iter().all(is_whole);
    assert!(whole && profile.errors().next().is_none(), "{profile}");
    profile
}

pub(crate) fn heading(title: &str, columns: &[&str]) {
    let rule = "---|".repeat(columns.len());
    println!("\n### {title}\n\n| {} |\n|{rule}", columns.join(" | "));
}

pub(crate) fn at_most(figure: f64, target: Option<f64>) -> String {
    target.map_or_else(String::new, |most| {
        verdict(figure <= most, &format!("at most {most}"))
    })
}

pub(crate) fn verdict(met: bool, target: &str) -> String {
    format!("{target}: {}", if met { "met" } else { "MISSED" })
}
