//! Loops of kernels: how much timing slows them, and whether the notes tell their story.

use std::time::{Duration, Instant};

use timemark::{Profile, Profiler};
use timemark_tests::cuda::Gpu;

use crate::methods::{self, Lane, Method};
use crate::rounds::{Rounds, at_most, finish, heading, verdict};

const ROUNDS: usize = 5;
const KERNELS: usize = 500;
const US: Duration = Duration::from_micros(1);

pub(crate) fn run(gpu: &Gpu) {
    slowdown(gpu);
    notes(gpu);
}

/// One region and one step for each piece of work.
fn stepping<'a>(profiler: &'a Profiler, lane: &Lane) -> Method<'a> {
    let mut region = methods::region(profiler, &lane.queue);
    Box::new(move |work| {
        region(work);
        profiler.step();
    })
}

fn slowdown(gpu: &Gpu) {
    let lane = Lane::new();
    let profilers = [(); 3].map(|()| Profiler::new());
    let [plain, chained, sampled] = &profilers;
    sampled.sample_every(10);
    let mut rivals: [(&str, Option<f64>, Method); 8] = [
        ("no timing", None, Box::new(|work| work())),
        ("bare driver calls", None, lane.bare()),
        ("timemark, `time`", Some(3.5), stepping(plain, &lane)),
        (
            "timemark, `next`",
            None,
            methods::next(chained, &lane.queue),
        ),
        (
            "timemark, `sample_every(10)`",
            Some(0.5),
            stepping(sampled, &lane),
        ),
        ("cudarc's events, read later", None, lane.cudarc_later()),
        ("cudarc's events, read at once", None, lane.cudarc_at_once()),
        (
            "synchronize and `Instant`",
            None,
            lane.synchronize_and_instant(),
        ),
    ];
    let launch = || gpu.spin(&lane.queue, 100 * US).unwrap();
    let rounds = Rounds::take(ROUNDS, rivals.len(), |rival| {
        let started = Instant::now();
        (0..KERNELS).for_each(|_| rivals[rival].2(&launch));
        lane.drain();
        started.elapsed().as_nanos() as f64 / KERNELS as f64
    });
    for profiler in &profilers {
        finish(profiler);
    }

    let columns = ["method", "us a kernel", "% slower", "target"];
    heading("A loop of 100 us kernels, one region each", &columns);
    for (rival, (name, target, _)) in rivals.iter().enumerate() {
        let us = rounds.median(|round| round[rival]) / 1000.0;
        let slower = rounds.median(|round| 100.0 * (round[rival] / round[0] - 1.0));
        let verdict = at_most(slower, *target);
        println!("| {name} | {us:.2} | {slower:.2} | {verdict} |");
    }
}

fn one_by_one(gpu: &Gpu, spin: Duration, kernels: usize) -> Profile {
    let (lane, profiler) = (Lane::new(), Profiler::new());
    let mut region = methods::region(&profiler, &lane.queue);
    (0..kernels).for_each(|_| region(&|| gpu.spin(&lane.queue, spin).unwrap()));
    finish(&profiler)
}

/// A hundred small kernels, each launched beside a large one on another stream or after it.
fn small_and_large(gpu: &Gpu, beside: bool) -> Profile {
    let (main, side, profiler) = (Lane::new(), Lane::new(), Profiler::new());
    let [large, small] = [&main, &side].map(|lane| profiler.track("compute", &lane.queue));
    for _ in 0..100 {
        let launched = large.time("large", || gpu.spin(&main.queue, 1000 * US));
        launched.unwrap();
        if !beside {
            main.drain();
        }
        let launched = small.time("work", || gpu.spin(&side.queue, 2 * US));
        launched.unwrap();
        side.drain();
        main.drain();
    }
    finish(&profiler)
}

fn notes(gpu: &Gpu) {
    let work = |profile: Profile| profile.region("work").unwrap();
    let bound = |us, kernels| work(one_by_one(gpu, us * US, kernels)).launch_bound();
    let overlapped = |beside| work(small_and_large(gpu, beside)).overlapped();
    heading("Notes", &["work", "note", "% of calls", "target"]);
    for (name, note, share, expected) in [
        (
            "1 us kernels, one by one",
            "launch-bound",
            bound(1, 20_000),
            true,
        ),
        (
            "100 us kernels on a full queue",
            "launch-bound",
            bound(100, 2_000),
            false,
        ),
        (
            "a 2 us kernel beside a 1 ms one",
            "overlapped",
            overlapped(true),
            true,
        ),
        (
            "a 2 us kernel after a 1 ms one",
            "overlapped",
            overlapped(false),
            false,
        ),
    ] {
        let percent = 100.0 * share.unwrap();
        let verdict = match expected {
            true => verdict(percent > 90.0, "over 90"),
            false => verdict(percent < 5.0, "under 5"),
        };
        println!("| {name} | {note} | {percent:.1} | {verdict} |");
    }
}
