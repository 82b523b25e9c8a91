//! A backend that stamps passes, written as one outside timemark would be.

#![expect(clippy::unwrap_used, reason = "a test fails by a panic")]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark::backend::{HostClock, PassStamps, QueueBackend, Stamped, Unstamped};
use timemark::{
    DeviceInfo, DeviceKind, Error, ErrorKind, Loss, Profiler, Queue, QueueInfo, Result, Track,
};

use crate::{ms, row, us};

#[derive(Default)]
struct Stamps {
    now_ns: AtomicU64,
    begun: Mutex<Vec<u64>>,
    settled: Mutex<Vec<(u64, Result<Stamped, Unstamped>)>>,
}

struct Backend(Arc<Stamps>);

impl QueueBackend for Backend {
    type Mark = ();

    fn info(&self) -> QueueInfo {
        QueueInfo::new(DeviceInfo::new("p:0", "Passes", DeviceKind::Accelerator))
    }
    fn place(&self, _: &mut Option<()>) -> Result<()> {
        panic!("the profiler placed a mark");
    }
    fn elapsed(&self, (): &(), (): &()) -> Result<Option<Duration>> {
        panic!("the profiler read a mark");
    }
    fn wait(&self, (): &()) -> Result<()> {
        panic!("the profiler waited for a mark");
    }
    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        Some(self.0.clone())
    }
    fn pass_stamps(&self) -> Option<Arc<dyn PassStamps>> {
        Some(self.0.clone())
    }
}

impl HostClock for Stamps {
    fn now(&self) -> Duration {
        Duration::from_nanos(self.now_ns.load(Relaxed))
    }
    fn sleep(&self, time: Duration) {
        self.now_ns.fetch_add(time.as_nanos() as u64, Relaxed);
    }
}

impl PassStamps for Stamps {
    fn read(&self, settled: &mut Vec<(u64, Result<Stamped, Unstamped>)>) {
        settled.append(&mut self.settled.lock().unwrap());
    }
    fn flush(&self) {
        let begun = self.begun.lock().unwrap().clone();
        for key in begun {
            let error = Error::new(ErrorKind::Misuse, "submit it");
            self.settle(key, Err(Unstamped::NotRun(error)));
        }
    }
}

impl Stamps {
    fn pass(&self, track: &Track, name: &str) -> Option<u64> {
        let key = track.region(name).as_pass(self, Ok);
        self.begun.lock().unwrap().extend(key);
        key
    }

    fn settle(&self, key: u64, stamped: Result<Stamped, Unstamped>) {
        self.begun.lock().unwrap().retain(|&begun| begun != key);
        self.settled.lock().unwrap().push((key, stamped));
    }

    /// The device's clock is an hour ahead.
    fn ran(&self, key: Option<u64>, start_us: u64, end_us: u64) {
        let stamp = |micros| 3_600_000_000_000 + micros * 1000;
        let stamped = Stamped::new(stamp(start_us), stamp(end_us));
        self.settle(key.unwrap(), Ok(stamped));
    }
}

fn start() -> (Arc<Stamps>, Profiler, Track) {
    let (stamps, profiler) = (Arc::<Stamps>::default(), Profiler::new());
    let track = profiler.track("gpu", &Queue::from_backend(Backend(stamps.clone())));
    (stamps, profiler, track)
}

#[test]
fn a_region_lasts_from_its_first_pass_to_its_last_in_whatever_order_they_come() {
    let (stamps, profiler, track) = start();
    profiler.keep_timeline(10);
    let (frame, shadows) = (track.region("frame"), track.region("shadows"));
    let (a, b) = (stamps.pass(&track, "a"), stamps.pass(&track, "b"));
    drop(shadows);
    let c = stamps.pass(&track, "c");
    drop(frame);
    stamps.sleep(ms(1));
    stamps.ran(b, 10, 30);
    stamps.ran(c, 100, 170);
    let early = profiler.snapshot();
    assert_eq!(row(&early, "frame").pending(), 1);
    assert_eq!(row(&early, "frame/c").total(), Some(us(70)));

    stamps.ran(a, 50, 55);
    let profile = profiler.finish();
    let totals = [
        "frame",
        "frame/shadows",
        "frame/shadows/a",
        "frame/shadows/b",
    ];
    assert_eq!(
        totals.map(|path| row(&profile, path).total()),
        [160, 45, 5, 20].map(|micros| Some(us(micros)))
    );
    assert_eq!(profile.devices()[0].covered(), Some(us(160)));
    assert_eq!(profile.errors().count(), 0);
}

