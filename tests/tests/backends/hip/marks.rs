//! Streams, events, and the thread's state.

use std::ffi::c_int;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use timemark::{Device, ErrorKind, RegionTimer};
use timemark_tests::{Process, Sim, is_child};

use super::{BOTH, Hip, V5, V7, borrow, borrow_on, destroy, make, on, status, with};
use crate::conformance::simulated::{launch, open};
use crate::conformance::{MS, Machine};

const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

fn last_error() -> c_int {
    // SAFETY: this is its type.
    (unsafe { Sim::attach().symbol::<extern "C" fn() -> c_int>("hipGetLastError") })()
}

#[test]
fn a_device_has_its_sizes_and_the_id_that_rocminfo_shows() {
    on(BOTH, |_| {
        let [first, second] = ["hip", "hip:1"].map(|name| Device::open(name).unwrap());
        assert_eq!(first.info().memory_bytes(), Some(64 << 30));
        assert_eq!(first.info().cache_bytes(), Some(8 << 20));
        assert_eq!(first.info().stable_id(), Some("GPU-0123456789abcdef"));
        assert_eq!(second.info().stable_id(), None);
    });
}

#[test]
fn timing_one_device_from_any_thread_leaves_the_other_alone_and_current() {
    on(BOTH, |sim| {
        let queue = open("hip:1").unwrap();
        Hip::named("hip").assert_times_a_kernel(&queue);
        thread::spawn(move || drop(queue.mark())).join().unwrap();
        let mut current: c_int = -1;
        assert_eq!((status("hipGetDevice", &raw mut current), current), (0, 0));
        assert_eq!(sim.count("created_on.0"), 0);
    });
}

#[test]
fn a_borrowed_stream_has_its_own_device_and_is_not_destroyed() {
    on(BOTH, |_| {
        assert_eq!(status("hipSetDevice", 1), 0);
        let stream = make("hipStreamCreateWithFlags", 1);
        assert_eq!(status("hipSetDevice", 0), 0);
        let queue = borrow(stream);
        assert_eq!(queue.info().device().id(), "hip:1");
        assert_eq!(queue.as_raw().unwrap().addr(), stream);
        Hip::named("hip").assert_times_a_kernel(&queue);
        let error = borrow_on(stream, Some(0)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        drop(queue);
        destroy(stream);
    });
}

#[test]
fn marks_are_waited_for_and_read_after_their_borrowed_stream_is_destroyed() {
    on(BOTH, |_| {
        let stream = make("hipStreamCreateWithFlags", 1);
        let queue = borrow(stream);
        let start = queue.mark().unwrap();
        launch(&queue, MS);
        let end = queue.mark().unwrap();
        destroy(stream);
        end.wait().unwrap();
        assert!(end.since(&start).unwrap() >= MS * 99 / 100);
    });
}

#[test]
fn the_legacy_stream_is_timed_as_the_null_one_of_the_device_that_is_named() {
    on(BOTH, |_| {
        Hip::named("hip").assert_times_a_kernel(&borrow(LEGACY));
        for stream in [0, LEGACY, PER_THREAD] {
            let mark = borrow_on(stream, Some(1)).unwrap().mark().unwrap();
            mark.wait().unwrap();
            let error = borrow(stream).mark().unwrap().since(&mark).unwrap_err();
            assert!(error.to_string().contains("hip:1"), "{error}");
        }
    });
}

#[test]
fn marks_of_the_per_thread_stream_are_not_paired_across_threads() {
    on(BOTH, |_| {
        let queue = borrow(PER_THREAD);
        let start = queue.mark().unwrap();
        let end = thread::spawn(move || queue.mark()).join().unwrap().unwrap();
        assert_eq!(end.since(&start).unwrap_err().kind(), ErrorKind::Mismatch);
    });
}

#[test]
fn what_is_no_stream_is_refused_where_hip_can_tell() {
    if !is_child() {
        let child = with(V5, Process::this_test()).run();
        return assert_eq!(child.assert_success().count("violations"), 1);
    }
    assert_eq!(
        borrow_on(0xbad, None).unwrap_err().kind(),
        ErrorKind::Misuse
    );
}

#[test]
fn a_timer_reuses_its_events_and_none_flushes_the_caches() {
    on(BOTH, |sim| {
        let mut timer = RegionTimer::new(&open("hip").unwrap());
        for _ in 0..50 {
            timer.open().unwrap();
            timer.close().unwrap();
            timer.wait().unwrap();
        }
        assert!(sim.count("calls.hipEventCreateWithFlags") <= 4);
        assert_eq!(sim.count("fenced"), 0);
    });
}

#[test]
fn a_release_that_refuses_the_flag_against_the_flush_gets_plain_events() {
    on(&[V5], |sim| {
        sim.set("VERSION", 50_631_061.0);
        open("hip").unwrap().mark().unwrap().wait().unwrap();
        assert_eq!(
            (sim.count("calls.hipEventCreateWithFlags"), last_error()),
            (2, 0)
        );
    });
}

#[test]
fn a_poll_leaves_no_last_error_and_from_rocm_7_keeps_the_programs() {
    on(BOTH, |sim| {
        let queue = open("hip").unwrap();
        let hold = Hip::named("hip").hold(&queue);
        let mark = queue.mark().unwrap();
        assert_eq!((mark.try_since(&mark), last_error()), (Ok(None), 0));

        sim.set("FAIL_hipInit", 0.0);
        let theirs = status("hipInit", 0);
        assert_eq!(mark.try_since(&mark), Ok(None));
        let is_recent = queue.info().device().driver().unwrap().starts_with("HIP 7");
        assert_eq!(last_error(), if is_recent { theirs } else { 0 });
        hold.run();
    });
}

#[test]
fn a_poll_is_not_blocked_by_another_threads_wait_for_the_same_mark() {
    on(BOTH, |_| {
        let queue = open("hip").unwrap();
        let hold = Hip::named("hip").hold(&queue);
        let mark = queue.mark().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| mark.wait().unwrap());
            thread::sleep(20 * MS);
            assert_eq!(mark.try_since(&mark), Ok(None));
            hold.run();
        });
    });
}

