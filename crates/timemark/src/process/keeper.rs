//! The thread that saves as a run goes on, and when it ends.

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::fork::PerProcess;
use crate::lock::{lock, show_waits};

const NAP: Duration = Duration::from_millis(1);
/// How long a handler waits for a keeper that is behind a lock: it says so, or uses no CPU. The
/// thread that a signal interrupted may hold it, and then nothing will ever release it.
const STALL: Duration = Duration::from_secs(2);
/// The same while it writes a file, where the system does not tell, and outside a signal handler:
/// a busy driver can hold it up for seconds.
const LONG_STALL: Duration = Duration::from_secs(30);

static KEEPER: PerProcess<Keeper> = PerProcess::new();

thread_local!(static IS_KEEPER: Cell<bool> = const { Cell::new(false) });

/// What the keeper does for one profiler.
pub(crate) trait Duty: Send + Sync {
    /// Saves if it is time, and says when it next will be.
    fn tend(&self) -> Option<Instant>;

    /// Waits, prints and saves, and then leaves the devices alone. It may be called again.
    fn end(&self, ending: &Ending);
}

/// How the process ends. It may get worse while a duty waits.
#[derive(Default)]
pub(crate) struct Ending {
    cause: OnceLock<String>,
    pub(super) status: AtomicI32,
    /// The signal that ends it, or 0.
    pub(super) signal: AtomicI32,
}

impl Ending {
    /// Whether it fails or was told to stop, so that nobody wants to wait for a device.
    pub(crate) fn is_sudden(&self) -> bool {
        self.failure(false).is_some()
    }

    /// Why the run failed. SIGTERM is how a pool ends a worker that it is done with.
    pub(crate) fn failure(&self, is_worker: bool) -> Option<String> {
        let (status, signal) = (self.status.load(SeqCst), self.signal.load(SeqCst));
        let signal = (signal != 0).then(|| signal_name(signal));
        let signal = signal.filter(|&name| !(is_worker && name == "SIGTERM"));
        (self.cause.get().cloned())
            .or(signal.map(|name| format!("{name} ended it")))
            .or((status != 0).then(|| format!("exit status {status}")))
    }
}

/// What the keeper needs of the operating system.
pub(super) struct System {
    /// Starts a thread that takes none of the program's signals.
    pub(super) spawn: fn(fn()) -> io::Result<JoinHandle<()>>,
    /// A thread's CPU time. A signal handler may ask.
    pub(super) worked: fn(&JoinHandle<()>) -> Option<Duration>,
    /// Whether the calling thread may be in a signal handler.
    pub(super) is_interrupted: fn() -> bool,
    /// Sets the handlers again, which the program may have displaced.
    pub(super) renew: fn(),
}

pub(crate) struct Keeper {
    duties: Mutex<Vec<Arc<dyn Duty>>>,
    thread: OnceLock<JoinHandle<()>>,
    system: System,
    pub(super) ending: Ending,
    /// How often it was asked to end the duties, and how many of those it has done.
    asked: AtomicU32,
    done: AtomicU32,
    is_on_disk: AtomicBool,
    is_behind_a_lock: AtomicBool,
    is_stuck: AtomicBool,
}

pub(super) fn is_this_thread() -> bool {
    IS_KEEPER.get()
}

/// Runs `write`, for which an exit waits longer.
pub(crate) fn on_disk<T>(write: impl FnOnce() -> T) -> T {
    let keeper = Keeper::get().filter(|_| is_this_thread());
    keeper.inspect(|keeper| keeper.is_on_disk.store(true, SeqCst));
    let written = write();
    keeper.inspect(|keeper| keeper.is_on_disk.store(false, SeqCst));
    written
}

