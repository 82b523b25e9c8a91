//! `Queue::wrap` on each binding's streams.

#[cfg(feature = "cudarc")]
mod with_cudarc {
    use std::thread;

    use cudarc::driver::CudaContext;
    use timemark::Queue;
    use timemark_tests::cuda::{Gpu, OwnContext, current_context};

    use crate::conformance::{Machine, assert_passes_the_check};

    cases! {
        each_stream_is_timed_after_the_program_drops_it,
        dropping_the_last_handle_leaves_the_threads_contexts_alone,
        dropping_the_last_handle_of_the_current_context_leaves_none_current,
    }

    fn each_stream_is_timed_after_the_program_drops_it(gpu: &Gpu) {
        let context = CudaContext::new(0).unwrap();
        let own = context.new_stream().unwrap();
        let streams = [own, context.default_stream(), context.per_thread_stream()];
        let queues = streams.map(|stream| Queue::wrap(&stream).unwrap());
        drop(context);
        for queue in queues {
            gpu.assert_times_a_kernel(&queue);
            assert_passes_the_check(&queue);
        }
    }

    fn dropping_the_last_handle_leaves_the_threads_contexts_alone(_: &Gpu) {
        for context in [CudaContext::new(0), CudaContext::new_non_primary(0, 0)] {
            let queue = Queue::wrap(&context.unwrap().new_stream().unwrap()).unwrap();
            let dropper = thread::spawn(move || {
                let (below, top) = (OwnContext::push(), OwnContext::push());
                queue.mark().unwrap().wait().unwrap();
                drop(queue);
                assert!(top.is_current());
                drop(top);
                assert!(below.is_current());
            });
            dropper.join().unwrap();
        }
    }

    fn dropping_the_last_handle_of_the_current_context_leaves_none_current(_: &Gpu) {
        let stream = CudaContext::new_non_primary(0, 0).unwrap().new_stream();
        let queue = Queue::wrap(&stream.unwrap()).unwrap();
        queue.mark().unwrap().wait().unwrap();
        drop(queue);
        assert!(current_context().is_null());
    }
}

#[cfg(feature = "cust")]
mod with_cust {
    use std::sync::Arc;

    use cust::stream::{Stream, StreamFlags};
    use timemark::{ErrorKind, Queue};
    use timemark_tests::cuda::{Gpu, OwnContext};

    use crate::conformance::{Machine, assert_passes_the_check};

    cases! {
        a_stream_is_timed_after_the_program_drops_it,
        a_stream_of_a_context_that_cannot_be_retained_is_refused,
    }

    fn a_stream_is_timed_after_the_program_drops_it(gpu: &Gpu) {
        let context = cust::quick_init().unwrap();
        let queues = [StreamFlags::DEFAULT, StreamFlags::NON_BLOCKING]
            .map(|flags| Queue::wrap(&Arc::new(Stream::new(flags, None).unwrap())).unwrap());
        drop(context);
        for queue in queues {
            gpu.assert_times_a_kernel(&queue);
            assert_passes_the_check(&queue);
        }
    }

    fn a_stream_of_a_context_that_cannot_be_retained_is_refused(_: &Gpu) {
        let _context = OwnContext::push();
        let stream = Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None).unwrap());
        let error = Queue::wrap(&stream).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains("primary context"));
    }
}

#[cfg(feature = "cudarc")]
mod hardware {
    use timemark::Queue;
    use timemark_tests::{Process, cuda::current_context, is_child};

    use crate::conformance::alone;

    /// In a process of its own, where nothing else holds the primary context.
    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn dropping_the_last_handle_of_a_primary_context_leaves_none_current() {
        if !is_child() {
            let _alone = alone();
            Process::this_test().run().assert_success();
            return;
        }
        let stream = cudarc::driver::CudaContext::new(0).unwrap().new_stream();
        let queue = Queue::wrap(&stream.unwrap()).unwrap();
        let dropper = std::thread::spawn(move || {
            queue.mark().unwrap().wait().unwrap();
            drop(queue);
            assert!(current_context().is_null());
        });
        dropper.join().unwrap();
    }
}
