//! Random programs on all queues, against what must hold for any.

use std::collections::BTreeMap;

use timemark::{Region, Role};

use super::all_queues::{special, traced};
use super::*;

/// What a random program did.
#[derive(Default)]
struct Truth {
    /// For each path, the microseconds in which each of its calls had a kernel running.
    calls: BTreeMap<String, Vec<Vec<bool>>>,
    kernels: BTreeMap<String, u64>,
}

fn run(rig: &Rig, seed: u64, queues: usize) -> Truth {
    let (mut random, mut truth) = (fastrand::Rng::with_seed(seed), Truth::default());
    let mut streams = Vec::from_iter((0..queues).map(|_| (rig.mock.new_queue(), 0)));
    let mut open: Vec<(String, Region)> = Vec::new();
    for _ in 0..200 {
        match random.u8(..20) {
            0..4 if open.len() < 3 => {
                let name = ["a", "b"][random.usize(..2)];
                let path = (open.last()).map_or(name.into(), |(path, _)| format!("{path}/{name}"));
                truth
                    .calls
                    .entry(path.clone())
                    .or_default()
                    .push(Vec::new());
                open.push((path, rig.track.region(name)));
            }
            0..8 => drop(open.pop()),
            8..13 => {
                let ((stream, free_us), time) =
                    (&mut streams[random.usize(..queues)], random.usize(1..40));
                let start_us = (*free_us).max(rig.mock.now().as_micros() as usize);
                *free_us = start_us + time;
                stream.launch(us(time as u64));
                for (path, _) in &open {
                    *truth.kernels.entry(path.clone()).or_default() += 1;
                    let busy = truth.calls.get_mut(path).and_then(|calls| calls.last_mut());
                    let busy = busy.expect("an open call has an entry");
                    busy.resize(busy.len().max(*free_us), false);
                    busy[start_us..*free_us].fill(true);
                }
            }
            13..17 => rig.mock.advance(us(random.u64(..30))),
            17 => streams[random.usize(..queues)].0.synchronize(),
            18 => rig.profiler.step(),
            _ => _ = rig.profiler.snapshot(),
        }
    }
    while open.pop().is_some() {}
    streams.iter().for_each(|(stream, _)| stream.synchronize());
    truth
}

#[test]
fn counts_and_busy_times_are_exact_and_the_top_rows_add_up_to_the_wall_time() {
    for seed in 0..100 {
        let rig = traced();
        let truth = run(&rig, seed, 3);
        let profile = rig.profiler.finish();
        for (path, calls) in &truth.calls {
            let row = row(&profile, path);
            let busy = us(calls.iter().flatten().filter(|&&is_busy| is_busy).count() as u64);
            let kernels = row.kernels().iter().map(|kernel| kernel.calls()).sum();
            let expected = truth.kernels.get(path).copied().unwrap_or_default();
            assert_eq!(
                (row.timed(), row.busy(), kernels),
                (calls.len() as u64, Some(busy), expected),
                "seed {seed}, {path}"
            );
        }
        let top = ["a", "b"]
            .iter()
            .filter_map(|path| profile.region(path)?.total());
        let all = top.sum::<Duration>() + special(&profile, Role::Outside);
        let all = all - special(&profile, Role::Overlap);
        assert_eq!(all, profile.wall(), "seed {seed}");
    }
}

#[test]
fn on_one_queue_a_span_is_what_two_marks_read() {
    for seed in 0..100 {
        let rig = traced();
        let mut random = fastrand::Rng::with_seed(seed);
        let marks = (rig.profiler).track("marks", &Queue::wrap(&rig.stream).unwrap());
        let mut open = Vec::new();
        for _ in 0..200 {
            match random.u8(..8) {
                0..2 if open.len() < 3 => {
                    let name = ["a", "b"][random.usize(..2)];
                    open.push((rig.track.region(name), marks.region(name)));
                }
                0..4 => drop(open.pop()),
                4..6 => rig.stream.launch(us(random.u64(1..40))),
                _ => rig.mock.advance(us(random.u64(..50))),
            }
        }
        while open.pop().is_some() {}
        let profile = rig.profiler.finish();
        let tracks = profile.tracks();
        let track = |name| tracks.iter().find(|track| track.name() == name).unwrap();
        for marked in track("marks").regions() {
            let traced = track("program").region(marked.path()).unwrap();
            assert_eq!(traced.total(), marked.total(), "seed {seed}");
        }
    }
}
