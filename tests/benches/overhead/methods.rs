//! The ways to time a piece of work on a CUDA stream. Each also reads the time.

use std::collections::VecDeque;
use std::hint::black_box;
use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream};
use timemark::{Profiler, Queue};
use timemark_cuda_sys::{CUDA_ERROR_NOT_READY, CUevent, CallError};
use timemark_tests::cuda::driver;

use crate::rounds::BATCH;

pub(crate) type Method<'a> = Box<dyn FnMut(&dyn Fn()) + 'a>;

pub(crate) type Choose = fn(&Arc<CudaContext>) -> Arc<CudaStream>;

/// A stream of cudarc's, whose context is current on the thread that made it.
pub(crate) struct Lane {
    pub(crate) stream: Arc<CudaStream>,
    pub(crate) queue: Queue,
}

impl Lane {
    pub(crate) fn new() -> Self {
        Self::on(|context| context.new_stream().unwrap())
    }

    pub(crate) fn on(choose: Choose) -> Self {
        let stream = choose(&CudaContext::new(0).unwrap());
        let queue = Queue::wrap(&stream).unwrap();
        Self { stream, queue }
    }

    pub(crate) fn drain(&self) {
        self.stream.synchronize().unwrap();
    }

    pub(crate) fn event(&self) -> CudaEvent {
        let timed = Some(CUevent_flags::CU_EVENT_DEFAULT);
        self.stream.record_event(timed).unwrap()
    }

    /// The limit: two records and one elapsed, on a ring of events that is read a lap later.
    pub(crate) fn bare(&self) -> Method<'_> {
        let pool: Vec<_> = (0..BATCH).map(|_| [self.event(), self.event()]).collect();
        let stream = self.stream.cu_stream().cast();
        // SAFETY: the pool and `self` keep both alive.
        let record = move |event| unsafe { driver().cuEventRecord(event, stream) }.unwrap();
        let mut turn = 0;
        Box::new(move |work| {
            turn = (turn + 1) % BATCH;
            let [start, end] = pool[turn].each_ref().map(|event| event.cu_event().cast());
            // SAFETY: the pool keeps both alive.
            while unsafe { elapsed_ms(start, end) }.is_none() {}
            record(start);
            work();
            record(end);
        })
    }

    /// The least that timemark's way could cost: its driver calls and clock reads, on as many events.
    pub(crate) fn own_calls(&self) -> Method<'_> {
        const READ_TOGETHER: usize = 64;
        const PAIRS: usize = 256 + READ_TOGETHER;
        let pool: Vec<_> = (0..PAIRS).map(|_| [self.event(), self.event()]).collect();
        let stream = self.stream.cu_stream().cast();
        let mark = move |event| {
            let mut status = 0;
            // SAFETY: `self` keeps the stream alive, and the pointer is to a local.
            unsafe { driver().cuStreamIsCapturing(stream, &mut status) }.unwrap();
            black_box(Instant::now());
            // SAFETY: the pool and `self` keep both alive.
            unsafe { driver().cuEventRecord(event, stream) }.unwrap();
        };
        let raw = |pair: &[CudaEvent; 2]| pair.each_ref().map(|event| event.cu_event().cast());
        let mut turn = 0;
        Box::new(move |work| {
            if turn % READ_TOGETHER == 0 {
                for [start, end] in pool[turn..][..READ_TOGETHER].iter().map(raw) {
                    // SAFETY: the pool keeps both alive.
                    while unsafe { elapsed_ms(start, end) }.is_none() {}
                }
            }
            let [start, end] = raw(&pool[turn]);
            mark(start);
            work();
            mark(end);
            turn = (turn + 1) % PAIRS;
        })
    }

    /// Two new events, read at once, which waits for the device.
    pub(crate) fn cudarc_at_once(&self) -> Method<'_> {
        Box::new(|work| {
            let start = self.event();
            work();
            black_box(start.elapsed_ms(&self.event()).unwrap());
        })
    }

    /// Two new events, read a batch later.
    pub(crate) fn cudarc_later(&self) -> Method<'_> {
        let mut pending = VecDeque::new();
        Box::new(move |work| {
            let start = self.event();
            work();
            pending.push_back((start, self.event()));
            if pending.len() > BATCH {
                let (start, end) = pending.pop_front().unwrap();
                black_box(start.elapsed_ms(&end).unwrap());
            }
        })
    }

    pub(crate) fn synchronize_and_instant(&self) -> Method<'_> {
        Box::new(|work| {
            self.drain();
            let started = Instant::now();
            work();
            self.drain();
            black_box(started.elapsed());
        })
    }
}

/// # Safety
///
/// Both events are alive.
unsafe fn elapsed_ms(start: CUevent, end: CUevent) -> Option<f32> {
    let (driver, mut ms) = (driver(), 0.0);
    let out = ptr::from_mut(&mut ms);
    // SAFETY: the caller's promise, and the pointer is to a local.
    let outcome = match unsafe { driver.cuEventElapsedTime_v2(out, start, end) } {
        // SAFETY: as above.
        Err(CallError { status: None, .. }) => unsafe {
            driver.cuEventElapsedTime(out, start, end)
        },
        outcome => outcome,
    };
    match outcome {
        Err(failure) if failure.status == Some(CUDA_ERROR_NOT_READY) => None,
        outcome => Some(outcome.map(|()| ms).unwrap()),
    }
}

pub(crate) fn region(profiler: &Profiler, queue: &Queue) -> Method<'static> {
    let track = profiler.track("compute", queue);
    Box::new(move |work| track.time("work", work))
}

/// Each region opens with the mark that closed the one before.
pub(crate) fn next(profiler: &Profiler, queue: &Queue) -> Method<'static> {
    let mut region = profiler.track("compute", queue).region("work");
    Box::new(move |work| {
        work();
        region.next("work");
    })
}
