use std::thread;

use timemark::backend::QueueBackend;
use timemark::cuda::CudaQueue;
use timemark::{Bench, Device, ErrorKind, Queue};
use timemark_tests::cuda::{Gpu, OwnContext, current_context};

use crate::conformance::{MS, Machine, US, unstalled};

cases! {
    a_device_is_described,
    every_kind_of_stream_times_a_kernel_and_leaves_no_context_current,
    a_default_stream_with_no_context_is_refused,
    marks_of_two_contexts_are_refused,
    per_thread_marks_of_two_threads_are_refused,
    another_thread_reads_and_drops_marks_and_keeps_its_own_context,
    scratch_on_the_per_thread_stream_can_be_dropped_by_another_thread,
    a_benchmark_on_a_default_stream_runs_behind_a_gate,
}

fn a_device_is_described(_: &Gpu) {
    let listed = timemark::cuda::devices().unwrap().remove(0);
    assert_eq!(listed.id(), "cuda:0");
    assert!(listed.name().contains(char::is_alphabetic));
    assert!(listed.memory_bytes() > listed.cache_bytes() && listed.cache_bytes().is_some());
    assert!(listed.driver().unwrap().starts_with("CUDA 1"));
    assert_eq!(listed.stable_id().unwrap().len(), "GPU-".len() + 36);
    assert_eq!(Device::open("cuda").unwrap().info(), &listed);
}

fn every_kind_of_stream_times_a_kernel_and_leaves_no_context_current(gpu: &Gpu) {
    let ours = gpu.queue();
    // SAFETY: `ours` outlives it.
    let borrowed = unsafe { CudaQueue::from_raw(ours.as_raw().unwrap()) }.unwrap();
    let borrowed = Queue::from_backend(borrowed);
    for queue in [borrowed, gpu.null_queue(), gpu.per_thread_queue()] {
        gpu.assert_times_a_kernel(&queue);
    }
    gpu.assert_times_a_kernel(&ours);
    assert!(current_context().is_null());
}

fn a_default_stream_with_no_context_is_refused(_: &Gpu) {
    // SAFETY: null is a default stream.
    let error = unsafe { CudaQueue::from_raw(std::ptr::null_mut()) }.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Misuse);
    assert!(error.to_string().contains("make its context current"));
}

fn marks_of_two_contexts_are_refused(gpu: &Gpu) {
    let start = gpu.queue().mark().unwrap();
    let _other = OwnContext::push();
    // SAFETY: the context outlives it.
    let queue = Queue::from_backend(unsafe { CudaQueue::from_raw(std::ptr::null_mut()) }.unwrap());
    let error = queue.mark().unwrap().since(&start).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);
}

fn per_thread_marks_of_two_threads_are_refused(gpu: &Gpu) {
    let queue = gpu.per_thread_queue();
    let start = queue.mark().unwrap();
    let end = thread::spawn(move || queue.mark().unwrap()).join().unwrap();
    assert_eq!(end.since(&start).unwrap_err().kind(), ErrorKind::Mismatch);
}

fn another_thread_reads_and_drops_marks_and_keeps_its_own_context(gpu: &Gpu) {
    for queue in [gpu.queue(), gpu.null_queue()] {
        let hold = gpu.hold(&queue);
        let start = queue.mark().unwrap();
        gpu.spin(&queue, 3 * MS).unwrap();
        let end = queue.mark().unwrap();
        hold.run();
        let reader = thread::spawn(move || {
            let own = OwnContext::push();
            let span = end.since(&start).unwrap();
            queue.mark().unwrap().since(&start).unwrap();
            drop((start, end, queue));
            assert!(own.is_current());
            span
        });
        gpu.assert_spun(reader.join().unwrap(), 3 * MS);
    }
}

fn scratch_on_the_per_thread_stream_can_be_dropped_by_another_thread(gpu: &Gpu) {
    let queue = gpu.per_thread_queue();
    let backend = queue.backend::<CudaQueue>().unwrap();
    let mut scratch = backend.scratch(1 << 20).unwrap().unwrap();
    gpu.spin(&queue, 50 * MS).unwrap();
    let before_the_fill = queue.mark().unwrap();
    scratch.fill().unwrap();
    thread::spawn(move || drop(scratch)).join().unwrap();
    let waited = before_the_fill.try_since(&before_the_fill).unwrap();
    assert!(waited.is_some(), "it was freed before its fill ran");
}

fn a_benchmark_on_a_default_stream_runs_behind_a_gate(gpu: &Gpu) {
    for queue in [gpu.null_queue(), gpu.per_thread_queue()] {
        let spin = || gpu.spin(&queue, 500 * US).unwrap();
        let result = unstalled(|| Bench::new(&queue).run("spin", spin).unwrap());
        assert!(result.gated());
        gpu.assert_spun(result.raw(), 500 * US);
    }
}
