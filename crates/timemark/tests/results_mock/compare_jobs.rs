//! The gate on jobs of several ranks.

use timemark::{Compare, Comparison, Profile, Verdict};

use crate::{Process, only_change, steady_suite, us};

/// A job with a rank for each of the times, in microseconds a step.
fn job(id: &str, times: &[u64]) -> Vec<Profile> {
    let rank = |(rank, &time)| {
        let mut profile = Process::new().run([us(time); 20]);
        profile.set_label("rank", rank);
        profile.set_label("world_size", times.len());
        profile.set_label("job_id", id);
        profile
    };
    times.iter().enumerate().map(rank).collect()
}

fn compare(old: &[Profile], new: &[Profile]) -> Comparison {
    let comparison = Compare::new().profiles(old, new);
    comparison.expect("they were measured alike")
}

#[test]
fn one_slow_rank_fails_its_job_and_is_named() {
    let comparison = compare(&job("1", &[100; 4]), &job("2", &[100, 100, 1000, 100]));
    let change = only_change(&comparison);
    assert_eq!(
        (change.verdict(), change.rank()),
        (Verdict::Slower, Some("rank 2"))
    );
    assert_eq!(change.relative(), Some(9.0));
    assert_eq!((comparison.old_runs(), comparison.new_runs()), (1, 1));
    let table = comparison.to_string();
    assert!(
        table.contains("1 new run (4 ranks)") && table.contains("rank 2"),
        "{table}"
    );
}

#[test]
fn imbalance_is_no_noise_and_the_scatter_between_jobs_is() {
    let jobs = |slowest: [u64; 3]| {
        slowest
            .map(|time| job(&time.to_string(), &[10, time, 50]))
            .concat()
    };
    let old = jobs([199, 200, 201]);
    for (slowest, verdict) in [
        ([200, 201, 202], Verdict::Same),
        ([219, 220, 221], Verdict::Slower),
        ([170, 200, 260], Verdict::TooNoisy),
    ] {
        let mut new = jobs(slowest);
        fastrand::Rng::with_seed(1).shuffle(&mut new);
        let comparison = compare(&old, &new);
        assert_eq!(only_change(&comparison).verdict(), verdict);
        assert_eq!(comparison.new_runs(), 3);
    }
}

#[test]
fn a_job_that_lacks_a_rank_or_was_saved_over_cannot_pass() {
    let (old, new) = (job("1", &[100; 4]), job("2", &[100; 4]));
    let lacking = compare(&old, &new[..3]);
    assert!(lacking.failed());
    assert!(
        lacking.notes()[0].contains("no file of rank 3"),
        "{lacking}"
    );

    let saved_over = compare(&old, &[&job("3", &[100; 2]), &new[2..]].concat());
    assert!(saved_over.failed());
    let mix = "a mix of unlike jobs: job 3 (2 ranks); job 2 (rank 2, 3 of 4)";
    assert!(saved_over.notes()[0].contains(mix), "{saved_over}");

    // The same ranks on both sides were picked on purpose.
    let picked = compare(&old[..1], &new[..1]);
    assert!(!picked.failed());
    assert!(
        picked.notes()[0].contains("no file of rank 1, 2, 3"),
        "{picked}"
    );
}

#[test]
fn a_region_that_one_rank_no_longer_has_is_missing() {
    let (old, mut new) = (job("1", &[100; 3]), job("2", &[100; 3]));
    let text = String::from_utf8(new[1].to_bytes()).unwrap();
    new[1] = Profile::from_bytes(
        text.replace(r#""name":"work""#, r#""name":"idle""#)
            .as_bytes(),
    )
    .unwrap();
    let comparison = compare(&old, &new);
    assert!(comparison.failed());
    assert_eq!(comparison.changes()[0].notes(), ["not on rank 1"]);
}

#[test]
fn ranks_with_no_size_or_id_are_a_job_too() {
    let job = |times: [u64; 3]| {
        Vec::from_iter(times.into_iter().enumerate().map(|(rank, time)| {
            let mut suite = steady_suite(&[("kernel", us(time))]);
            suite.set_label("rank", rank);
            suite
        }))
    };
    let (old, new) = (job([100; 3]), job([100, 1000, 100]));
    let comparison = Compare::new().suites(&old, &new).unwrap();
    let change = only_change(&comparison);
    assert_eq!(
        (change.verdict(), change.rank()),
        (Verdict::Slower, Some("rank 1"))
    );
    let lacking = Compare::new().suites(&old, &old[..2]).unwrap();
    assert!(
        lacking.failed() && lacking.notes()[0].contains("rank 2"),
        "{lacking}"
    );
}
