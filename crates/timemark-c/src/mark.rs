use timemark::Mark;

use crate::guard::{act, free, given, make, measure};
use crate::queue::timemark_queue;
use crate::status::timemark_status;

/// A point in a queue, which the device stamps when it gets there.
pub(crate) struct timemark_mark(Mark);

/// Places a mark behind the work enqueued so far. Does not wait for the device.
#[unsafe(no_mangle)]
extern "C" fn timemark_queue_mark(queue: Option<&timemark_queue>) -> Option<Box<timemark_mark>> {
    make(|| Ok(timemark_mark(given(queue)?.0.mark()?)))
}

/// Gives the time from `start` to `end`. Blocks until the device has reached both.
#[unsafe(no_mangle)]
extern "C" fn timemark_mark_since(
    end: Option<&timemark_mark>,
    start: Option<&timemark_mark>,
    time_ns: Option<&mut i64>,
) -> timemark_status {
    measure(time_ns, || Ok(Some(given(end)?.0.since(&given(start)?.0)?)))
}

/// As `timemark_mark_since`, but never blocks: the time is unknown while a mark is pending.
#[unsafe(no_mangle)]
extern "C" fn timemark_mark_try_since(
    end: Option<&timemark_mark>,
    start: Option<&timemark_mark>,
    time_ns: Option<&mut i64>,
) -> timemark_status {
    measure(time_ns, || Ok(given(end)?.0.try_since(&given(start)?.0)?))
}

/// Blocks until the device has reached `mark`.
#[unsafe(no_mangle)]
extern "C" fn timemark_mark_wait(mark: Option<&timemark_mark>) -> timemark_status {
    act(|| Ok(given(mark)?.0.wait()?))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_mark_free(mark: Option<Box<timemark_mark>>) {
    free(mark);
}
