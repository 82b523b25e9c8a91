//! Ranks, devices and tracks side by side.

use std::time::Duration;

use serde_json::{Value, json};
use timemark::mock::BadStamp;
use timemark::{Jobs, Limits, Profile, Ranks};

use crate::{Process, edited, ms, random_profile};

/// A rank that takes 1 ms and 3 ms in turn, beginning with the longer if `phase` is odd.
fn alternating(process: Process, rank: u32, phase: u64) -> Profile {
    process.profiler.label("rank", rank);
    process.run((phase..phase + 100).map(|step| ms(1 + 2 * (step % 2))))
}

fn steady(rank: u32, time: Duration, steps: usize) -> Profile {
    let process = Process::new();
    process.profiler.label("rank", rank);
    process.run(vec![time; steps])
}

#[test]
fn alternating_ranks_cost_2_ms_a_step_in_phase_and_3_ms_out_of_phase() {
    for (phase, step) in [(0, ms(2)), (1, ms(3))] {
        let profiles =
            [(0, 0), (1, phase)].map(|(rank, phase)| alternating(Process::new(), rank, phase));
        let ranks = Ranks::from_iter(&profiles);
        let work = ranks.region("work").unwrap();
        assert_eq!(work.mean_step_maximum(), Some(step));
        assert_eq!(work.sum_of_step_maxima(), Some(100 * step));
        assert_eq!(work.step_coverage(), Some(1.0));
        // The totals alone cannot tell the two apart.
        assert_eq!((work.max(), work.imbalance()), (Some(ms(200)), Some(0.0)));
    }
}

#[test]
fn the_table_names_the_slowest_rank_and_the_imbalance() {
    let profiles = [(0, 1), (1, 6), (2, 2)].map(|(rank, time)| steady(rank, ms(time), 10));
    let ranks = Ranks::from_iter(&profiles);
    let work = ranks.region("work").unwrap();
    assert_eq!(
        [work.min(), work.mean(), work.max()],
        [10, 30, 60].map(ms).map(Some)
    );
    assert_eq!(
        (work.slowest(), work.imbalance()),
        (Some("rank 1"), Some(1.0))
    );
    assert_eq!((work.members(), work.stats().calls()), (3, 30));
    let table = ranks.to_string();
    let row = table.lines().find(|line| line.contains("work")).unwrap();
    let cells = Vec::from_iter(row.split_whitespace().take(11)).join(" ");
    assert_eq!(cells, "work 3 30 1.000 3.000 6.000 100% rank 1 6.000 100%");
}

#[test]
fn the_sum_of_maxima_covers_only_the_steps_that_every_rank_kept() {
    let forgetful = Process::with_limits(Limits::default().steps(20));
    let profiles = [
        alternating(Process::new(), 0, 0),
        alternating(forgetful, 1, 1),
    ];
    let work = Ranks::from_iter(&profiles).region("work").unwrap();
    assert_eq!(work.step_coverage(), Some(0.2));
    assert_eq!(work.sum_of_step_maxima(), Some(ms(60)));
    assert_eq!(work.mean_step_maximum(), Some(ms(3)));
}

#[test]
fn sampling_does_not_shrink_the_step_maximum_of_a_region_that_runs_on_some_steps() {
    let profiles = [ms(4), ms(8)].map(|time| {
        let process = Process::new();
        process.profiler.sample_every(5);
        let lane = process.lane("compute", 0);
        for step in 0..400 {
            if step % 4 == 0 {
                lane.kernel("prune", time);
            }
            process.profiler.step();
        }
        process.profiler.finish()
    });
    let prune = Ranks::from_iter(&profiles).region("prune").unwrap();
    assert_eq!(prune.mean_step_maximum(), Some(ms(2)));
    assert!(prune.step_coverage().unwrap() < 0.9);
}

#[test]
fn a_rank_with_no_time_is_told_and_is_not_taken_for_zero() {
    let process = Process::new();
    let lane = process.lane("compute", 0);
    lane.track
        .time("work", || lane.stream.spoil_next_mark(BadStamp::NotANumber));
    process.profiler.step();
    let ranks = Ranks::from_iter(&[steady(0, ms(2), 1), process.profiler.finish()]);
    let work = ranks.region("work").unwrap();
    assert_eq!((work.members(), work.timed_members()), (2, 1));
    assert_eq!((work.min(), work.sum_of_step_maxima()), (Some(ms(2)), None));
    assert!(
        ranks
            .to_string()
            .contains("1 lost (invalid time), no time on 1"),
        "{ranks}"
    );
}