#[test]
fn two_threads_that_name_two_marks_in_opposite_orders_do_not_deadlock() {
    if !is_child() {
        let child = with(V7, Process::this_test()).setting("LOCK_PAUSE_MS", 100);
        child
            .deadline(Duration::from_secs(60))
            .run()
            .assert_success();
        return;
    }
    let queue = open("hip").unwrap();
    let start = queue.mark().unwrap();
    launch(&queue, MS);
    let (end, together) = (queue.mark().unwrap(), Barrier::new(2));
    end.wait().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            together.wait();
            assert!(end.try_since(&start).unwrap().is_some());
        });
        together.wait();
        assert_eq!(
            start.try_since(&end).unwrap_err().kind(),
            ErrorKind::Reversed
        );
    });
}

#[test]
fn a_time_below_zero_for_marks_in_order_is_no_time_and_blames_no_caller() {
    on(BOTH, |sim| {
        sim.set("EARLY_US", 1e9);
        let queue = open("hip").unwrap();
        let start = queue.mark().unwrap();
        let error = queue.mark().unwrap().since(&start).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidTime);
    });
}

#[test]
fn each_status_has_its_kind_and_its_cure() {
    on(&[V7], |sim| {
        let queue = open("hip").unwrap();
        sim.set("FAIL_hipEventCreateWithFlags", 0.0);
        for (code, kind, cure) in [
            (2, ErrorKind::Driver, "free some"),
            (35, ErrorKind::DriverMissing, "amdgpu"),
            (700, ErrorKind::DeviceLost, "a kernel faulted"),
            (709, ErrorKind::Driver, "keep the stream alive"),
            (801, ErrorKind::Unsupported, "supports this GPU"),
            (907, ErrorKind::Capturing, "capture"),
        ] {
            sim.set("FAIL_CODE", code.into());
            let error = queue.mark().unwrap_err();
            assert_eq!((error.kind(), error.code()), (kind, Some(code.into())));
            assert!(error.to_string().contains(cure), "{error}");
            assert_eq!(last_error(), 0);
        }
    });
}