impl Keeper {
    /// This process's keeper, if it runs. A signal handler may ask.
    pub(crate) fn get() -> Option<&'static Self> {
        KEEPER.get().filter(|keeper| keeper.thread.get().is_some())
    }

    pub(super) fn start(system: System) -> io::Result<&'static Self> {
        let keeper = KEEPER.get_or_init(|| Self {
            duties: Mutex::default(),
            thread: OnceLock::new(),
            system,
            ending: Ending::default(),
            asked: 0.into(),
            done: 0.into(),
            is_on_disk: false.into(),
            is_behind_a_lock: false.into(),
            is_stuck: false.into(),
        });
        let _one_at_a_time = lock(&keeper.duties);
        if keeper.thread.get().is_none() {
            let run = || KEEPER.get().into_iter().for_each(Self::run);
            _ = keeper.thread.set((keeper.system.spawn)(run)?);
        }
        Ok(keeper)
    }

    pub(super) fn add(&self, duty: Arc<dyn Duty>) {
        lock(&self.duties).push(duty);
        self.wake();
    }

    /// Makes it look at its duties again. A signal handler may call it.
    pub(crate) fn wake(&self) {
        self.thread.get().inspect(|thread| thread.thread().unpark());
    }

    pub(super) fn end_here(&self, failure: Option<String>) {
        failure.map(|cause| self.ending.cause.set(cause));
        self.each(|duty| duty.end(&self.ending));
    }

    /// Asks it to end the duties, once more if it has. A signal handler may call it.
    pub(super) fn ask(&self) {
        self.asked.fetch_add(1, SeqCst);
        self.wake();
    }

    /// For each of our exit handlers. The first asks, and those on other threads wait too.
    pub(super) fn exit(&self, status: i32) {
        if self.asked.load(SeqCst) == 0 {
            self.ending.status.store(status & 0xff, SeqCst);
            self.ask();
        }
        self.wait_out();
    }

    pub(super) fn is_ending(&self) -> bool {
        self.asked.load(SeqCst) > 0
    }

    pub(super) fn is_done(&self) -> bool {
        self.done.load(SeqCst) == self.asked.load(SeqCst)
    }

    /// Waits until it is done, or gives up on it for good.
    pub(super) fn wait_out(&self) {
        let stall = if (self.system.is_interrupted)() {
            STALL
        } else {
            LONG_STALL
        };
        if !self.is_stuck.load(SeqCst) && !self.wait(stall) {
            self.is_stuck.store(true, SeqCst);
            let note = "timemark: the program ended in the middle of a call that holds a lock, so \
                        only the last periodic save stands\n";
            #[cfg(not(any(unix, windows)))]
            eprint!("{note}");
            #[cfg(any(unix, windows))]
            // SAFETY: the text has that length. Rust's own stderr takes a lock.
            unsafe {
                libc::write(2, note.as_ptr().cast(), note.len() as _)
            };
        }
    }

    /// Whether it has done what was asked, before it stood still for `stall`.
    pub(super) fn wait(&self, stall: Duration) -> bool {
        let worked = || self.thread.get().and_then(self.system.worked);
        // Naps are counted, since the clock goes on while a process is stopped.
        let (mut seen, mut still) = (worked(), Duration::ZERO);
        while !self.is_done() {
            let is_slow = seen.is_none() || self.is_on_disk.load(SeqCst);
            if still >= if is_slow { LONG_STALL } else { stall } {
                return false;
            }
            thread::sleep(NAP);
            let has_moved = std::mem::replace(&mut seen, worked()) != seen;
            still = if has_moved && !self.is_behind_a_lock.load(SeqCst) {
                Duration::ZERO
            } else {
                still + NAP
            };
        }
        true
    }

    fn run(&'static self) {
        IS_KEEPER.set(true);
        show_waits(&self.is_behind_a_lock);
        loop {
            let (asked, mut next) = (self.asked.load(SeqCst), None);
            if asked != self.done.load(SeqCst) {
                self.each(|duty| duty.end(&self.ending));
                self.done.store(asked, SeqCst);
            } else if asked == 0 {
                self.each(|duty| next = next.into_iter().chain(duty.tend()).min());
                super::fork::without_fork(self.system.renew);
            }
            match next {
                Some(next) => thread::park_timeout(next.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
        }
    }

    fn each(&self, mut work: impl FnMut(&dyn Duty)) {
        for duty in (0..).map_while(|index| lock(&self.duties).get(index).cloned()) {
            _ = catch_unwind(AssertUnwindSafe(|| work(&*duty)));
        }
    }
}

fn signal_name(signal: i32) -> &'static str {
    match signal {
        #[cfg(any(unix, windows))]
        libc::SIGTERM => "SIGTERM",
        #[cfg(any(unix, windows))]
        libc::SIGINT => "SIGINT",
        #[cfg(any(unix, windows))]
        libc::SIGABRT => "SIGABRT",
        #[cfg(any(unix, windows))]
        libc::SIGSEGV => "SIGSEGV",
        #[cfg(any(unix, windows))]
        libc::SIGFPE => "SIGFPE",
        #[cfg(any(unix, windows))]
        libc::SIGILL => "SIGILL",
        #[cfg(unix)]
        libc::SIGBUS => "SIGBUS",
        #[cfg(unix)]
        libc::SIGHUP => "SIGHUP",
        _ => "a signal",
    }
}
