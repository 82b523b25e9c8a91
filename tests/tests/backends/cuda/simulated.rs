//! What takes a second device, another driver, or a clock that can be set.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use timemark::backend::{HostClock, QueueBackend};
use timemark::cuda::{CudaMark, CudaQueue};
use timemark::{Bench, BenchMethod, Device, ErrorKind, Profiler, Queue, QueueInfo, Result};
use timemark_tests::cuda::{Gpu, stand_in};
use timemark_tests::{Process, Sim, is_child};

use super::in_child;
use crate::conformance::{MS, Machine, US, assert_no_errors, unstalled};

const NEW: &[&str] = &["recent"];

#[track_caller]
fn assert_refused(name: &str, kind: ErrorKind, words: &[&str]) {
    let opened = Device::open(name).and_then(|device| device.new_queue());
    let error = opened.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{error}");
    }
}

#[test]
fn listing_devices_opens_none() {
    let outcome = in_child(NEW, &[], || {
        let devices = timemark::cuda::devices().unwrap();
        let names: Vec<_> = devices.iter().map(ToString::to_string).collect();
        assert_eq!(names, ["cuda:0 Stand-in GPU 0", "cuda:1 Stand-in GPU 1"]);
        let uuid = "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1";
        assert_eq!(devices[1].stable_id(), Some(uuid));
        assert_eq!(devices[1].driver(), Some("CUDA 13.0"));
    });
    assert!(outcome.is_none_or(|ran| ran.count("opened.0") + ran.count("opened.1") == 0));
}

#[test]
fn marks_of_two_devices_are_refused_by_name() {
    in_child(NEW, &[], || {
        let mark = |name| Device::open(name)?.new_queue()?.mark();
        let (start, end) = (mark("cuda:0").unwrap(), mark("cuda:1").unwrap());
        let error = end.since(&start).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        let message = error.to_string();
        assert!(message.contains("cuda:0") && message.contains("cuda:1"));
    });
}

#[test]
fn timing_the_second_device_from_a_new_thread_never_opens_the_first() {
    let outcome = in_child(NEW, &[], || {
        let gpu = Gpu::open(1);
        let queue = Device::open("cuda:1").unwrap().new_queue().unwrap();
        let timer = thread::spawn(move || {
            gpu.assert_times_a_kernel(&queue);
            let profiler = Profiler::new();
            let track = profiler.track("compute", &queue);
            track.time("spin", || gpu.spin(&queue, MS)).unwrap();
            assert_eq!(profiler.finish().region("spin").unwrap().timed(), 1);
        });
        timer.join().unwrap();
    });
    assert!(outcome.is_none_or(|ran| [ran.count("opened.0"), ran.count("opened.1")] == [0, 1]));
}

#[test]
fn an_index_past_the_last_device_names_the_last() {
    in_child(NEW, &[], || {
        assert_refused("cuda:2", ErrorKind::NoDevice, &["cuda:0", "cuda:1"]);
        let error = CudaQueue::open(usize::MAX).unwrap_err();
        assert!(error.to_string().contains("the last is cuda:1"));
        assert_eq!(error.kind(), ErrorKind::NoDevice);
    });
}

#[test]
fn a_driver_with_no_device_says_where_to_look() {
    in_child(NEW, &[("DEVICES", 0.0)], || {
        assert_refused("cuda", ErrorKind::NoDevice, &["CUDA_VISIBLE_DEVICES"]);
    });
}

#[test]
fn each_reason_for_a_driver_not_to_start_has_its_own_cure() {
    in_child(NEW, &[("FAIL_cuInit", 0.0)], || {
        for (code, kind, cure) in [
            (46, ErrorKind::Driver, "exclusive mode"),
            (802, ErrorKind::Driver, "fabricmanager"),
            (803, ErrorKind::DriverMissing, "reboot"),
            (804, ErrorKind::DriverMissing, "compat folder"),
            (805, ErrorKind::Driver, "MPS"),
            (809, ErrorKind::Driver, "MPS"),
        ] {
            Sim::attach().set("FAIL_CODE", code.into());
            assert_refused("cuda", kind, &[cure]);
        }
    });
}

