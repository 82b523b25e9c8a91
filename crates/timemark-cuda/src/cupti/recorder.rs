//! The process's one subscription, which lasts as long as any recorder.
//!
//! It never calls `cuptiFinalize`, after which CUPTI gives later work no times.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timemark_core::{KernelRecorder, KernelSink, Result};
use timemark_cuda_sys::cupti::{self as sys, Cupti, Subscriber};

use super::calls::{self, CUPTI, GRAPH_LAUNCHES, LAST_WANTED_GRAPH, REFUSAL, SUBSCRIBED, WANTED};
use super::delivery;
use super::error::{checked, load_error};
use super::record::KINDS;
use crate::context::Context;
use crate::driver;
use crate::lock::lock;

static SUBSCRIPTION: Mutex<Option<Subscription>> = Mutex::new(None);

struct Subscription {
    cupti: &'static Cupti,
    subscriber: Subscriber,
    recorders: usize,
    /// How many of them want records now.
    recording: usize,
    /// Whether CUPTI makes records.
    is_on: bool,
}

// SAFETY: any thread may use a subscriber's handle.
unsafe impl Send for Subscription {}

/// Tells one sink of the work of one device.
pub(crate) struct Recorder {
    cupti: &'static Cupti,
    sink: Arc<dyn KernelSink>,
    /// Changed only under the subscription's lock.
    recording: AtomicBool,
}

impl Recorder {
    pub(crate) fn start(context: &Context, sink: Arc<dyn KernelSink>) -> Result<Self> {
        let version = driver::version(context.driver)?;
        let loaded = sys::load(version);
        let cupti = loaded.map_err(|why| load_error(why, &driver::version_name(version)))?;
        CUPTI.get_or_init(|| cupti);
        match &mut *lock(&SUBSCRIPTION) {
            Some(subscription) => subscription.recorders += 1,
            none => *none = Some(Subscription::begin(cupti)?),
        }
        let recorder = Self {
            cupti,
            sink,
            recording: AtomicBool::new(false),
        };
        recorder.set_recording(true)?;
        let mut device = 0;
        // SAFETY: the context is alive, and the pointer is to a local.
        checked(cupti, unsafe {
            cupti.cuptiGetDeviceId(context.raw, &mut device)
        })?;
        delivery::add_sink(device, recorder.sink.clone());
        Ok(recorder)
    }
}

impl KernelRecorder for Recorder {
    fn set_recording(&self, on: bool) -> Result<()> {
        let mut subscription = lock(&SUBSCRIPTION);
        let Some(subscription) = subscription.as_mut() else {
            return Ok(());
        };
        let others = subscription.recording - usize::from(self.recording.load(Relaxed));
        let recording = others + usize::from(on);
        // A replay with records off writes its end over that of the last recorded one, until CUPTI
        // has handed that back. A later call stops them.
        let awaits_graph = !delivery::has_delivered(LAST_WANTED_GRAPH.load(Relaxed));
        subscription.switch(recording > 0 || awaits_graph && subscription.is_on)?;
        WANTED.store(recording > 0, Relaxed);
        subscription.recording = recording;
        self.recording.store(on, Relaxed);
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        flush(self.cupti, false)
    }

    fn force_flush(&self) -> Result<()> {
        flush(self.cupti, true)
    }

    fn now_ns(&self) -> Result<u64> {
        let mut ns = 0;
        // SAFETY: the pointer is to a local.
        checked(self.cupti, unsafe { self.cupti.cuptiGetTimestamp(&mut ns) })?;
        Ok(ns)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        delivery::remove_sink(&self.sink);
        _ = self.set_recording(false);
        let mut subscription = lock(&SUBSCRIPTION);
        subscription.take_if(|subscription| {
            subscription.recorders -= 1;
            subscription.recorders == 0
        });
    }
}

impl Subscription {
    /// For one recorder. It subscribes first, so that a tool which holds CUPTI is left as it was.
    fn begin(cupti: &'static Cupti) -> Result<Self> {
        let mut subscriber = ptr::null_mut();
        // SAFETY: the pointer is to a local, and the callback needs no data of ours.
        checked(cupti, unsafe {
            cupti.cuptiSubscribe(&mut subscriber, calls::on_call, ptr::null_mut())
        })?;
        let subscription = Self {
            cupti,
            subscriber,
            recorders: 1,
            recording: 0,
            is_on: false,
        };
        for call in calls::HEARD {
            // SAFETY: the subscriber is ours.
            checked(cupti, unsafe {
                cupti.cuptiEnableCallback(1, subscriber, sys::CUPTI_CB_DOMAIN_DRIVER_API, call)
            })?;
        }
        // SAFETY: the two make and free buffers as CUPTI asks.
        checked(cupti, unsafe {
            cupti.cuptiActivityRegisterCallbacks(delivery::lend, delivery::take_back)
        })?;
        SUBSCRIBED.store(true, Relaxed);
        Ok(subscription)
    }

    /// Turns every kind of record on or off. After a failure all are off, as far as can be.
    fn switch(&mut self, on: bool) -> Result<()> {
        if on == self.is_on {
            return Ok(());
        }
        let cupti = self.cupti;
        // SAFETY: the call takes a plain number.
        let enable = |kind| checked(cupti, unsafe { cupti.cuptiActivityEnable(kind) });
        // SAFETY: as above.
        let disable = |kind| checked(cupti, unsafe { cupti.cuptiActivityDisable(kind) });
        let outcome = match on {
            true => {
                (KINDS.into_iter().try_for_each(enable)).inspect_err(|_| _ = KINDS.map(disable))
            }
            false => KINDS.map(disable).into_iter().collect(),
        };
        self.is_on = on && outcome.is_ok();
        outcome
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        _ = self.switch(false);
        WANTED.store(false, Relaxed);
        if SUBSCRIBED.swap(false, Relaxed) {
            // The next tool must not be handed our buffers.
            _ = flush(self.cupti, true);
        }
        // SAFETY: the subscriber is ours.
        _ = unsafe { self.cupti.cuptiUnsubscribe(self.subscriber) };
        lock(&GRAPH_LAUNCHES).clear();
    }
}

fn flush(cupti: &Cupti, forced: bool) -> Result<()> {
    let before = calls::latest_order();
    let flags = if forced {
        sys::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED
    } else {
        0
    };
    // SAFETY: the call takes a plain number.
    checked(cupti, unsafe { cupti.cuptiActivityFlushAll(flags) })?;
    if forced {
        delivery::write_off(before);
    }
    delivery::announce(cupti);
    lock(&REFUSAL).take().map_or(Ok(()), Err)
}
