//! Why work blocks behind the gate: it waits for the device, or it has filled the queue.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::Queue;

/// The test begins this long before the watchdog opens the gate.
const LEAD: Duration = Duration::from_millis(50);
/// No full queue runs dry sooner.
const BACKLOG: Duration = Duration::from_micros(300);

/// Runs `launch` behind a gate that is opened after `patience`, and tells if it filled the queue.
///
/// Another thread's mark gets in at once beside a synchronization. Beside a blocking copy or a free
/// it gets in once the queue is empty. Only in a full queue does it get in late, and then wait.
pub(super) fn fills<T>(queue: &Queue, patience: Duration, launch: impl FnOnce() -> T) -> (T, bool) {
    let (returned, has_returned) = mpsc::channel::<()>();
    let test = move || {
        if has_returned.recv_timeout(patience.saturating_sub(LEAD))
            != Err(RecvTimeoutError::Timeout)
        {
            return false;
        }
        let began = Instant::now();
        let Some(mark) = queue.mark().ok().filter(|_| began.elapsed() > LEAD / 5) else {
            return false;
        };
        thread::sleep(BACKLOG);
        mark.try_since(&mark) == Ok(None)
    };
    thread::scope(|scope| {
        let tester = thread::Builder::new().spawn_scoped(scope, test);
        let launched = launch();
        drop(returned);
        (
            launched,
            tester.is_ok_and(|tester| tester.join().unwrap_or(false)),
        )
    })
}
