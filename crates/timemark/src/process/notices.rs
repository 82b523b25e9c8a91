//! What the hooks in a framework tell every profiler and tracer of the process.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use timemark_core::Notice;

static CAPTURES: AtomicUsize = AtomicUsize::new(0);

/// Passes on the notice of that `number`: 0 and 1 as a graph's capture begins and has ended, 2 and
/// 3 for another profiler. It may block while a tracer starts or stops.
pub fn notify(number: u32) {
    let Some(&notice) = Notice::ALL.get(number as usize) else {
        return;
    };
    match notice {
        Notice::CaptureBegins => _ = CAPTURES.fetch_add(1, Relaxed),
        Notice::CaptureEnded => _ = CAPTURES.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)),
        Notice::ToolBegins | Notice::ToolEnded => {}
    }
    crate::changes::note();
    #[cfg(feature = "cupti")]
    timemark_cuda::notify(notice);
}

#[inline]
pub(crate) fn is_capture_announced() -> bool {
    CAPTURES.load(Relaxed) > 0
}
