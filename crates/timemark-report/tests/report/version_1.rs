//! Every release must open the files of version 1. Never change or regenerate the fixtures.

use std::time::Duration;

use timemark_report::{BenchMethod, BenchStop, BenchWarning, CacheMode, Loss, Profile, Suite};

const PROFILE: &[u8] = include_bytes!("../fixtures/v1/profile.json");
const SUITE: &[u8] = include_bytes!("../fixtures/v1/suite.json");

fn us(micros: u64) -> Option<Duration> {
    Some(Duration::from_micros(micros))
}

#[test]
fn a_profile_keeps_its_statistics() {
    let profile = Profile::from_bytes(PROFILE).unwrap();
    assert_eq!((profile.steps(), Some(profile.wall())), (6, us(8000)));
    let forces = profile.region("forces").unwrap();
    assert_eq!(
        [
            forces.calls(),
            forces.timed(),
            forces.skipped(),
            forces.open()
        ],
        [8, 6, 1, 1]
    );
    assert_eq!(
        [forces.total(), forces.min(), forces.max()],
        [8000, 1100, 1550].map(us)
    );
    assert_eq!(forces.median(), Some(Duration::from_nanos(1_249_280)));
    assert_eq!(
        (forces.launch_bound(), forces.overlapped()),
        (Some(0.0), Some(5.0 / 6.0))
    );

    let prune = profile.region("forces/prune").unwrap();
    assert_eq!(
        Vec::from_iter(prune.step_totals()),
        [(1, us(250)), (4, us(250))]
    );
    let copy = profile.track("copy").unwrap().region(r"up\/down").unwrap();
    assert_eq!(
        (copy.lost_to(Loss::Invalid), copy.step_totals().nth(2)),
        (1, Some((3, None)))
    );
    assert_eq!(profile.region("a name that is t").unwrap().pending(), 1);
}

#[test]
fn a_profile_keeps_its_labels_devices_problems_and_timeline() {
    let profile = Profile::from_bytes(PROFILE).unwrap();
    let labels = [
        ("host", "node7"),
        ("pid", "4242"),
        ("rank", "3"),
        ("size", "512"),
    ];
    assert_eq!(Vec::from_iter(profile.labels()), labels);
    let devices = profile.devices();
    assert_eq!(
        (devices[1].info().id(), devices[1].covered()),
        ("host", us(2400))
    );
    assert_eq!(Vec::from_iter(profile.limits_passed()), [("name_bytes", 1)]);
    assert_eq!(profile.errors().count(), 1);

    let spans = profile.timeline().unwrap();
    assert_eq!((spans.len(), profile.timeline_dropped()), (18, 1));
    let span = spans.iter().find(|span| span.tag() == Some(3)).unwrap();
    assert_eq!(
        (span.path(), span.step(), span.start_ns()),
        ("forces", Some(4), 3_550_000)
    );
    assert_eq!(
        (Some(span.time()), span.enqueued_ns()),
        (us(1550), Some((3_550_000, 3_550_000)))
    );
}

#[test]
fn a_suite_keeps_its_samples_and_conditions() {
    let suite = Suite::from_bytes(SUITE).unwrap();
    let [saxpy, empty] = suite.results() else {
        panic!("{suite}");
    };
    assert_eq!(suite.label("commit"), Some("abc123"));
    assert_eq!(
        (saxpy.name(), saxpy.params().next()),
        ("saxpy", Some(("n", "1024")))
    );
    assert_eq!(
        [saxpy.time(), saxpy.raw()],
        [20_032, 22_032].map(Duration::from_nanos)
    );
    assert_eq!(
        (saxpy.samples(), saxpy.bytes(), saxpy.flops()),
        (9, Some(12_288), Some(2048))
    );
    assert_eq!(
        (saxpy.gated(), saxpy.stop()),
        (true, BenchStop::SampleLimit)
    );
    assert_eq!(
        (empty.method(), empty.cache()),
        (BenchMethod::Ungated, CacheMode::Cold)
    );
    assert_eq!(
        empty.warnings(),
        [BenchWarning::NoWork, BenchWarning::NoFloor]
    );
}