#[test]
fn absent_repeated_and_unequal_ranks_are_noted() {
    let profiles = [(0, 5), (3, 5), (3, 6)].map(|(rank, steps)| steady(rank, ms(1), steps));
    let table = Ranks::from_iter(&profiles).to_string();
    for note in [
        "for rank 1, 2.",
        "2 profiles are of rank 3",
        "different steps",
        "are totals",
    ] {
        assert!(table.contains(note), "{note} in\n{table}");
    }
}

#[test]
fn one_profile_gives_the_step_maxima_over_its_tracks_and_its_devices() {
    let process = Process::new();
    let lanes =
        [("local", 0), ("halo", 0), ("local", 1)].map(|(name, device)| process.lane(name, device));
    for times in [[1, 4, 2], [3, 1, 5]] {
        for (lane, time) in lanes.iter().zip(times) {
            lane.kernel("forces", ms(time));
        }
        process.profiler.step();
    }
    let profile = process.profiler.finish();

    let tracks = profile.across_tracks("forces").unwrap();
    assert_eq!(
        Vec::from_iter(tracks.step_maxima()),
        [(0, Some(ms(4))), (1, Some(ms(5)))]
    );
    assert_eq!(tracks.slowest(), Some("local (mock:1)"));
    let devices = Ranks::from_iter([&profile]).region("forces").unwrap();
    assert_eq!(
        Vec::from_iter(devices.step_maxima()),
        [(0, Some(ms(5))), (1, Some(ms(5)))]
    );
    assert_eq!(devices.max(), Some(ms(9)));
    assert_eq!(profile.across_tracks("absent"), None);

    let mut ranks = Ranks::new();
    ranks.add_file("run".as_ref(), &profile);
    assert_eq!(
        ranks.region("forces").unwrap().slowest(),
        Some("run (mock:0)")
    );
}

#[test]
fn merging_does_not_depend_on_the_order() {
    for seed in 0..12 {
        let mut profiles = Vec::from_iter((0..5).map(|rank| random_profile(5 * seed + rank, 150)));
        let first = Ranks::from_iter(&profiles);
        fastrand::Rng::with_seed(seed).shuffle(&mut profiles);
        let second = Ranks::from_iter(&profiles);
        assert_eq!(first.regions(), second.regions());
        assert_eq!(first.to_string(), second.to_string());
        assert_eq!(
            first.folded_table().to_json(),
            second.folded_table().to_json()
        );

        let regions = profiles.iter().flat_map(Profile::regions);
        let merged = first
            .regions()
            .into_iter()
            .map(|spread| spread.stats().calls());
        assert_eq!(
            merged.sum::<u64>(),
            regions.map(|region| region.calls()).sum::<u64>()
        );
    }
}

#[test]
fn a_rank_that_lost_calls_does_not_seem_faster() {
    let lossy = Process::new();
    let lane = lossy.lane("compute", 0);
    for _ in 0..90 {
        let _region = lane.track.region("work");
        lane.stream.spoil_next_mark(BadStamp::NotANumber);
    }
    let profiles = [lossy.run([ms(1); 10]), Process::new().run([ms(1); 100])];
    let ranks = Ranks::from_iter(&profiles);
    assert_eq!(ranks.region("work").unwrap().imbalance(), Some(0.0));
    assert!(ranks.to_string().contains("taken at the mean"), "{ranks}");
}

/// A rank that computes and then meets the others, with these times in even and in odd steps.
fn meeting(rank: u32, compute: [u64; 2], wait: [u64; 2]) -> Profile {
    let process = Process::new();
    process.profiler.label("rank", rank);
    process.profiler.label("size", 512);
    let lane = process.lane("compute", 0);
    for step in 0..50 {
        lane.kernel("compute", ms(compute[step % 2]));
        lane.kernel("allreduce", ms(wait[step % 2]));
        process.profiler.step();
    }
    edited(&process.profiler.finish(), |profile| {
        profile["wall_ns"] = json!(500_000_000);
    })
}