#[test]
fn a_part_of_a_gpu_has_the_id_that_nvidia_smi_lists() {
    in_child(NEW, &[("MIG", 1.0)], || {
        let uuid = "MIG-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0";
        assert_eq!(
            timemark::cuda::devices().unwrap()[0].stable_id(),
            Some(uuid)
        );
    });
}

#[test]
fn a_stream_of_a_green_context_is_timed() {
    in_child(NEW, &[("GREEN", 1.0)], || {
        let gpu = Gpu::open(0);
        let queue = gpu.queue();
        // SAFETY: `queue` outlives it.
        let green = unsafe { CudaQueue::from_raw(queue.as_raw().unwrap()) }.unwrap();
        gpu.assert_times_a_kernel(&Queue::from_backend(green));
    });
}

#[test]
fn a_device_that_cannot_wait_for_a_word_is_benchmarked_without_a_gate() {
    let settings = [("FAIL_cuStreamWaitValue32_v2", 0.0), ("FAIL_CODE", 801.0)];
    in_child(NEW, &settings, || {
        let gpu = Gpu::open(0);
        let queue = gpu.queue();
        let launch = || gpu.spin(&queue, MS).map_err(super::refused);
        let result = Bench::new(&queue).run("spin", launch).unwrap();
        assert_eq!(result.method(), BenchMethod::NoGate);
    });
}

#[test]
fn a_driver_that_is_too_old_names_both_versions() {
    in_child(&[], &[("VERSION", 11_040.0)], || {
        assert_refused("cuda", ErrorKind::DriverMissing, &["11.4", "11.8"]);
    });
}

#[test]
fn a_driver_that_lacks_a_call_names_it() {
    if is_child() {
        let words = ["has no cuEventRecord", "install"];
        return assert_refused("cuda", ErrorKind::DriverMissing, &words);
    }
    let child = Process::this_test().stand_in(&stand_in(&["incomplete"]));
    child.run().assert_success();
}

#[test]
fn each_driver_is_asked_for_times_by_the_call_that_it_has() {
    if is_child() {
        let gpu = Gpu::open(0);
        gpu.assert_times_a_kernel(&gpu.queue());
        let is_new = timemark::cuda::devices().unwrap()[0].driver() == Some("CUDA 13.0");
        let old_calls = Sim::attach().count("calls.cuEventElapsedTime");
        return assert_eq!(old_calls == 0, is_new);
    }
    let run = |features| Process::this_test().stand_in(&stand_in(features)).run();
    let (old, new) = (run(&[]), run(NEW));
    assert!(old.assert_success().count("calls.cuEventElapsedTime") > 0);
    assert!(new.assert_success().count("calls.cuEventElapsedTime_v2") > 0);
}

#[test]
fn the_command_exits_0_on_a_sound_clock_and_1_on_a_wrong_one() {
    let driver = stand_in(NEW);
    for (rate, code) in [(1.0, 0), (0.001, 1), (1000.0, 1)] {
        let command = Process::timemark(&["check", "cuda:1"]).stand_in(&driver);
        let outcome = command.setting("CLOCK_RATE", rate).run_until_it_can_tell();
        outcome.assert_code(code).assert_clean();
    }
}

