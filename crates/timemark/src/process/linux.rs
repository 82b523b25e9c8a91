//! The handlers of exit and of the signals that end a program.
//!
//! We take a signal only while its action is the default. The thread that it interrupts then stands
//! still while the keeper saves, and the process dies of the same signal.

use std::ffi::{c_int, c_void};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, process, ptr};

use super::fork::PerProcess;
use super::keeper::Keeper;

const SIGNALS: [c_int; 4] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGABRT];
/// Only `timemark run` takes these, since it has no other way to give a crash its table.
const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];
/// After this the interrupted thread goes on, since it may hold what the keeper waits for.
const SHORT_STALL: Duration = Duration::from_millis(100);

/// The thread that ends the process after a signal, whatever becomes of the others, and our pid.
static KILLER: PerProcess<Option<(JoinHandle<()>, u32)>> = PerProcess::new();

/// It runs after all exit handlers and static destructors, which may have recorded more.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_LAST: extern "C" fn() = {
    extern "C" fn at_last() {
        if let Some(keeper) = Keeper::get() {
            keeper.ask();
            keeper.wait_out();
        }
    }
    at_last
};

pub(super) fn spawn(run: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
    stay_loaded();
    // A thread inherits the mask.
    without_signals(|| thread::Builder::new().name("timemark".into()).spawn(run))
}

pub(super) fn worked(thread: &JoinHandle<()>) -> Option<Duration> {
    // SAFETY: the thread is not joined, the pointers are to locals, and zeros are a `timespec`.
    unsafe {
        let (mut clock, mut time) = (0, mem::zeroed::<libc::timespec>());
        let is_known = libc::pthread_getcpuclockid(thread.as_pthread_t() as _, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0;
        is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// A handler runs with its own signal blocked.
pub(super) fn is_interrupted() -> bool {
    // SAFETY: the pointer is to a local, and zeros are a set.
    unsafe {
        let mut blocked = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        (1..32).any(|signal| libc::sigismember(&blocked, signal) == 1)
    }
}

pub(super) fn watch_exit() {
    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        if let Some(keeper) = Keeper::get() {
            keeper.exit(status);
            // A signal came first, and the program went on only so that the keeper could.
            die_if_signalled(keeper);
        }
    }

    std::hint::black_box(&AT_LAST);
    // A handler that called `exit` now would wait for the lock that this takes.
    without_signals(|| {
        #[cfg(target_env = "gnu")]
        {
            unsafe extern "C" {
                safe fn on_exit(run: extern "C" fn(c_int, *mut c_void), with: *mut c_void)
                -> c_int;
            }
            on_exit(at_exit, ptr::null_mut());
        }
        #[cfg(not(target_env = "gnu"))]
        {
            extern "C" fn with_no_status() {
                at_exit(0, ptr::null_mut());
            }
            // SAFETY: the handler stays loaded.
            unsafe { libc::atexit(with_no_status) };
        }
    });
}

pub(super) fn watch_signals() {
    // The first process of a container ignores a signal that has the default action.
    let start = || (process::id() != 1).then(|| spawn(Box::new(kill_when_saved)).ok())?;
    if KILLER
        .get_or_init(|| start().zip(Some(process::id())))
        .is_none()
    {
        return;
    }
    let faults = FAULTS.into_iter().filter(|_| super::run::is_injected());
    for signal in SIGNALS.into_iter().chain(faults) {
        if action(signal, None).sa_sigaction == libc::SIG_DFL {
            let old = action(signal, Some(&handled_by(our_handler())));
            // Another thread has just set its own.
            if old.sa_sigaction != libc::SIG_DFL {
                action(signal, Some(&old));
            }
        }
    }
}

fn our_handler() -> libc::sighandler_t {
    on_signal as *const () as libc::sighandler_t
}

extern "C" fn on_signal(signal: c_int) {
    // SAFETY: it is this thread's own.
    let errno = unsafe { *libc::__errno_location() };
    // Else a handler of the program calls the one that it replaced, and decides for itself.
    // But a fault is handed on only to end the process, and would come again for ever.
    if action(signal, None).sa_sigaction == our_handler() || FAULTS.contains(&signal) {
        end_by(signal);
    }
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

fn end_by(signal: c_int) {
    // A child has neither thread, even one of `vfork`, which shares our memory.
    let killer = KILLER.get().and_then(Option::as_ref);
    let killer = killer.filter(|(_, pid)| *pid == process::id());
    let (Some((killer, _)), Some(keeper)) = (killer, Keeper::get()) else {
        return die(signal);
    };
    let is_first = (keeper.ending.signal).compare_exchange(0, signal, SeqCst, SeqCst) == Ok(0);
    // Another thread's handler may have come first, and not have asked yet.
    if is_first || keeper.is_done() {
        keeper.ask();
    }
    if signal == libc::SIGABRT || FAULTS.contains(&signal) {
        // The thread cannot go on from these.
        keeper.wait_out();
        return die(signal);
    }
    killer.thread().unpark();
    if keeper.wait(SHORT_STALL) {
        die_if_signalled(keeper);
    }
}

fn kill_when_saved() {
    loop {
        thread::park();
        if let Some(keeper) = Keeper::get() {
            die_if_signalled(keeper);
        }
    }
}

fn die_if_signalled(keeper: &Keeper) {
    let signal = keeper.ending.signal.load(SeqCst);
    if signal != 0 {
        keeper.wait_out();
        die(signal);
    }
}

fn die(signal: c_int) {
    action(signal, Some(&handled_by(libc::SIG_DFL)));
    // SAFETY: the pointers are to locals or null, and zeros are an empty set.
    unsafe {
        let mut only = mem::zeroed();
        libc::sigaddset(&mut only, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
        libc::raise(signal);
    }
}

fn handled_by(handler: libc::sighandler_t) -> libc::sigaction {
    libc::sigaction {
        sa_sigaction: handler,
        sa_flags: libc::SA_RESTART | libc::SA_ONSTACK,
        // SAFETY: zeros are an action.
        ..unsafe { mem::zeroed() }
    }
}

/// Returns the action that `signal` had, and gives it the `new` one.
fn action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: the pointers are to live actions or null, and zeros are an action.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the pointers are to locals or null, and zeros are an empty set.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        let done = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        done
    }
}

/// Our handlers and threads must outlive a `dlclose` of the library that holds them.
fn stay_loaded() {
    // SAFETY: zeros are a `Dl_info`, and its name is the loader's own.
    unsafe {
        let mut library = mem::zeroed();
        if libc::dladdr(stay_loaded as *const c_void, &mut library) != 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            libc::dlopen(library.dli_fname, flags);
        }
    }
}
