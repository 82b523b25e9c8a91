//! One user's tracer.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use timemark_core::lock::lock;
use timemark_core::{Moment, Result, TraceSink, Tracer};

use super::hub::Hub;
use super::reader::Reach;
use super::{entry, error};

/// Starts to tell `sink` of every kernel, copy, fill and map that this process runs on OpenCL.
///
/// It loads no driver. Unless a loader took this library in, it reaches those that are loaded, and
/// tells the sink of a loss if another is loaded later. See [`require_traced`](super::require_traced).
///
/// # Errors
///
/// If a driver is loaded whose calls cannot be reached.
pub fn trace(sink: Arc<dyn TraceSink>) -> Result<Box<dyn Tracer>> {
    entry::reach_loaded_drivers()?;
    let hub = Hub::current();
    let mut reader = lock(&hub.reader);
    let key = Moment::now();
    reader.sinks.push((key, sink));
    hub.recording.fetch_add(1, SeqCst);
    let is_recording = AtomicBool::new(true);
    Ok(Box::new(OpenClTracer {
        hub,
        key,
        is_recording,
    }))
}

struct OpenClTracer {
    hub: &'static Hub,
    /// Its sink's.
    key: Moment,
    is_recording: AtomicBool,
}

impl OpenClTracer {
    fn hub(&self) -> Result<&'static Hub> {
        (ptr::eq(self.hub, Hub::current()).then_some(self.hub)).ok_or_else(error::inherited)
    }

    fn read(&self, reach: Reach) -> Result<()> {
        let hub = self.hub()?;
        match entry::reach_loaded_drivers() {
            Ok(0) => {}
            Ok(_) => hub.lose(error::loaded_late()),
            Err(why) => hub.lose(why),
        }
        lock(&hub.reader).read(&hub.log, reach);
        Ok(())
    }
}

impl Tracer for OpenClTracer {
    fn set_recording(&self, on: bool) -> Result<()> {
        let recording = &self.hub()?.recording;
        match (self.is_recording.swap(on, SeqCst), on) {
            (false, true) => _ = recording.fetch_add(1, SeqCst),
            (true, false) => _ = recording.fetch_sub(1, SeqCst),
            _ => {}
        }
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        self.read(Reach::Flush)
    }

    fn force_flush(&self) -> Result<()> {
        self.read(Reach::Forced)
    }
}

impl Drop for OpenClTracer {
    fn drop(&mut self) {
        if self.set_recording(false).is_err() {
            return;
        }
        let mut reader = lock(&self.hub.reader);
        let own = Vec::from_iter(reader.sinks.extract_if(.., |(key, _)| *key == self.key));
        if reader.sinks.is_empty() {
            reader.read(&self.hub.log, Reach::Forced);
        }
        // The sink goes last, with no lock held.
        drop((reader, own));
    }
}