#[test]
fn recording_makes_no_waiting_call_and_a_parent_grows_by_its_childrens_marks() {
    in_child(NEW, &[("EVENT_US", 1.0)], || {
        let (gpu, profiler) = (Gpu::open(0), Profiler::new());
        let queue = gpu.queue();
        let launch = || gpu.spin(&queue, 10 * US).unwrap();
        let hold = gpu.hold(&queue);
        let waits = Sim::attach().count("waits");
        let track = profiler.track("compute", &queue);
        track.time("plain", || (0..100).for_each(|_| launch()));
        track.time("split", || (0..100).for_each(|_| track.time("one", launch)));
        profiler.step();
        assert_eq!(profiler.snapshot().region("split").unwrap().pending(), 1);
        assert_eq!(Sim::attach().count("waits"), waits);
        hold.run();
        let profile = profiler.finish();
        let total = |path| profile.region(path).unwrap().total().unwrap();
        assert_eq!(total("split") - total("plain"), 200 * US);
    });
}

/// During a capture, another thread's wait for the context fails, and spoils the capture.
#[test]
fn a_benchmark_measures_its_floor_without_a_capture() {
    in_child(NEW, &[], || {
        let gpu = Gpu::open(0);
        let queue = gpu.queue();
        let bench = Bench::new(&queue).warm_up(MS).samples(5, 5);
        let result = unstalled(|| bench.run("spin", || gpu.spin(&queue, 10 * US)).unwrap());
        assert!(result.floor().is_some(), "{result}");
        assert_eq!(Sim::attach().count("calls.cuStreamBeginCapture_v2"), 0);
    });
}

/// The CUDA backend, with a host whose clock skips when the device's does.
struct Aging(CudaQueue);
struct SkippingClock;

static SKIPPED_S: AtomicU64 = AtomicU64::new(0);

impl HostClock for SkippingClock {
    fn now(&self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed() + Duration::from_secs(SKIPPED_S.load(SeqCst))
    }

    fn sleep(&self, duration: Duration) {
        thread::sleep(duration);
    }
}

impl QueueBackend for Aging {
    type Mark = CudaMark;

    fn info(&self) -> QueueInfo {
        self.0.info()
    }

    fn place(&self, slot: &mut Option<CudaMark>) -> Result<()> {
        self.0.place(slot)
    }

    fn elapsed(&self, start: &CudaMark, end: &CudaMark) -> Result<Option<Duration>> {
        self.0.elapsed(start, end)
    }

    fn wait(&self, mark: &CudaMark) -> Result<()> {
        self.0.wait(mark)
    }

    fn sibling(&self) -> Result<Option<Self>> {
        Ok(self.0.sibling()?.map(Self))
    }

    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        Some(Arc::new(SkippingClock))
    }
}

#[test]
fn short_regions_keep_their_time_and_their_gap_after_a_day_of_f32_milliseconds() {
    in_child(NEW, &[], || {
        let gpu = Gpu::open(0);
        let queue = gpu.queue();
        // SAFETY: `queue` outlives it.
        let aging = Aging(unsafe { CudaQueue::from_raw(queue.as_raw().unwrap()) }.unwrap());
        let profiler = Profiler::new();
        profiler.keep_timeline(16);
        let track = profiler.track("compute", &Queue::from_backend(aging));
        let launch = |us| gpu.spin(&queue, us * US).unwrap();
        track.time("early", || launch(10));
        assert_no_errors(&profiler.finish());

        SKIPPED_S.store(86_400, SeqCst);
        Sim::attach().set("CLOCK_SKIP_S", 86_400.0);
        let hold = gpu.hold(&queue);
        track.time("first", || launch(10));
        launch(20);
        track.time("second", || launch(10));
        hold.run();

        let profile = profiler.finish();
        assert_no_errors(&profile);
        let [_, first, second] = &profile.timeline().unwrap()[..] else {
            panic!("{profile}");
        };
        assert_eq!([first.path(), second.path()], ["first", "second"]);
        assert_eq!([first.time(), second.time()], [10 * US; 2]);
        assert!(first.start_ns() > 86_400_000_000_000);
        let apart_ns = second.start_ns() - first.start_ns();
        assert!(apart_ns.abs_diff(30_000) < 500, "{apart_ns}");
    });
}
