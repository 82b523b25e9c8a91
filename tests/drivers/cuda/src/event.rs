use std::ffi::c_uint;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark_sim::{Handles, Stamp, lock, reading};

use crate::context::{self, Context};
use crate::status::{Fault, Handle, Result, exports, give};
use crate::{capture, stream};

const DISABLE_TIMING: c_uint = 2;

struct Event {
    context: Arc<Context>,
    keeps_time: bool,
    /// Its last record, with the clock's skip at the time.
    record: Mutex<Option<(Stamp, Duration)>>,
}

static EVENTS: Handles<Event> = Handles::new("event");

impl Event {
    fn get(handle: Handle) -> Result<Arc<Self>> {
        let event = EVENTS.get(handle).ok_or(Fault::INVALID_HANDLE)?;
        event.context.require_alive().map(|()| event)
    }

    /// The driver calls an event that was never recorded finished, but a timer that asks is wrong.
    fn record(&self) -> Result<(Stamp, Duration)> {
        let record = lock(&self.record).clone();
        record.ok_or_else(|| Fault::INVALID_HANDLE.blame("the event was never recorded"))
    }

    fn time(&self) -> Result<Duration> {
        let (stamp, skip) = self.record()?;
        let times = stamp.times().filter(|_| stream::report_fault().is_ok());
        Ok(times.ok_or(Fault::NOT_READY)?.at + skip)
    }
}

fn elapsed(ms: Option<&mut f32>, start: Handle, end: Handle) -> Result {
    let (start, end) = (Event::get(start)?, Event::get(end)?);
    start.context.require_same(&end.context)?;
    if !(start.keeps_time && end.keeps_time) {
        return Err(Fault::INVALID_HANDLE.blame("the event keeps no time"));
    }
    give(
        ms,
        reading(start.time()?, end.time()?, Duration::from_millis(1)),
    )
}

exports! {
    fn cuEventCreate(out: Option<&mut Handle>, flags: c_uint) {
        let (context, keeps_time) = (context::current()?, flags & DISABLE_TIMING == 0);
        give(out, EVENTS.insert(Event { context, keeps_time, record: Mutex::default() }))
    }

    fn cuEventDestroy_v2(handle: Handle) {
        EVENTS.remove(handle).ok_or(Fault::INVALID_HANDLE)?.context.require_alive()
    }

    #[cfg(not(feature = "incomplete"))]
    fn cuEventRecord(event: Handle, stream: Handle) {
        let set = |name| timemark_sim::setting(name).unwrap_or(0.0);
        let seconds = |name, unit| Duration::from_secs_f64(set(name) * unit);
        let (event, stream) = (Event::get(event)?, stream::Stream::get(stream)?);
        event.context.require_same(&stream.context)?;
        // The driver allows it, but the event then has no time.
        capture::forbid_on(&stream, "a timing event")?;
        stream.wait_for_room();
        *lock(&event.record) = Some((stream.steps.stamp(), seconds("CLOCK_SKIP_S", 1.0)));
        stream.steps.work(seconds("EVENT_US", 1e-6));
        Ok(())
    }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: c_uint) {
        let record = lock(&Event::get(event)?.record).clone();
        stream::Stream::get(stream)?.submit(move |steps| {
            // No record is nothing to wait for.
            if let Some((stamp, _)) = &record {
                steps.follow(stamp);
            }
        })
    }

    #[cfg(feature = "recent")]
    fn cuCtxRecordEvent(context: Handle, event: Handle) {
        let (event, all) = (Event::get(event)?, timemark_sim::Queue::default());
        event.context.require_same(&*Context::get(context)?)?;
        if event.keeps_time {
            return Err(Fault::INVALID_HANDLE.blame("a context's event has no true time"));
        }
        for stream in stream::all_of(&event.context) {
            capture::forbid_on(&stream, "a context's event")?;
            all.follow(&stream.steps.stamp());
        }
        *lock(&event.record) = Some((all.stamp(), Duration::ZERO));
        Ok(())
    }

    #[cfg(feature = "recent")]
    fn cuCtxWaitEvent(context: Handle, event: Handle) {
        let (stamp, _) = Event::get(event)?.record()?;
        for stream in stream::all_of(&*Context::get(context)?) {
            capture::forbid_on(&stream, "a context's wait")?;
            stream.steps.follow(&stamp);
        }
        Ok(())
    }

    fn cuEventQuery(handle: Handle) {
        capture::forbid("cuEventQuery")?;
        stream::report_fault()?;
        Event::get(handle)?.time().map(drop)
    }

    fn cuEventSynchronize(handle: Handle) {
        capture::forbid("cuEventSynchronize")?;
        stream::blocking_call()?;
        Event::get(handle)?.record()?.0.wait();
        Ok(())
    }

    fn cuEventElapsedTime(ms: Option<&mut f32>, start: Handle, end: Handle) {
        // This version may query the events, so it is held to a query's rules.
        capture::forbid("cuEventElapsedTime")?;
        stream::report_fault()?;
        elapsed(ms, start, end)
    }

    #[cfg(feature = "recent")]
    fn cuEventElapsedTime_v2(ms: Option<&mut f32>, start: Handle, end: Handle) {
        elapsed(ms, start, end)
    }
}
