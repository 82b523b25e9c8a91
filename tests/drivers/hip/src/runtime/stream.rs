//! Streams and their captures. A capture is always global, and builds no graph.

use std::cell::Cell;
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use timemark_sim::{Handles, Queue, exports};

use super::device;
use super::status::*;

const CAPTURE_ACTIVE: c_int = 1;
const CAPTURE_SPOILED: c_int = 2;
const MODE_RELAXED: c_int = 2;

pub(crate) struct Stream {
    pub(crate) steps: Queue,
    pub(crate) device: c_int,
    is_blocking: bool,
    capture: AtomicI32,
    #[cfg_attr(not(feature = "recent"), expect(dead_code, reason = "5.2 has no ids"))]
    id: u64,
}

static STREAMS: Handles<Stream> = Handles::new("stream");
static NULL_STREAMS: LazyLock<[Arc<Stream>; 2]> = LazyLock::new(Stream::one_for_each_device);

thread_local! {
    static OWN_STREAMS: [Arc<Stream>; 2] = Stream::one_for_each_device();
    static CAPTURE_MODE: Cell<c_int> = const { Cell::new(0) };
}

impl Stream {
    fn new(device: c_int, is_blocking: bool) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(1);
        Self {
            steps: Queue::default(),
            device,
            is_blocking,
            capture: AtomicI32::new(0),
            id: IDS.fetch_add(1, Relaxed),
        }
    }

    fn one_for_each_device() -> [Arc<Self>; 2] {
        [0, 1].map(|device| Self::new(device, true).into())
    }

    pub(crate) fn get(handle: Handle) -> Result<Arc<Self>> {
        let current = device::current() as usize;
        match handle.addr() {
            0 => Ok(Arc::clone(&NULL_STREAMS[current])),
            1 => blame(
                BAD_STREAM,
                "hipStreamLegacy, which 6.2 takes for an address",
            ),
            2 => Ok(OWN_STREAMS.with(|streams| Arc::clone(&streams[current]))),
            _ => STREAMS.get(handle).ok_or(BAD_STREAM),
        }
    }

    /// The stream behind `handle`, for work that must stay out of a graph.
    pub(crate) fn for_work(handle: Handle) -> Result<Arc<Self>> {
        let stream = Self::get(handle)?;
        if stream.is_capturing() || handle.is_null() && a_blocking_stream_captures() {
            return blame(CAPTURE_UNSUPPORTED, "work in a capture");
        }
        Ok(stream)
    }

    fn is_capturing(&self) -> bool {
        self.capture.load(Relaxed) != 0
    }

    /// Spoils this stream's capture, if it has one, and then fails with `status`.
    pub(crate) fn spoil_capture(&self, status: c_int, what: &str) -> Result {
        if self.is_capturing() {
            self.capture.store(CAPTURE_SPOILED, Relaxed);
            return blame(status, format_args!("{what} spoiled a capture"));
        }
        Ok(())
    }
}

fn a_blocking_stream_captures() -> bool {
    (STREAMS.all().iter()).any(|stream| stream.is_blocking && stream.is_capturing())
}

/// Spoils any capture, unless the thread is in relaxed mode.
pub(crate) fn unsafe_in_capture(what: &str) -> Result {
    if CAPTURE_MODE.get() == MODE_RELAXED {
        return Ok(());
    }
    (STREAMS.all().iter()).try_for_each(|stream| stream.spoil_capture(CAPTURE_UNSUPPORTED, what))
}

pub(crate) fn wait_for_all_of(device: c_int) {
    let streams = STREAMS.all().into_iter().chain(NULL_STREAMS.clone());
    (streams.filter(|stream| stream.device == device)).for_each(|stream| stream.steps.wait());
}

exports! {
    call;

    fn hipStreamCreateWithFlags(out: Out<Handle>, flags: c_uint) {
        give(out, STREAMS.insert(Stream::new(device::for_new_resource(), flags == 0)))
    }

    fn hipStreamDestroy(handle: Handle) {
        STREAMS.remove(handle).map(|stream| stream.steps.wait()).ok_or(BAD_STREAM)
    }

    #[cfg(feature = "recent")]
    fn hipStreamGetId(handle: Handle, out: Out<u64>) {
        give(out, Stream::get(handle)?.id)
    }

    #[cfg(feature = "recent")]
    fn hipLaunchHostFunc(handle: Handle, function: extern "C" fn(Handle), data: Handle) {
        let data = data.expose_provenance();
        let function = move || function(std::ptr::with_exposed_provenance_mut(data));
        Stream::for_work(handle).map(|stream| stream.steps.host_function(function))
    }

    fn hipStreamBeginCapture(handle: Handle, _mode: c_int) {
        Stream::for_work(handle).map(|stream| stream.capture.store(CAPTURE_ACTIVE, Relaxed))
    }

    fn hipStreamEndCapture(handle: Handle, _graph: Handle) {
        match Stream::get(handle)?.capture.swap(0, Relaxed) {
            CAPTURE_ACTIVE => Ok(()),
            CAPTURE_SPOILED => Err(CAPTURE_INVALIDATED),
            _ => blame(ILLEGAL_STATE, "there is no capture to end"),
        }
    }

    fn hipStreamIsCapturing(handle: Handle, out: Out<c_int>) {
        if handle.is_null() && a_blocking_stream_captures() {
            return Err(CAPTURE_IMPLICIT);
        }
        give(out, Stream::get(handle)?.capture.load(Relaxed))
    }

    fn hipThreadExchangeStreamCaptureMode(mode: &mut c_int) {
        *mode = CAPTURE_MODE.replace(*mode);
        Ok(())
    }
}

/// A bad handle gives -1, but from 7.0 it crashes.
#[unsafe(no_mangle)]
extern "C" fn hipGetStreamDeviceId(handle: Handle) -> c_int {
    Stream::get(handle).map_or(-1, |stream| stream.device)
}

/// Enqueues a kernel of `us` microseconds, whichever device is current. It is not a driver call.
#[unsafe(no_mangle)]
extern "C" fn sim_launch(handle: Handle, us: u64) {
    if let Ok(stream) = Stream::for_work(handle) {
        stream.steps.work(Duration::from_micros(us));
    }
}
