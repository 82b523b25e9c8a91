//! Drivers that fail or lie.

use timemark::mock::BadStamp;
use timemark::{ErrorKind, Limits, Loss};

use crate::{Rig, errors, ms, row, us};

#[test]
fn false_stamps_are_counted_as_invalid_and_kept_out_of_the_statistics() {
    let rig = Rig::new();
    for call in 0..100 {
        let _region = rig.track.region("work");
        rig.stream.launch(us(10));
        match call {
            20 => rig.stream.spoil_next_mark(BadStamp::Reversed),
            40 => rig.stream.spoil_next_mark(BadStamp::Wrapped),
            60 => rig.stream.spoil_next_mark(BadStamp::NotANumber),
            _ => {}
        }
    }
    let work = row(&rig.profiler.finish(), "work");
    assert_eq!((work.timed(), work.lost_to(Loss::Invalid)), (97, 3));
    assert_eq!((work.min(), work.max()), (Some(us(10)), Some(us(10))));
}

#[test]
fn a_lost_device_keeps_earlier_results_and_is_left_alone() {
    let rig = Rig::new();
    rig.kernel("before", ms(1));
    rig.stream.synchronize();
    rig.profiler.collect();
    let open = ["a", "b", "c"].map(|name| rig.track.region(name));
    rig.mock.set_failure(Some(ErrorKind::DeviceLost));
    drop(open);

    let calls = rig.mock.calls();
    rig.kernel("after", ms(1));
    rig.beside("copy", 0).kernel("after", ms(1));
    let profile = rig.profiler.finish();
    assert_eq!(rig.mock.calls(), calls);
    assert_eq!(row(&profile, "before").total(), Some(ms(1)));
    let lost =
        ["a", "a/b", "a/b/c", "after"].map(|path| row(&profile, path).lost_to(Loss::DeviceLost));
    assert_eq!(lost, [1, 1, 1, 2]);
    assert!(errors(&profile)[0].contains("failed as the test asked"));
}

#[test]
fn another_device_goes_on_when_one_is_lost() {
    let rig = Rig::new();
    rig.mock.set_failure(Some(ErrorKind::DeviceLost));
    rig.kernel("work", ms(1));
    rig.mock.set_failure(None);
    rig.kernel("work", ms(1));
    rig.beside("compute", 1).kernel("work", ms(2));
    let work = row(&rig.profiler.finish(), "work");
    assert_eq!((work.lost(), work.total()), (2, Some(ms(2))));
}

#[test]
fn timing_resumes_after_a_passing_error() {
    let rig = Rig::new();
    rig.mock.set_failure(Some(ErrorKind::Driver));
    rig.kernel("work", ms(1));
    rig.mock.set_failure(None);
    rig.kernel("work", ms(2));
    let profile = rig.profiler.finish();
    let work = row(&profile, "work");
    assert_eq!((work.lost_to(Loss::Driver), work.total()), (1, Some(ms(2))));
    assert!(
        profile.to_string().contains("failed as the test asked"),
        "{profile}"
    );
}

#[test]
fn a_fast_clock_gives_no_time() {
    let rig = Rig::new();
    rig.mock.set_clock_rate(1000.0);
    rig.kernel("work", ms(1));
    let work = row(&rig.profiler.finish(), "work");
    assert_eq!((work.lost_to(Loss::Invalid), work.total()), (1, None));
}

#[test]
fn a_slow_clock_is_reported() {
    let rig = Rig::new();
    rig.mock.set_clock_rate(1.0 / 42.0);
    for _ in 0..300 {
        rig.kernel("work", ms(10));
        rig.stream.synchronize();
    }
    let profile = rig.profiler.finish();
    assert!(
        errors(&profile)[0].contains("the clock of mock:0"),
        "{profile}"
    );
}

#[test]
fn a_lost_device_is_named_in_every_later_window_whatever_came_before() {
    let rig = Rig::with_limits(Limits::default().errors(1));
    for _ in 0..16 {
        rig.track
            .time("work", || rig.stream.spoil_next_mark(BadStamp::Reversed));
    }
    rig.profiler.collect();
    rig.mock.set_failure(Some(ErrorKind::DeviceLost));
    rig.kernel("work", ms(1));
    let kinds = || Vec::from_iter(rig.profiler.take().error_kinds().flatten());
    assert_eq!(kinds(), [ErrorKind::Reversed, ErrorKind::DeviceLost]);
    assert_eq!([kinds(), kinds()], [[ErrorKind::DeviceLost]; 2]);
}