#[test]
fn a_pass_that_is_too_deep_still_times_its_parent() {
    let (stamps, profiler, track) = start();
    profiler.time_to_depth(1);
    let key = track.time("frame", || track.time("part", || stamps.pass(&track, "a")));
    stamps.sleep(ms(1));
    stamps.ran(key, 10, 30);
    let profile = profiler.finish();
    assert_eq!(row(&profile, "frame").total(), Some(us(20)));
    let pass = row(&profile, "frame/part/a");
    assert_eq!((pass.calls(), pass.timed(), pass.lost()), (1, 0, 0));
}

#[test]
fn a_step_that_sampling_skips_takes_no_stamps() {
    let (stamps, profiler, track) = start();
    profiler.sample_every(10);
    let mut stamped = 0;
    for step in 0..100 {
        let key = track.time("frame", || stamps.pass(&track, "a"));
        stamps.sleep(ms(1));
        if key.is_some() {
            stamps.ran(key, 1000 * step, 1000 * step + 7);
            stamped += 1;
        }
        profiler.step();
    }
    let profile = profiler.finish();
    let frame = row(&profile, "frame");
    assert_eq!((stamped, frame.timed(), frame.calls()), (11, 11, 100));
    assert_eq!(frame.total(), Some(us(700)));
}

#[test]
fn a_pass_without_a_true_time_is_lost_with_its_cause_and_so_is_its_parent() {
    let (stamps, profiler, track) = start();
    let inside = |name| track.time(name, || stamps.pass(&track, "pass"));
    let [reversed, long, _dropped] = ["reversed", "long", "dropped"].map(inside);
    let full = |_| Err::<(), _>(Unstamped::NoRoom(Error::new(ErrorKind::Misuse, "resolve")));
    assert_eq!(
        track.time("full", || track.region("pass").as_pass(&*stamps, full)),
        None
    );
    assert_eq!(track.region("empty").as_pass(&Stamps::default(), Ok), None);
    track.region("cancelled").cancel();
    stamps.sleep(ms(1));
    stamps.ran(reversed, 30, 10);
    stamps.ran(long, 10, 5000);

    let profile = profiler.finish();
    for (name, loss) in [
        ("reversed", Loss::Invalid),
        ("long", Loss::Invalid),
        ("dropped", Loss::NotRun),
        ("full", Loss::Backlog),
    ] {
        for path in [name, &format!("{name}/pass")] {
            let region = row(&profile, path);
            assert_eq!((region.lost_to(loss), region.total()), (1, None), "{path}");
        }
    }
    assert_eq!(row(&profile, "empty").lost_to(Loss::NotRun), 1);
    assert_eq!(profile.errors().count(), 5);
}

#[test]
fn a_lost_device_loses_all_that_is_pending_and_all_that_follows() {
    let (stamps, profiler, track) = start();
    let [first, _] = [(); 2].map(|()| stamps.pass(&track, "a"));
    let lost = Error::new(ErrorKind::DeviceLost, "it is gone");
    stamps.settle(first.unwrap(), Err(lost.into()));
    profiler.collect();
    assert_eq!(stamps.pass(&track, "a"), None);
    assert_eq!(row(&profiler.snapshot(), "a").lost_to(Loss::DeviceLost), 3);
}

#[test]
fn recording_counts_finished_passes_by_itself_after_many_or_after_a_while() {
    let (stamps, profiler, track) = start();
    let seen = Arc::new(AtomicU64::new(0));
    let counter = seen.clone();
    profiler.on_span(move |_| _ = counter.fetch_add(1, Relaxed));
    let run = || stamps.ran(stamps.pass(&track, "a"), 0, 0);
    (0..2048).for_each(|_| run());
    assert_eq!(seen.load(Relaxed), 2047);
    stamps.sleep(ms(100));
    run();
    assert_eq!(seen.load(Relaxed), 2048);
}

#[test]
fn a_pass_from_before_a_reset_does_not_count_after_it() {
    let (stamps, profiler, track) = start();
    let old = stamps.pass(&track, "a");
    profiler.reset();
    let new = stamps.pass(&track, "a");
    stamps.sleep(ms(1));
    stamps.ran(old, 0, 100);
    stamps.ran(new, 100, 103);
    let profile = profiler.finish();
    let pass = row(&profile, "a");
    assert_eq!((pass.calls(), pass.total()), (1, Some(us(3))));
}
