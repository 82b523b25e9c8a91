//! Marks, their two clocks, and the thread's state.

use std::ffi::{c_int, c_void};
use std::time::Instant;
use std::{ptr, thread};

use timemark::backend::QueueBackend;
use timemark::mlu::MluQueue;
use timemark::{Clock, Device, ErrorKind, Queue, RegionTimer, Result};
use timemark_tests::{Process, Sim, is_child};

use super::{EVERY, MS, V4, V5, V6, is_same, launch, on, open, with};

const PER_THREAD: usize = 1;
const LEGACY: usize = 2;

/// Calls one of the stand-in's functions as an application would.
fn call<A>(sim: Sim, name: &str, argument: A) {
    // SAFETY: each caller gives the one argument of the function that it names.
    let status = unsafe { sim.symbol::<extern "C" fn(A) -> c_int>(name) }(argument);
    assert_eq!(status, 0, "{name}");
}

#[test]
fn a_span_counts_an_idle_gap_and_busy_time_does_not() {
    on(&[V5, V6], |_| {
        let queue = open("mlu").unwrap();
        assert_eq!(queue.info().clock(), Clock::Span);
        let host = Instant::now();
        let start = queue.mark().unwrap();
        thread::sleep(MS * 20);
        launch(&queue, MS * 10);
        let end = queue.mark().unwrap();
        let span = end.since(&start).unwrap();
        assert!((MS * 30..host.elapsed()).contains(&span), "{span:?}");
        assert!(is_same(end.busy_since(&start).unwrap(), MS * 10));
    });
}

#[test]
fn cnrt_4_has_busy_time_alone_and_says_so() {
    on(&[V4], |_| {
        let (queue, other) = (open("mlu").unwrap(), open("mlu").unwrap());
        assert_eq!(queue.info().clock(), Clock::Busy);
        let start = queue.mark().unwrap();
        thread::sleep(MS * 20);
        launch(&queue, MS * 10);
        let end = queue.mark().unwrap();
        assert!(is_same(end.since(&start).unwrap(), MS * 10));
        let across = other.mark().unwrap().since(&start);
        assert_eq!(across.unwrap_err().kind(), ErrorKind::Mismatch);
    });
}

#[test]
fn marks_of_two_devices_are_refused_by_name() {
    on(EVERY, |_| {
        let start = open("mlu:0").unwrap().mark().unwrap();
        let other = open("mlu:1").unwrap().mark().unwrap();
        let text = other.since(&start).unwrap_err().to_string();
        assert!(text.contains("mlu:0") && text.contains("mlu:1"), "{text}");
    });
}

#[test]
fn a_poll_does_not_wait_and_leaves_no_last_error() {
    on(EVERY, |sim| {
        let queue = open("mlu").unwrap();
        let start = queue.mark().unwrap();
        launch(&queue, MS * 1000);
        let end = queue.mark().unwrap();
        assert_eq!(end.try_since(&start), Ok(None));
        let name = match queue.info().clock() {
            Clock::Span => "cnrtGetLastError",
            _ => "cnrtGetLastErr",
        };
        // SAFETY: this is the type of both.
        let last_error = unsafe { sim.symbol::<extern "C" fn() -> c_int>(name) };
        assert_eq!(last_error(), 0);
        // The queue is dropped while it is busy, which the stand-in would count as a violation if
        // the backend did not wait.
    });
}

#[test]
fn a_timer_reuses_its_notifiers() {
    on(EVERY, |sim| {
        let queue = open("mlu").unwrap();
        let mut timer = RegionTimer::new(&queue);
        for _ in 0..50 {
            timer.open().unwrap();
            launch(&queue, MS / 10);
            timer.close().unwrap();
            assert!(timer.wait().unwrap() >= MS / 11);
        }
        assert_eq!(timer.count(), 50);
        assert!(sim.count("live.notifier") <= 4);
    });
}

#[test]
fn timing_one_device_from_any_thread_leaves_the_other_alone() {
    on(EVERY, |sim| {
        let queue = open("mlu:1").unwrap();
        let start = queue.mark().unwrap();
        launch(&queue, MS);
        let busy = thread::spawn(move || queue.mark()?.busy_since(&start));
        assert!(is_same(busy.join().unwrap().unwrap(), MS));
        assert_eq!(sim.count("created_on.0"), 0);
    });
}

