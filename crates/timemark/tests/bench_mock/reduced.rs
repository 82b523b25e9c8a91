//! Backends that lack a capability, or whose gate blocks as it closes.

use std::sync::Arc;
use std::time::Duration;

use timemark::backend::{Gate, HostClock, QueueBackend, Scratch};
use timemark::mock::{MockMark, MockQueue};
use timemark::{
    Bench, BenchMethod, BenchWarning, CacheMode, Conditions, DeviceInfo, DeviceKind, Error,
    ErrorKind, Queue, QueueInfo, Result,
};

use crate::{MARK_COST, machine, us};

#[derive(Clone, Copy)]
pub(crate) enum Gating {
    Absent,
    Sound,
    /// As under `CUDA_LAUNCH_BLOCKING=1`.
    BlocksInClose,
}

/// The mock with a busy clock, and with no scratch and no empty kernel.
pub(crate) struct Reduced {
    pub(crate) stream: MockQueue,
    pub(crate) kind: DeviceKind,
    pub(crate) gating: Gating,
    /// Whether it offers scratch memory, and then has no room for it.
    pub(crate) is_full: bool,
    /// Its conditions at each time.
    pub(crate) conditions: Option<fn(Duration) -> Conditions>,
}

impl Reduced {
    pub(crate) fn of(stream: &MockQueue) -> Self {
        Self {
            stream: stream.clone(),
            kind: DeviceKind::Accelerator,
            gating: Gating::Sound,
            is_full: false,
            conditions: None,
        }
    }
}

impl QueueBackend for Reduced {
    type Mark = MockMark;

    fn info(&self) -> QueueInfo {
        let info = self.stream.info();
        let device = DeviceInfo::new(info.device().id(), info.device().name(), self.kind);
        QueueInfo::new(device.with_cache_bytes(info.device().cache_bytes()))
            .with_context(info.context())
            .with_id(info.id())
            .with_tick(info.tick())
            .with_busy(true)
    }

    fn place(&self, slot: &mut Option<MockMark>) -> Result<()> {
        self.stream.place(slot)
    }

    fn elapsed(&self, start: &MockMark, end: &MockMark) -> Result<Option<Duration>> {
        self.stream.elapsed(start, end)
    }

    fn busy(&self, start: &MockMark, end: &MockMark) -> Result<Option<Duration>> {
        Ok(self.elapsed(start, end)?.map(|span| span - MARK_COST))
    }

    fn wait(&self, mark: &MockMark) -> Result<()> {
        self.stream.wait(mark)
    }

    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        self.stream.host_clock()
    }

    fn conditions(&self) -> Option<Conditions> {
        Some(self.conditions?(self.host_clock()?.now()))
    }

    fn scratch(&self, _: usize) -> Result<Option<Box<dyn Scratch>>> {
        match self.is_full {
            true => Err(Error::new(ErrorKind::Driver, "out of memory")),
            false => Ok(None),
        }
    }

    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        Ok(self.stream.gate()?.and_then(|gate| match self.gating {
            Gating::Absent => None,
            Gating::Sound => Some(gate),
            Gating::BlocksInClose => Some(Box::new(BlockingGate(gate, self.stream.clone()))),
        }))
    }
}

struct BlockingGate(Box<dyn Gate>, MockQueue);

impl Gate for BlockingGate {
    fn close(&self) -> Result<()> {
        self.0.close().map(|()| self.1.synchronize())
    }

    fn open(&self) -> Result<()> {
        self.0.open()
    }
}

fn bench_on(stream: &MockQueue, gating: Gating) -> Bench {
    Bench::new(&Queue::from_backend(Reduced {
        gating,
        ..Reduced::of(stream)
    }))
}

#[test]
fn a_backend_with_no_gate_floor_or_flush_works_and_says_so() {
    let (mock, stream, _) = machine();
    let bench = bench_on(&stream, Gating::Absent).cache(CacheMode::Cold);
    let result = bench.run("plain", || stream.launch(us(100))).unwrap();
    assert_eq!((result.time(), result.busy()), (us(102), Some(us(100))));
    assert_eq!(result.method(), BenchMethod::NoGate);
    assert_eq!(result.cache(), CacheMode::Warm);
    assert_eq!(
        result.warnings(),
        [BenchWarning::NoFloor, BenchWarning::CannotFlush]
    );
    assert!(mock.now() > us(200_000), "the work itself warms the device");
    assert!(
        bench
            .total(1, || ())
            .unwrap_err()
            .to_string()
            .contains("cannot flush")
    );
}

#[test]
fn a_gate_without_an_empty_kernel_gives_no_floor() {
    let (_, stream, _) = machine();
    let result = bench_on(&stream, Gating::Sound).run("plain", || stream.launch(us(100)));
    let result = result.unwrap();
    assert_eq!((result.gated(), result.floor()), (true, None));
}

#[test]
fn a_gate_that_blocks_as_it_closes_is_opened() {
    let (_, stream, _) = machine();
    let bench = bench_on(&stream, Gating::BlocksInClose);
    let result = bench.run("blocked", || stream.launch(us(100))).unwrap();
    assert_eq!(
        (result.method(), result.raw()),
        (BenchMethod::GateBlocked, us(102))
    );
}

#[test]
fn a_device_whose_memory_is_full_is_measured_warm() {
    let (mock, stream, _) = machine();
    let full = Reduced {
        is_full: true,
        ..Reduced::of(&stream)
    };
    let bench = Bench::new(&Queue::from_backend(full));
    for mode in [CacheMode::Warm, CacheMode::Cold] {
        let result = bench
            .cache(mode)
            .run("full", || stream.launch(us(100)))
            .unwrap();
        assert_eq!((result.raw(), result.cache()), (us(102), CacheMode::Warm));
        let warns = result.warnings().contains(&BenchWarning::CannotFlush);
        assert_eq!(warns, mode == CacheMode::Cold);
    }
    assert!(mock.now() > us(200_000), "the work itself warms the device");
}

#[test]
fn work_within_the_wander_of_a_cpus_marks_is_told_from_none() {
    let (_, stream, _) = machine();
    let run = |kind, time| {
        let backend = Reduced {
            kind,
            ..Reduced::of(&stream)
        };
        Bench::new(&Queue::from_backend(backend)).run("small", || stream.launch(time))
    };
    let small = MARK_COST / 20;
    let result = run(DeviceKind::Cpu, small).unwrap();
    assert_eq!(result.raw(), MARK_COST + small);
    assert!(result.warnings().contains(&BenchWarning::NoWork));

    for (kind, time) in [(DeviceKind::Cpu, us(0)), (DeviceKind::Accelerator, small)] {
        let refusal = run(kind, time).unwrap_err().to_string();
        assert!(refusal.contains("no work was seen"), "{refusal}");
    }
}
