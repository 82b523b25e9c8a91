//! A driver that fails.

use timemark::{Bench, Device, ErrorKind, RegionTimer};
use timemark_tests::{Process, Sim, is_child};

use super::{EVERY, MS, V6, launch, on, with};

#[test]
fn a_notifier_that_cannot_be_created_is_an_error_and_is_never_used() {
    on(EVERY, |sim| {
        let creating = ["cnrtCreateNotifier", "cnrtNotifierCreate"];
        let fail_from = |n| creating.map(|call| sim.set(&format!("FAIL_{call}"), n));
        let queue = Device::open("mlu").unwrap().new_queue().unwrap();
        fail_from(0.0);
        let error = queue.mark().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Driver);
        assert!(creating.contains(&error.call().unwrap()), "{error}");
        assert_eq!(RegionTimer::new(&queue).open(), Err(error));
        assert_eq!(sim.count("calls.cnrtPlaceNotifier"), 0);

        fail_from(f64::INFINITY);
        queue.mark().unwrap().wait().unwrap();
    });
}

#[test]
fn the_stand_in_counts_a_null_handle_even_in_a_call_that_fails() {
    if !is_child() {
        let child = with(V6, Process::this_test()).run();
        return assert_eq!(child.assert_success().count("violations"), 2);
    }
    let sim = Sim::attach();
    // SAFETY: this is its type, and the stand-in follows no handle.
    let wait = unsafe { sim.symbol::<extern "C" fn(usize) -> i32>("cnrtWaitNotifier") };
    assert_ne!(wait(0), 0);
    sim.fail_from_now();
    assert_ne!(wait(0), 0);
}

#[test]
fn each_status_has_its_kind_and_its_cure() {
    on(&[V6], |sim| {
        let queue = Device::open("mlu").unwrap().new_queue().unwrap();
        sim.set("FAIL_cnrtPlaceNotifier", 0.0);
        for (codes, kind, cure) in [
            (vec![632_020], ErrorKind::DriverMissing, "driver as new as"),
            (
                vec![100_128, 100_132, 100_133],
                ErrorKind::DeviceLost,
                "a kernel trapped",
            ),
            (
                Vec::from_iter(100_360..=100_366),
                ErrorKind::Capturing,
                "capture",
            ),
        ] {
            for code in codes {
                sim.set("FAIL_CODE", code.into());
                let error = queue.mark().unwrap_err();
                assert_eq!((error.kind(), error.code()), (kind, Some(code.into())));
                assert!(error.to_string().contains(cure), "{error}");
            }
        }
    });
}

#[test]
fn a_driver_that_is_older_than_its_runtime_benchmarks_without_a_gate() {
    on(&[V6], |sim| {
        sim.set("FAIL_CODE", 632_020.0);
        sim.set("FAIL_cnrtInvokeHostFunc", 0.0);
        sim.set("FAIL_cnrtThreadExchangeQueueCaptureMode", 0.0);
        let queue = Device::open("mlu").unwrap().new_queue().unwrap();
        let bench = Bench::new(&queue).warm_up(MS).samples(3, 3);
        assert!(!bench.run("kernel", || launch(&queue, MS)).unwrap().gated());
    });
}