#[test]
fn a_collective_names_the_rank_that_came_last_and_costs_no_more_than_the_wall_time() {
    // The two that wait leave the collective in different steps.
    let profiles = [
        meeting(0, [1, 1], [17, 1]),
        meeting(1, [1, 1], [1, 17]),
        meeting(2, [9, 9], [1, 1]),
    ];
    let ranks = Ranks::from_iter(&profiles);
    assert_eq!(ranks.region("allreduce").unwrap().fastest(), Some("rank 2"));
    let json: Value = serde_json::from_str(&ranks.table().to_json()).unwrap();
    let (compute, wait) = (&json["rows"][0], &json["rows"][1]);
    assert_eq!(
        [&compute["step_max_mean_ms"], &wait["step_max_mean_ms"]],
        [9.0, 10.0]
    );
    assert_eq!(
        [&compute["step_max_capped"], &wait["step_max_capped"]],
        [false, true]
    );
    assert_eq!(wait["step_max_sum_ms"], json["longest_wall_ms"]);
    assert_eq!(json["labels"]["size"], "512");

    let table = ranks.to_string();
    let waits = Vec::from_iter(
        table
            .lines()
            .filter(|line| line.contains("waiting for rank 2")),
    );
    assert!(
        waits.len() == 1 && waits[0].contains("allreduce"),
        "{table}"
    );
    assert!(
        waits[0].contains("<10.000") && table.contains("size=512"),
        "{table}"
    );
}

#[test]
fn more_work_is_told_from_a_slower_device_beside_busy_and_idle_time() {
    let rank = |rank: u32, busy_ms: u64, gigabytes: u64| {
        edited(&steady(rank, ms(busy_ms + 100), 10), |profile| {
            let (row, work) = (
                &mut profile["rows"][0],
                json!([gigabytes * 10_000_000_000, 0, 0]),
            );
            row["busy"] = json!({ "total_ns": busy_ms * 10_000_000, "calls": 10 });
            row["watched"] = json!([row["times"]["total_ns"], 10]);
            row["watched_busy_ns"] = json!(busy_ms * 10_000_000);
            (row["work"], row["busy_work"]) = (work.clone(), work);
        })
    };
    for (gigabytes, cells) in [
        (3, "300.000 33% 10.0 GB/s 10.0 GB/s 1.50x"),
        (1, "300.000 33% 5.00 GB/s 3.33 GB/s 1.00x"),
    ] {
        let table = Ranks::from_iter(&[rank(0, 100, 1), rank(1, 300, gigabytes)]).to_string();
        let words = Vec::from_iter(table.split_whitespace()).join(" ");
        assert!(words.contains(cells), "{table}");
    }
}

#[test]
fn an_absent_last_rank_and_a_mix_of_jobs_are_named() {
    let of = |size: u32, rank: u32| {
        let mut profile = steady(rank, ms(1), 5);
        profile.set_label("world_size", size);
        profile
    };
    let table = |profiles: &[Profile]| Ranks::from_iter(profiles).to_string();
    let whole = table(&[of(2, 0), of(2, 1)]);
    assert!(
        !whole.contains("No profile") && !whole.contains("jobs"),
        "{whole}"
    );
    assert!(table(&[of(4, 0), of(4, 1), of(4, 2)]).contains("No profile was given for rank 3."));
    let mixed = table(&[of(2, 0), of(2, 1), of(4, 2), of(4, 3)]);
    for note in ["of 2 jobs", "a job (2 ranks)", "a job (rank 2, 3 of 4)"] {
        assert!(mixed.contains(note), "{mixed}");
    }
}

#[test]
fn files_with_no_job_id_go_by_rank_folder_and_start_time() {
    let any = steady(0, ms(1), 1);
    let grouped = |files: &[(&str, u32, u64)]| {
        let mut jobs = Jobs::new();
        for &(path, rank, start_s) in files {
            let profile = edited(&any, |profile| {
                profile["labels"]["rank"] = json!(rank.to_string());
                profile["start_unix"] = json!([start_s, 0]);
            });
            jobs.add(&profile, Some(path.as_ref()));
        }
        Vec::from_iter(jobs.group().iter().map(|job| job.members().to_vec()))
    };
    let one_after_another = [("a0", 0, 0), ("b0", 0, 3), ("a1", 1, 1), ("b1", 1, 3)];
    assert_eq!(grouped(&one_after_another), [[0, 2], [1, 3]]);
    let at_once = [("a/0", 0, 0), ("a/1", 1, 3), ("b/0", 0, 1), ("b/1", 1, 2)];
    assert_eq!(grouped(&at_once), [[0, 1], [2, 3]]);
    let saved_over = [("0", 0, 900), ("1", 1, 900), ("2", 2, 0), ("3", 3, 1)];
    assert_eq!(grouped(&saved_over), [[0, 1], [2, 3]]);
    let a_folder_each = [("0/a", 0, 0), ("1/a", 1, 0), ("0/b", 0, 2), ("1/b", 1, 2)];
    assert_eq!(grouped(&a_folder_each), [[0, 1], [2, 3]]);
    let one_absent = [("a0", 0, 0), ("b1", 1, 3), ("b0", 0, 3)];
    assert_eq!(grouped(&one_absent), [&[0][..], &[1, 2]]);
}
