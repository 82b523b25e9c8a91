//! Stream capture, and the calls that spoil it.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use timemark_sim::lock;

use crate::cupti::heard;
use crate::graph;
use crate::status::{Fault, Handle, Result, exports, give};
use crate::stream::{self, Kind, Stream};

const GLOBAL: c_int = 0;
const RELAXED: c_int = 2;

pub(crate) struct Capture {
    pub(crate) graph: Handle,
    mode: c_int,
    thread: ThreadId,
    spoiled: bool,
}

// SAFETY: the handle points at nothing.
unsafe impl Send for Capture {}

thread_local! {
    static MODE: Cell<c_int> = const { Cell::new(GLOBAL) };
}

/// Spoils each capture on `streams` that `conflicts`, and says whether there was one.
fn spoil(streams: &[impl AsRef<Stream>], conflicts: impl Fn(&Capture) -> bool) -> bool {
    let mut found = false;
    for stream in streams {
        if let Some(capture) = &mut *lock(&stream.as_ref().capture)
            && conflicts(capture)
        {
            (capture.spoiled, found) = (true, true);
        }
    }
    found
}

/// Guards a call that the manual terms potentially unsafe: a query, a wait or an allocation.
pub(crate) fn forbid(call: &str) -> Result {
    let (mode, thread) = (MODE.get(), thread::current().id());
    let conflicts = |capture: &Capture| {
        (capture.thread == thread && capture.mode != RELAXED)
            || (mode == GLOBAL && capture.mode == GLOBAL)
    };
    if mode != RELAXED && spoil(&stream::all(), conflicts) {
        return Err(Fault::CAPTURE_UNSUPPORTED.blame(format_args!("{call} spoiled a capture")));
    }
    Ok(())
}

/// Guards what no mode allows on a capturing stream.
pub(crate) fn forbid_on(stream: &Stream, what: &str) -> Result {
    forbid_implicit(stream)?;
    if let Some(capture) = &mut *lock(&stream.capture) {
        capture.spoiled = true;
        return Err(Fault::CAPTURE_UNSUPPORTED.blame(format_args!("{what} spoiled a capture")));
    }
    Ok(())
}

/// Guards a use of the null stream, which would wait for any blocking stream that is capturing.
pub(crate) fn forbid_implicit(stream: &Stream) -> Result {
    if spoil(&tied_to(stream), |_| true) {
        return Err(Fault::CAPTURE_IMPLICIT.blame("the null stream spoiled a capture"));
    }
    Ok(())
}

/// The streams that `stream` waits for without being told to.
pub(crate) fn tied_to(stream: &Stream) -> Vec<Arc<Stream>> {
    if stream.kind != Kind::Null {
        return Vec::new();
    }
    let mut streams = stream::all_of(&stream.context);
    streams.retain(|other| other.kind == Kind::Blocking);
    streams
}

exports! {
    fn cuThreadExchangeStreamCaptureMode(mode: Option<&mut c_int>) {
        let mode = mode.filter(|mode| (GLOBAL..=RELAXED).contains(*mode));
        let mode = mode.ok_or_else(|| Fault::INVALID_VALUE.blame("no capture mode"))?;
        *mode = MODE.replace(*mode);
        Ok(())
    }

    fn cuStreamIsCapturing(handle: Handle, status: Option<&mut c_int>) {
        let stream = Stream::get(handle)?;
        if tied_to(&stream).iter().any(|other| lock(&other.capture).is_some()) {
            return Err(Fault::CAPTURE_IMPLICIT);
        }
        let capture = lock(&stream.capture);
        give(status, capture.as_ref().map_or(0, |capture| 1 + c_int::from(capture.spoiled)))
    }

    fn cuStreamBeginCapture_v2(handle: Handle, mode: c_int) {
        heard(c"cuStreamBeginCapture_v2", &[handle], || {
            let stream = Stream::get(handle)?;
            let mut capture = lock(&stream.capture);
            if stream.kind == Kind::Null || capture.is_some() {
                return Err(Fault::ILLEGAL_STATE.blame("this stream cannot begin a capture"));
            }
            let (graph, thread) = (graph::create(&stream.context), thread::current().id());
            *capture = Some(Capture { graph, mode, thread, spoiled: false });
            Ok(())
        })
    }

    fn cuStreamEndCapture(handle: Handle, out: *mut Handle) {
        heard(c"cuStreamEndCapture", &[handle, out.cast()], || {
            let stream = Stream::get(handle)?;
            let capture = lock(&stream.capture).take();
            let capture = capture.ok_or_else(|| Fault::ILLEGAL_STATE.blame("no capture to end"))?;
            if capture.spoiled {
                return graph::destroy(capture.graph).and(Err(Fault::CAPTURE_INVALIDATED));
            }
            // SAFETY: the caller passes a place for the graph.
            give(unsafe { out.as_mut() }, capture.graph)
        })
    }

    fn cuStreamGetCaptureInfo_v2(
        handle: Handle,
        status: Option<&mut c_int>,
        _id: Handle,
        graph: Option<&mut Handle>,
        _last_nodes: Handle,
        _count: Handle,
    ) {
        let stream = Stream::get(handle)?;
        let capture = lock(&stream.capture);
        give(status, capture.is_some().into())?;
        capture.as_ref().map_or(Ok(()), |capture| give(graph, capture.graph))
    }
}
