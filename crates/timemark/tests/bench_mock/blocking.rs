//! The gate opens whatever the work does. The watchdog alone runs on the real clock, and acts
//! only once the work has asked for something behind the gate.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};

use timemark::mock::MockQueue;
use timemark::{Bench, BenchError, BenchMethod, ErrorKind};

use crate::{machine, us};

/// Hangs if the gate was left closed.
fn assert_usable(stream: &MockQueue, bench: &Bench) {
    stream.synchronize();
    let next = bench.run("next", || stream.launch(us(7)));
    assert_eq!(
        next.map(|next| (next.time(), next.gated())),
        Ok((us(7), true))
    );
}

#[test]
fn work_that_synchronizes_is_measured_ungated_and_says_so() {
    let (mock, stream, bench) = machine();
    let mut calls = 0;
    let result = bench.run("waits", || {
        calls += 1;
        mock.advance(us(50));
        stream.launch(us(10));
        // It starts to wait late, so that there are gated samples to leave out.
        if calls > 100 {
            stream.synchronize();
        }
    });
    let result = result.unwrap();
    assert_eq!(result.method(), BenchMethod::GateBlocked);
    // The delay and the work, less the 2 us for which the last mark held up the first.
    assert_eq!(
        (result.quantile(0.0), result.quantile(1.0)),
        (us(58), us(58))
    );
    assert_usable(&stream, &bench);
}

#[test]
fn a_stall_of_the_real_host_does_not_open_a_simulated_gate() {
    let (_, stream, bench) = machine();
    let mut calls = 0;
    let stalls = || {
        calls += 1;
        if calls > 3 {
            std::thread::sleep(us(200_000));
        }
        stream.launch(us(10));
    };
    let result = bench.warm_up(us(0)).samples(5, 5).run("stalls", stalls);
    assert_eq!(result.unwrap().method(), BenchMethod::Gated);
}

#[test]
fn a_late_load_is_in_no_sample_and_keeps_the_gate() {
    let (mock, stream, bench) = machine();
    let mut calls = 0;
    let result = bench.run("switches", || {
        calls += 1;
        if calls == 1 || calls == 20 {
            stream.synchronize();
            mock.advance(us(30_000));
        }
        stream.launch(us(if calls < 20 { 5 } else { 10 }));
    });
    let result = result.unwrap();
    assert!(result.gated());
    assert_eq!(
        (result.quantile(0.0), result.quantile(1.0)),
        (us(12), us(12))
    );
}

#[test]
fn the_works_error_comes_back_typed() {
    #[derive(Debug, PartialEq)]
    struct OutOfMemory(u32);

    let (_, stream, bench) = machine();
    let mut calls = 0;
    let result = bench.run("fails", || {
        calls += 1;
        stream.launch(us(10));
        if calls == 9 {
            Err(OutOfMemory(calls))
        } else {
            Ok(())
        }
    });
    assert_eq!(result.unwrap_err(), BenchError::Work(OutOfMemory(9)));
    assert_usable(&stream, &bench);
}

#[test]
fn a_panic_leaves_the_queue_and_the_bench_usable() {
    let (_, stream, bench) = machine();
    let mut calls = 0;
    let work = || {
        calls += 1;
        assert!(calls < 9, "the work panics behind the gate");
    };
    catch_unwind(AssertUnwindSafe(|| bench.run("panics", work))).unwrap_err();
    assert_usable(&stream, &bench);
}

#[test]
fn a_driver_failure_behind_the_gate_is_returned() {
    let (mock, stream, bench) = machine();
    let mut calls = 0;
    let result = bench.run("lost", || {
        calls += 1;
        mock.set_failure((calls == 9).then_some(ErrorKind::Driver));
    });
    assert!(matches!(result, Err(BenchError::Timing(e)) if e.kind() == ErrorKind::Driver));
    mock.set_failure(None);
    assert_usable(&stream, &bench);
}

#[test]
fn the_works_value_is_dropped_after_the_gate_opens() {
    /// Freeing device memory waits for the device.
    struct Buffer<'a>(&'a MockQueue);
    impl Drop for Buffer<'_> {
        fn drop(&mut self) {
            self.0.synchronize();
        }
    }

    let (_, stream, bench) = machine();
    let result = bench.run("allocates", || {
        stream.launch(us(10));
        Ok::<_, Infallible>(Buffer(&stream))
    });
    assert!(result.unwrap().gated());
}

#[test]
fn a_total_refuses_work_that_blocks_unless_it_is_ungated() {
    let (_, stream, bench) = machine();
    let waits = || {
        stream.launch(us(10));
        stream.synchronize();
    };
    let refusal = bench.total(3, waits).unwrap_err();
    assert!(refusal.to_string().contains("ungated"), "{refusal}");
    assert_eq!(bench.ungated().total(3, waits), Ok(us(36)));
}
