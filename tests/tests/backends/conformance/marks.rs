//! Marks and timers, on any queue.

use std::thread;
use std::time::Instant;

use timemark::backend::QueueBackend;
use timemark::{Device, ErrorKind, RegionTimer};

use super::{MS, Machine, assert_passes_the_check};

pub(crate) fn a_device_opens_by_any_spelling(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    let info = queue.info().device();
    assert!(info.name().contains(char::is_alphabetic) && info.driver().is_some());
    let id = info.id();
    for name in [id.to_owned(), format!(" {} \r\n", id.to_uppercase())] {
        let opened = Device::open(&name).unwrap().new_queue().unwrap();
        assert_eq!(opened.info().device(), info);
    }
    let (backend, _) = id.split_once(':').unwrap();
    let error = Device::open(&format!("{backend}:999")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoDevice);
    assert!(error.to_string().contains(id), "{error}");
}

pub(crate) fn a_span_holds_its_kernel_and_no_more_than_the_host_saw(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    let began = Instant::now();
    let start = queue.mark().unwrap();
    machine.spin(&queue, 10 * MS).unwrap();
    let end = queue.mark().unwrap();
    let span = end.since(&start).unwrap();
    let bounds = machine.least(10 * MS)..began.elapsed().mul_f64(1.01);
    assert!(bounds.contains(&span), "{span:?} is not in {bounds:?}");
    assert_eq!(end.try_since(&start), Ok(Some(span)));
    assert!(end.since(&end).unwrap().is_zero());
}

pub(crate) fn marks_in_the_wrong_order_are_refused(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    let start = queue.mark().unwrap();
    machine.spin(&queue, MS).unwrap();
    let end = queue.mark().unwrap();
    assert_eq!(start.since(&end).unwrap_err().kind(), ErrorKind::Reversed);
}

pub(crate) fn marks_outlive_their_queue_and_another_thread_reads_and_drops_them(
    machine: &impl Machine,
) {
    let queue = machine.queue().unwrap();
    let start = queue.mark().unwrap();
    machine.spin(&queue, 3 * MS).unwrap();
    let end = queue.mark().unwrap();
    drop(queue);
    let span = thread::spawn(move || end.since(&start)).join().unwrap();
    assert!(span.unwrap() >= machine.least(3 * MS));
}

pub(crate) fn a_timer_counts_each_span_once(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    let mut timer = RegionTimer::new(&queue);
    assert_eq!(timer.wait().unwrap_err().kind(), ErrorKind::Misuse);
    let mut time_one = || {
        timer.open().unwrap();
        assert_eq!(timer.wait().unwrap_err().kind(), ErrorKind::Misuse);
        machine.spin(&queue, MS / 10).unwrap();
        timer.close().unwrap();
        let time = timer.wait().unwrap();
        assert!(time >= machine.least(MS / 10), "{time:?}");
        assert_eq!(timer.wait(), Ok(time));
        time
    };
    let total = (0..50).map(|_| time_one()).sum();
    assert_eq!((timer.count(), timer.total()), (50, total));
}

pub(crate) fn scratch_memory_is_filled(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    let backend = machine.backend(&queue);
    // No driver's word or page divides it.
    let mut scratch = backend.scratch((8 << 20) + 1).unwrap().unwrap();
    let start = queue.mark().unwrap();
    scratch.fill().unwrap();
    let end = queue.mark().unwrap();
    // While its fill may be pending.
    drop(scratch);
    assert!(!end.since(&start).unwrap().is_zero());
}

pub(crate) fn the_check_finds_it_sound(machine: &impl Machine) {
    assert_passes_the_check(&machine.queue().unwrap());
}
