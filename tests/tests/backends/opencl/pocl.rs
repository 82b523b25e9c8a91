//! The OpenCL backend on PoCL, and with no driver at all.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_PARTITION_EQUALLY, Device as ClDevice};
use timemark::{Device, DeviceInfo, DeviceKind, ErrorKind, Queue};
use timemark_tests::opencl::{POCL, Rig};
use timemark_tests::{Process, is_child};

/// Runs the calling test again where the loader sees PoCL alone, with two devices.
fn with_two_devices(process: Process) -> Process {
    process
        .env("OCL_ICD_VENDORS", "pocl.icd")
        .env("POCL_DEVICES", "pthread pthread")
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_driver_the_error_says_what_to_install() {
    if !is_child() {
        let empty = env!("CARGO_MANIFEST_DIR");
        Process::this_test()
            .env("OCL_ICD_VENDORS", empty)
            .run()
            .assert_success();
        return;
    }
    let error = Device::open("opencl").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DriverMissing);
    assert!(error.to_string().contains("install"), "{error}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_library_that_lacks_a_call_is_an_error_that_names_it() {
    if !is_child() {
        Process::this_test()
            .env("OPENCL_DYLIB_PATH", "libm.so.6")
            .run()
            .assert_success();
        return;
    }
    let error = Device::open("opencl").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DriverMissing);
    assert!(
        error.to_string().contains("lacks clGetPlatformIDs"),
        "{error}"
    );
}

#[test]
#[ignore = "needs PoCL"]
fn two_devices_of_one_name_are_told_apart() {
    if !is_child() {
        with_two_devices(Process::this_test())
            .run()
            .assert_success();
        return;
    }
    let devices = timemark::opencl::devices().unwrap();
    let ids: Vec<_> = devices.iter().map(DeviceInfo::id).collect();
    assert_eq!(ids, ["opencl:0", "opencl:1"]);
    assert_eq!(devices[1].kind(), DeviceKind::Cpu);
    assert!(devices[1].driver().unwrap().starts_with(POCL));
    assert!(devices[1].memory_bytes().unwrap() > 0);

    let mark = |id| {
        Device::open(id)
            .unwrap()
            .new_queue()
            .unwrap()
            .mark()
            .unwrap()
    };
    let start = mark("opencl:0");
    start.wait().unwrap();
    let error = mark(" OpenCL:1 ").since(&start).unwrap_err().to_string();
    assert!(
        error.contains("opencl:0") && error.contains("opencl:1"),
        "{error}"
    );
    // Two queues of ours on one device share a context.
    assert!(mark("opencl:0").since(&start).unwrap() > Duration::ZERO);

    let error = timemark::opencl::OpenClQueue::open(2).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoDevice);
}

#[test]
#[ignore = "needs PoCL"]
fn threads_that_start_opencl_together_all_get_a_queue() {
    if !is_child() {
        with_two_devices(Process::this_test())
            .run()
            .assert_success();
        return;
    }
    thread::scope(|scope| {
        for index in [0, 1, 0, 1, 0, 1] {
            scope.spawn(move || timemark::opencl::OpenClQueue::open(index).unwrap());
        }
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_queue_on_a_sub_device_bears_the_name_of_its_root() {
    let rig = Rig::new(POCL);
    let root = ClDevice::new(rig.context.default_device());
    let parts = root
        .create_sub_devices(&[CL_DEVICE_PARTITION_EQUALLY, 1, 0])
        .unwrap();
    let context = Context::from_device(&ClDevice::new(parts[0].id())).unwrap();
    let part = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE).unwrap();
    let [part, whole] = [&part, &rig.queue].map(|queue| Queue::wrap(queue).unwrap());
    assert_eq!(part.info().device(), whole.info().device());
}

#[test]
#[ignore = "needs PoCL"]
fn a_loaded_machine_does_not_make_a_sound_driver_fail_its_trial() {
    const TRIALS: usize = 12;
    if !is_child() {
        with_two_devices(Process::this_test())
            .env("POCL_DEVICES", ["pthread"; TRIALS].join(" "))
            .run()
            .assert_success();
        return;
    }
    timemark::opencl::devices().unwrap();
    let done = AtomicBool::new(false);
    let opened: Vec<_> = thread::scope(|scope| {
        for _ in 0..4 * thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        let opened = (0..TRIALS)
            .map(timemark::opencl::OpenClQueue::open)
            .collect();
        done.store(true, Relaxed);
        opened
    });
    for queue in opened {
        queue.unwrap();
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs PoCL"]
fn many_regions_with_attached_commands_keep_flat_memory() {
    if !is_child() {
        Process::this_test().run().assert_success();
        return;
    }
    let mut resident_kib = Vec::new();
    super::long_run::record(400_000, |done| {
        if done % 100_000 == 0 {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let mut words = status.split_once("VmRSS:").unwrap().1.split_whitespace();
            resident_kib.push(words.next().unwrap().parse::<u64>().unwrap());
        }
    });
    // Eight bytes a region would pass the bound.
    assert!(resident_kib[3] < resident_kib[0] + 2048, "{resident_kib:?}");
}

#[test]
#[ignore = "needs PoCL"]
fn the_check_finds_both_devices_sound() {
    let outcome = with_two_devices(Process::timemark(&["check"])).run_until_it_can_tell();
    outcome.assert_success();
    for verdict in ["opencl:0: sound", "opencl:1: sound"] {
        assert!(outcome.stdout.contains(verdict), "{}", outcome.stdout);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn the_demo_ends_with_the_hosts_waves_on_the_device_that_it_was_given() {
    // Smaller than the grid of the demo's own check, and larger.
    for size in ["16", "131"] {
        let [host, opencl] = ["host", "opencl:1"].map(|device| {
            let arguments = ["demo", "--steps", "45", "--size", size, "--device", device];
            let outcome = with_two_devices(Process::timemark(&arguments)).run();
            assert!(outcome.assert_success().stdout.starts_with(device));
            let (_, energy) = outcome.stderr.split_once("the waves hold ").unwrap();
            energy.split(' ').next().unwrap().parse::<f64>().unwrap()
        });
        assert!((opencl / host - 1.0).abs() < 1e-3, "{opencl} and {host}");
    }
}
