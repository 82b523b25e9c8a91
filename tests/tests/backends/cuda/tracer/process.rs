//! A process's start, forks, resets and end, each in a process of its own.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use timemark_tests::cuda::driver;

use super::*;

processes!(
    it_starts_before_the_driver_and_a_child_forked_then_can_use_cuda,
    a_child_forked_with_records_in_flight_leaves_the_parents_alone,
    it_goes_on_through_a_reset,
    the_process_may_exit_with_records_in_flight,
);

#[track_caller]
fn forked(child: impl FnOnce()) {
    unsafe extern "C" {
        fn fork() -> c_int;
        safe fn waitpid(child: c_int, status: &mut c_int, options: c_int) -> c_int;
        safe fn alarm(seconds: u32) -> u32;
        safe fn _exit(status: c_int) -> !;
    }
    // SAFETY: the test's other thread only waits for this one.
    let id = unsafe { fork() };
    if id == 0 {
        alarm(60);
        _exit(catch_unwind(AssertUnwindSafe(child)).is_err().into());
    }
    let mut status = -1;
    assert_eq!((waitpid(id, &mut status, 0), status), (id, 0));
}

fn it_starts_before_the_driver_and_a_child_forked_then_can_use_cuda() {
    const NOT_INITIALIZED: c_int = 3;
    let traced = Traced::start();
    assert_eq!(traced.take(), []);
    traced.tracer.force_flush().unwrap();
    // SAFETY: the pointer is to a temporary.
    let asked = unsafe { driver().cuCtxGetCurrent(&mut ptr::null_mut()) };
    assert_eq!(asked.unwrap_err().status, Some(NOT_INITIALIZED));

    // Opening a GPU runs one kernel.
    forked(|| {
        drop(Gpu::open(0));
        assert_eq!(traced.told().activities, []);
        let refusal = timemark::cuda::trace(traced.sink.clone()).err().unwrap();
        assert!(refusal.to_string().contains("was forked"), "{refusal}");
    });
    forked(|| {
        let (own, _gpu) = (Traced::start(), Gpu::open(0));
        assert_eq!(own.take().len(), 1);
    });
    let _gpu = Gpu::open(0);
    let activities = traced.take();
    assert_eq!(activities.len(), 1);
    assert_eq!(*activities[0].device, timemark::cuda::devices().unwrap()[0]);
}

fn a_child_forked_with_records_in_flight_leaves_the_parents_alone() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    gpu.spin(&queue, 20 * MS).unwrap();
    forked(|| {
        assert_eq!(
            traced.tracer.force_flush().unwrap_err().kind(),
            ErrorKind::Misuse
        );
        // SAFETY: the child ends without using its copy again.
        drop(unsafe { ptr::read(&traced) });
    });
    gpu.wait(&queue).unwrap();
    assert_eq!(Vec::from_iter(traced.take().iter().map(tens_of_us)), [2000]);
}

fn it_goes_on_through_a_reset() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    let graph = gpu.capture(&queue, || gpu.spin(&queue, 50 * US)).unwrap();
    graph.launch(&queue, 1).unwrap();
    gpu.wait(&queue).unwrap();
    // The reset destroys the graph.
    std::mem::forget(graph);
    drop(queue);
    gpu.reset();
    assert_eq!(traced.told().dropped.len(), 1);
    let _gpu = Gpu::open(0);
    assert_eq!(Vec::from_iter(traced.take().iter().map(tens_of_us)), [5, 0]);
}

fn the_process_may_exit_with_records_in_flight() {
    let gpu = Gpu::open(0);
    let (queue, _traced) = (gpu.queue(), Traced::start());
    (0..3000).for_each(|_| gpu.spin(&queue, US).unwrap());
    gpu.spin(&queue, 100 * MS).unwrap();
    std::process::exit(0);
}
