//! Several threads on one track of a per-thread stream, as in a server.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use timemark::backend::{HostClock, QueueBackend};
use timemark::mock::{Mock, MockMark, MockQueue};
use timemark::{Profile, Profiler, Queue, QueueInfo, Result, Track};

use crate::{ms, row, us};

/// A mock's queue for each thread, with a hook before each reading, and one before each mark.
#[derive(Clone)]
struct PerThread {
    mock: Mock,
    /// The anchors' queue is an ordinary one.
    fixed: Option<MockQueue>,
    before_reading: Arc<dyn Fn() + Send + Sync>,
    before_marking: Arc<dyn Fn() + Send + Sync>,
}

impl PerThread {
    fn new(before_reading: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            mock: Mock::new(),
            fixed: None,
            before_reading: Arc::new(before_reading),
            before_marking: Arc::new(|| {}),
        }
    }

    fn stream(&self) -> MockQueue {
        thread_local!(static OWN: OnceCell<MockQueue> = const { OnceCell::new() });
        let own = || OWN.with(|own| own.get_or_init(|| self.mock.new_queue()).clone());
        self.fixed.clone().unwrap_or_else(own)
    }

    fn track(&self, profiler: &Profiler) -> Track {
        profiler.track("compute", &Queue::from_backend(self.clone()))
    }
}

impl QueueBackend for PerThread {
    type Mark = MockMark;

    fn info(&self) -> QueueInfo {
        self.stream().info().with_per_thread(self.fixed.is_none())
    }

    fn place(&self, slot: &mut Option<MockMark>) -> Result<()> {
        if self.fixed.is_none() {
            (self.before_marking)();
        }
        self.stream().place(slot)
    }

    fn elapsed(&self, start: &MockMark, end: &MockMark) -> Result<Option<Duration>> {
        (self.before_reading)();
        self.stream().elapsed(start, end)
    }

    fn wait(&self, mark: &MockMark) -> Result<()> {
        self.stream().wait(mark)
    }

    fn sibling(&self) -> Result<Option<Self>> {
        let fixed = Some(self.mock.new_queue());
        Ok(Some(Self {
            fixed,
            ..self.clone()
        }))
    }

    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        self.stream().host_clock()
    }
}

/// Four threads serve 400 requests each, side by side. Each ends a step while the rest are busy.
fn serve(profiler: &Profiler) -> Profile {
    let (gpu, together) = (PerThread::new(|| {}), Barrier::new(4));
    let track = gpu.track(profiler);
    let serve = |worker: u64| {
        for round in 0..400 {
            let mut request = track.region("request");
            request.tag(4 * round + worker);
            for _ in 0..2 {
                track.time("layer", || gpu.stream().launch(us(100)));
                together.wait();
            }
            drop(request);
            profiler.step();
            if together.wait().is_leader() {
                gpu.mock.advance(us(200));
            }
            together.wait();
        }
    };
    thread::scope(|scope| (0..4).for_each(|worker| _ = scope.spawn(move || serve(worker))));
    profiler.finish()
}

#[test]
fn each_thread_is_a_lane_and_each_call_is_under_its_own_parent() {
    let profiler = Profiler::new();
    profiler.keep_timeline(10_000);
    let saved = serve(&profiler).to_bytes();
    let profile = Profile::from_bytes(&saved).unwrap();
    assert_eq!(row(&profile, "request").total(), Some(ms(320)));
    assert_eq!(row(&profile, "request").overlapped(), Some(1.0));
    assert_eq!(profile.devices()[0].covered(), Some(ms(80)));

    let spans = profile.timeline().unwrap();
    let by_id = BTreeMap::from_iter(spans.iter().map(|span| (span.id().unwrap(), span)));
    assert_eq!(by_id.len(), 4 * 400 * 3);
    for layer in spans.iter().filter(|span| span.path() == "request/layer") {
        let request = by_id[&layer.parent().unwrap()];
        assert_eq!(
            (request.path(), request.thread(), request.tag()),
            ("request", layer.thread(), layer.tag())
        );
    }
    let threads = BTreeSet::from_iter(spans.iter().map(|span| span.thread()));
    assert_eq!(threads.len(), 4);
}

#[test]
fn a_request_is_sampled_whole_while_other_threads_end_steps() {
    let (profiler, calls) = (Profiler::new(), Arc::new(Mutex::new(BTreeMap::new())));
    profiler.sample_every(10);
    let seen = calls.clone();
    profiler.on_span(move |span| *seen.lock().unwrap().entry(span.tag()).or_insert(0) += 1);
    let profile = serve(&profiler);
    let mut calls = calls.lock().unwrap().clone();
    // A row's first call is timed whichever request it is in.
    calls.retain(|tag, _| *tag >= Some(4));
    assert!(calls.len() > 20 && calls.values().all(|&calls| calls == 3));
    let totals = ["request", "request/layer"].map(|path| row(&profile, path).total());
    assert_eq!(totals, [Some(ms(320)); 2]);
}

#[test]
fn a_step_does_not_wait_for_another_threads_snapshot() {
    let ((inside, entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    let gpu = PerThread::new(move || {
        if thread::current().name() == Some("reader") && inside.send(()).is_ok() {
            let outcome = released.lock().unwrap().recv_timeout(ms(60_000));
            assert_ne!(outcome, Err::<(), _>(mpsc::RecvTimeoutError::Timeout));
        }
    });
    let profiler = Profiler::new();
    profiler.keep_timeline(10);
    profiler.time_graphs(true);
    gpu.track(&profiler).time("work", || {});
    thread::scope(|scope| {
        let reader = thread::Builder::new().name("reader".into());
        reader.spawn_scoped(scope, || profiler.snapshot()).unwrap();
        entered.recv().unwrap();
        profiler.step();
        drop(release);
    });
    assert_eq!(profiler.finish().steps(), 1);
}

#[test]
fn a_full_queue_does_not_hold_up_those_who_use_a_region_around_it() {
    let outer = Arc::new(Mutex::new(None::<timemark::Region>));
    let (mut gpu, shared) = (PerThread::new(|| {}), outer.clone());
    gpu.before_marking = Arc::new(move || {
        let (shared, (done, is_done)) = (shared.clone(), mpsc::channel());
        thread::spawn(move || {
            for outer in shared.lock().unwrap().iter_mut() {
                outer.add_items(outer.as_parent().is_some().into());
            }
            done.send(()).unwrap();
        });
        is_done.recv_timeout(ms(20_000)).unwrap();
    });
    let profiler = Profiler::new();
    let track = gpu.track(&profiler);
    let region = track.region("outer");
    *outer.lock().unwrap() = Some(region);
    track.region("guarded").next("next");
    track.begin(None, "begun");
    track.end();
    let region = outer.lock().unwrap().take();
    drop(region);
    assert_eq!(row(&profiler.finish(), "outer").items(), Some(5));
}

#[test]
fn a_region_may_open_while_its_thread_ends() {
    struct Farewell(Track);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.time("work", || {});
        }
    }
    thread_local!(static LAST: RefCell<Option<Farewell>> = const { RefCell::new(None) });
    let profiler = Profiler::new();
    let track = profiler.track("cpu", &Queue::host());
    let worker = thread::spawn(move || {
        LAST.set(Some(Farewell(track.clone())));
        track.time("work", || {});
    });
    worker.join().unwrap();
    assert_eq!(row(&profiler.finish(), "work").timed(), 2);
}
