use timemark::RegionTimer;

use crate::guard::{act, act_on, free, given, make, measure, read, read_ns};
use crate::queue::timemark_queue;
use crate::status::timemark_status;

/// One reusable region, with a count and a total. It may open again before its last span has run.
pub(crate) struct timemark_region_timer(RegionTimer);

#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_new(
    queue: Option<&timemark_queue>,
) -> Option<Box<timemark_region_timer>> {
    make(|| Ok(timemark_region_timer(RegionTimer::new(&given(queue)?.0))))
}

/// Starts a span behind the work enqueued so far. Does not wait for the device.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_open(
    timer: Option<&mut timemark_region_timer>,
) -> timemark_status {
    act(|| Ok(given(timer)?.0.open()?))
}

/// Ends the span behind the work enqueued so far. Does not wait for the device.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_close(
    timer: Option<&mut timemark_region_timer>,
) -> timemark_status {
    act(|| Ok(given(timer)?.0.close()?))
}

/// Gives the last span's time, which is unknown while it is pending. Never blocks.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_poll(
    timer: Option<&mut timemark_region_timer>,
    time_ns: Option<&mut i64>,
) -> timemark_status {
    measure(time_ns, || Ok(given(timer)?.0.poll()?))
}

/// Gives the last span's time. Blocks until the device has run it.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_wait(
    timer: Option<&mut timemark_region_timer>,
    time_ns: Option<&mut i64>,
) -> timemark_status {
    measure(time_ns, || Ok(Some(given(timer)?.0.wait()?)))
}

/// How many spans have been counted. Wait first to include them all.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_count(timer: Option<&timemark_region_timer>) -> u64 {
    read(timer, |timer| Some(timer.0.count()))
}

/// The sum of the counted spans.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_total_ns(timer: Option<&timemark_region_timer>) -> i64 {
    read_ns(timer, |timer| Some(timer.0.total()))
}

/// Forgets every span, open and pending ones too.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_reset(
    timer: Option<&mut timemark_region_timer>,
) -> timemark_status {
    act_on(timer, |timer| timer.0.reset())
}

#[unsafe(no_mangle)]
extern "C" fn timemark_region_timer_free(timer: Option<Box<timemark_region_timer>>) {
    free(timer);
}
