//! A driver that refuses a context after its last release, though its queues still work.

use timemark::backend::QueueBackend;
use timemark::opencl::OpenClQueue;
use timemark::{Bench, ErrorKind, Queue};
use timemark_tests::opencl::{POCL, Rig};

use super::on_each;
use crate::conformance::MS;

const STRICT: (&str, f64) = ("STRICT_CONTEXTS", 1.0);

#[test]
#[ignore = "needs PoCL"]
fn its_queue_is_timed_and_what_takes_a_context_says_to_keep_it() {
    on_each(&[&[STRICT]], |_| {
        let rig = Rig::new(POCL);
        let spinner = rig.spinner();
        drop(rig.context);
        let queue = Queue::wrap(&rig.queue).unwrap();
        let bench = Bench::new(&queue).warm_up(MS).samples(3, 3);
        let result = bench.run("spin", || drop(spinner.spin(&rig.queue, MS)));
        assert!(result.is_ok_and(|result| !result.gated() && result.raw() > MS / 10));

        let error = queue
            .backend::<OpenClQueue>()
            .unwrap()
            .gate()
            .err()
            .unwrap();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains("keep the context"), "{error}");
    });
}

#[test]
#[ignore = "needs PoCL"]
fn where_marks_are_fills_its_queue_is_refused_with_the_cure() {
    on_each(&[&[STRICT, ("ZERO_MARKERS", 1.0)]], |_| {
        let queue = Rig::new(POCL).queue;
        let error = Queue::wrap(&queue).unwrap_err();
        assert!(error.to_string().contains("keep the context"), "{error}");
    });
}