#[test]
fn the_threads_current_device_is_restored() {
    on(&[V5, V6], |sim| {
        call(sim, "cnrtSetDevice", 1);
        drop(open("mlu:0").unwrap().mark().unwrap());
        let mut current: c_int = -1;
        call(sim, "cnrtGetDevice", &raw mut current);
        assert_eq!(current, 1);
    });
}

fn borrow(raw: *mut c_void) -> Result<Queue> {
    // SAFETY: each test keeps its queue alive, on the current device.
    unsafe { MluQueue::from_raw(raw) }.map(Queue::from_backend)
}

#[test]
fn a_borrowed_queue_is_neither_waited_for_nor_destroyed() {
    on(&[V5, V6], |sim| {
        let mut raw = ptr::null_mut();
        call(sim, "cnrtSetDevice", 1);
        call(sim, "cnrtQueueCreate", &raw mut raw);
        let queue = borrow(raw).unwrap();
        assert_eq!(queue.info().device().id(), "mlu:1");
        assert_eq!(queue.as_raw(), Some(raw));
        let start = queue.mark().unwrap();
        launch(&queue, MS * 2);
        let busy = queue.mark().unwrap().busy_since(&start).unwrap();
        assert!(is_same(busy, MS * 2));
        drop((start, queue));
        assert_eq!(sim.count("calls.cnrtQueueSync"), 0);
        call(sim, "cnrtQueueDestroy", raw);
    });
}

#[test]
fn marks_of_a_default_queue_are_paired_across_threads_only_if_it_is_the_legacy_one() {
    on(&[V6], |_| {
        let mismatch = Some(ErrorKind::Mismatch);
        for (handle, refusal) in [(0, mismatch), (PER_THREAD, mismatch), (LEGACY, None)] {
            let queue = borrow(ptr::without_provenance_mut(handle)).unwrap();
            let start = queue.mark().unwrap();
            launch(&queue, MS);
            assert!(queue.mark().unwrap().since(&start).unwrap() >= MS * 99 / 100);
            let end = thread::spawn(move || queue.mark()).join().unwrap().unwrap();
            assert_eq!(end.since(&start).err().map(|error| error.kind()), refusal);
        }
    });
}

#[test]
fn memory_that_another_threads_own_queue_is_filling_is_not_freed() {
    if !is_child() {
        let child = with(V6, Process::this_test()).setting("FILL_GB_PER_S", 1e-9);
        child.run().assert_success().assert_leaves_only(&["memory"]);
        return;
    }
    let queue = borrow(ptr::without_provenance_mut(PER_THREAD)).unwrap();
    let backend = queue.backend::<MluQueue>().unwrap();
    let mut scratch = backend.scratch(1000).unwrap().unwrap();
    thread::scope(|scope| drop(scope.spawn(|| scratch.fill().unwrap())));
}

#[test]
fn a_queue_is_borrowed_on_the_device_that_is_named() {
    on(&[V4, V6], |sim| {
        // SAFETY: null is a queue of every device.
        let on_device = |index| unsafe { MluQueue::from_raw_on(ptr::null_mut(), Some(index)) };
        drop(Queue::from_backend(on_device(1).unwrap()).mark().unwrap());
        assert_eq!(
            (sim.count("created_on.0"), sim.count("created_on.1")),
            (0, 1)
        );
        assert_eq!(on_device(2).unwrap_err().kind(), ErrorKind::NoDevice);
    });
}

#[test]
fn borrowing_needs_a_current_device_on_cnrt_4() {
    on(&[V4], |_| {
        let error = borrow(ptr::null_mut()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Misuse);
    });
}

#[test]
fn a_device_has_the_sizes_that_cnrt_6_tells() {
    on(&[V6], |_| {
        let device = Device::open("mlu:1").unwrap();
        assert_eq!(device.info().memory_bytes(), Some(24 << 30));
        assert_eq!(device.info().cache_bytes(), Some(2 << 20));
    });
}
