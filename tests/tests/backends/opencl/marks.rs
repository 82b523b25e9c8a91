//! Marks on a program's own queues and contexts.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use timemark::backend::QueueBackend;
use timemark::opencl::OpenClQueue;
use timemark::{Device, ErrorKind, Profiler, Queue};
use timemark_tests::opencl::{Rig, own_time};

use crate::conformance::{MS, assert_no_errors};

cases! {
    a_span_holds_its_kernel_and_no_more_than_the_host_saw,
    a_mark_behind_held_work_is_pending_and_polling_does_not_block,
    a_queue_without_profiling_is_refused_at_once,
    on_an_out_of_order_queue_a_span_holds_its_own_kernel_and_not_the_earlier_one,
    marks_in_the_wrong_order_or_of_two_contexts_are_errors,
    a_queue_and_its_marks_outlive_the_programs_handles,
    a_queue_is_timed_after_the_program_has_released_its_context,
    raw_handles_go_in_and_come_out,
    scratch_memory_of_any_size_is_filled_or_refused,
}

fn a_span_holds_its_kernel_and_no_more_than_the_host_saw(rig: Rig) {
    let (queue, spinner) = (Queue::wrap(&rig.queue).unwrap(), rig.spinner());
    let began = Instant::now();
    let start = queue.mark().unwrap();
    let kernel = spinner.spin(&rig.queue, 10 * MS);
    let span = queue.mark().unwrap().since(&start).unwrap();
    let host = began.elapsed().mul_f64(1.01);
    assert!((own_time(&kernel)..host).contains(&span), "{span:?}");
    assert!(!queue.info().is_ordered_by_marks());
}

fn a_mark_behind_held_work_is_pending_and_polling_does_not_block(rig: Rig) {
    let queue = Queue::wrap(&rig.queue).unwrap();
    let start = queue.mark().unwrap();
    start.wait().unwrap();
    let hold = rig.hold(&rig.queue);
    let end = queue.mark().unwrap();
    thread::sleep(5 * MS);
    assert_eq!(end.try_since(&start), Ok(None));
    drop(hold);
    assert!(end.since(&start).unwrap() > 4 * MS);
}

fn a_queue_without_profiling_is_refused_at_once(rig: Rig) {
    let error = Queue::wrap(&rig.queue_with(0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("CL_QUEUE_PROFILING_ENABLE"));
}

fn on_an_out_of_order_queue_a_span_holds_its_own_kernel_and_not_the_earlier_one(rig: Rig) {
    let theirs = rig.queue_with(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    // Two kernels with a buffer each, so that no driver orders them for their data.
    let (queue, spinners) = (
        Queue::wrap(&theirs).unwrap(),
        [rig.spinner(), rig.spinner()],
    );
    let earlier = spinners[0].spin(&theirs, 50 * MS);
    let start = queue.mark().unwrap();
    let own = spinners[1].spin(&theirs, 10 * MS);
    let end = queue.mark().unwrap();
    let later = spinners[0].spin(&theirs, MS);
    let span = end.since(&start).unwrap();
    theirs.finish().unwrap();

    let between_ns =
        later.profiling_command_start().unwrap() - earlier.profiling_command_end().unwrap();
    let between = Duration::from_nanos(between_ns);
    assert!(
        (own_time(&own)..=between).contains(&span),
        "{span:?} of {between:?}"
    );
    assert!(queue.info().is_ordered_by_marks());
}

fn marks_in_the_wrong_order_or_of_two_contexts_are_errors(rig: Rig) {
    let queue = Queue::wrap(&rig.queue).unwrap();
    let start = queue.mark().unwrap();
    rig.spinner().spin(&rig.queue, MS);
    let end = queue.mark().unwrap();
    assert_eq!(start.since(&end).unwrap_err().kind(), ErrorKind::Reversed);

    let elsewhere = Device::open(queue.info().device().id())
        .unwrap()
        .new_queue()
        .unwrap();
    let error = elsewhere.mark().unwrap().since(&start).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);
}

fn a_queue_and_its_marks_outlive_the_programs_handles(rig: Rig) {
    let shared = Arc::new(rig.queue);
    let queue = Queue::wrap(&shared).unwrap();
    drop((shared, rig.context));
    let start = queue.mark().unwrap();
    start.wait().unwrap();
    thread::sleep(2 * MS);
    let end = queue.mark().unwrap();
    drop(queue);
    let span = thread::spawn(move || end.since(&start)).join().unwrap();
    assert!(span.unwrap() > MS);
}

fn a_queue_is_timed_after_the_program_has_released_its_context(rig: Rig) {
    drop(rig.context);
    let profiler = Profiler::new();
    let track = profiler.track("compute", &Queue::wrap(&rig.queue).unwrap());
    track.time("nothing", || ());
    let profile = profiler.finish();
    assert_no_errors(&profile);
    assert_eq!(profile.region("nothing").unwrap().timed(), 1);
}

fn raw_handles_go_in_and_come_out(rig: Rig) {
    // SAFETY: the rig holds the queue.
    let backend = unsafe { OpenClQueue::from_raw(rig.queue.get()) }.unwrap();
    assert_eq!(backend.raw_context(), rig.context.get());
    assert_eq!(backend.raw_device(), rig.context.default_device());
    let queue = Queue::from_backend(backend);
    assert_eq!(queue.as_raw(), Some(rig.queue.get()));
    drop(queue);
    rig.queue.finish().unwrap();
}

fn scratch_memory_of_any_size_is_filled_or_refused(rig: Rig) {
    let queue = Queue::wrap(&rig.queue).unwrap();
    let backend = queue.backend::<OpenClQueue>().unwrap();
    backend.scratch(1001).unwrap().unwrap().fill().unwrap();
    rig.queue.finish().unwrap();
    for bytes in [0, usize::MAX] {
        let filled = backend
            .scratch(bytes)
            .and_then(|scratch| scratch.unwrap().fill());
        assert_eq!(filled.unwrap_err().backend(), Some("opencl"));
    }
}
