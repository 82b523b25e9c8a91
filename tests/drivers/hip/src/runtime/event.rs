use std::ffi::{c_int, c_uint};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use timemark_sim::{Handles, Stamp, add, exports, lock, reading, setting};

use super::device;
use super::status::*;
use super::stream::{Stream, unsafe_in_capture};

const DISABLE_SYSTEM_FENCE: c_uint = 0x2000_0000;

struct Event {
    device: c_int,
    /// Every call on the event takes this lock.
    record: Mutex<Option<Record>>,
}

struct Record {
    stamp: Stamp,
    /// HIP keeps a bare pointer.
    stream: Weak<Stream>,
}

static EVENTS: Handles<Event> = Handles::new("event");

fn get(handle: Handle) -> Result<Arc<Event>> {
    EVENTS.get(handle).ok_or(INVALID_HANDLE)
}

/// Gives `read` the event's stamp as a query or a wait does: under its lock, and through its stream.
fn through_its_stream(handle: Handle, read: impl FnOnce(&Stamp) -> Result) -> Result {
    let event = get(handle)?;
    let Some(record) = &*lock(&event.record) else {
        return Ok(());
    };
    if RECENT {
        let Some(stream) = record.stream.upgrade() else {
            return blame(BAD_STREAM, "the event's stream is gone");
        };
        stream.spoil_capture(CAPTURED_EVENT, "asking for an event")?;
        unsafe_in_capture("asking for an event")?;
    }
    read(&record.stamp)
}

fn time_of(record: &Option<Record>) -> Result<Duration> {
    match record {
        Some(record) => record.stamp.times().map(|times| times.at).ok_or(NOT_READY),
        None => blame(INVALID_HANDLE, "the event was never recorded"),
    }
}

fn elapsed_ms(start: &Arc<Event>, stop: &Arc<Event>) -> Result<f32> {
    if start.device != stop.device {
        return blame(INVALID_HANDLE, "events of two devices");
    }
    let from = lock(&start.record);
    if Arc::ptr_eq(start, stop) {
        return time_of(&from).map(|_| 0.0);
    }
    if let Some(ms) = setting("LOCK_PAUSE_MS") {
        thread::sleep(Duration::from_millis(ms as u64));
    }
    let to = lock(&stop.record);
    let ms = reading(time_of(&from)?, time_of(&to)?, Duration::from_millis(1));
    Ok(ms - setting("EARLY_US").unwrap_or(0.0) as f32 / 1000.0)
}

exports! {
    call;

    fn hipEventCreateWithFlags(out: Out<Handle>, flags: c_uint) {
        if flags != 0 && (flags != DISABLE_SYSTEM_FENCE || !RECENT) {
            return Err(INVALID_VALUE);
        }
        add("fenced", (RECENT && flags == 0).into());
        let (device, record) = (device::for_new_resource(), Mutex::default());
        give(out, EVENTS.insert(Event { device, record }))
    }

    fn hipEventDestroy(handle: Handle) {
        EVENTS.remove(handle).map(drop).ok_or(INVALID_HANDLE)
    }

    fn hipEventRecord(event: Handle, stream: Handle) {
        let (event, stream) = (get(event)?, Stream::for_work(stream)?);
        if event.device != stream.device {
            return blame(INVALID_HANDLE, "an event on another device's stream");
        }
        let (stamp, stream) = (stream.steps.stamp(), Arc::downgrade(&stream));
        *lock(&event.record) = Some(Record { stamp, stream });
        Ok(())
    }

    fn hipEventQuery(handle: Handle) {
        through_its_stream(handle, |stamp| stamp.times().map(drop).ok_or(NOT_READY))
    }

    fn hipEventSynchronize(handle: Handle) {
        through_its_stream(handle, |stamp| {
            stamp.wait();
            Ok(())
        })
    }

    fn hipEventElapsedTime(out: Out<f32>, start: Handle, stop: Handle) {
        give(out, elapsed_ms(&get(start)?, &get(stop)?)?)
    }
}
