//! Leaves the signals to the child while it runs.
//!
//! A terminal sends its signals to the child too, so we only outlive those. One that a process
//! sends us is passed on.

use std::ffi::{c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::{io, mem, ptr};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::process::{self, DumpableBehavior, Pid, WaitId, WaitIdOptions};

const SIGNALS: [c_int; 7] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM];

/// The child's pid, or 0.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// The last signal that came, and one that came while there was no child to send it to.
static HEARD: AtomicI32 = AtomicI32::new(0);
static UNSENT: AtomicI32 = AtomicI32::new(0);

/// Runs `command` to its end. Gives its status, and whether we were told to stop meanwhile.
pub(super) fn run(command: &mut Command) -> io::Result<(ExitStatus, bool)> {
    let _handlers = Handlers::set();
    let mut child = command.spawn()?;
    let pid = Pid::from_child(&child);
    CHILD.store(pid.as_raw_pid(), SeqCst);
    send(UNSENT.swap(0, SeqCst));
    // It is not reaped yet, so no other process has its pid while a handler may use it.
    let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    _ = rustix::io::retry_on_intr(|| process::waitid(WaitId::Pid(pid), exited));
    CHILD.store(0, SeqCst);
    let was_stopped = [SIGINT, SIGQUIT, SIGTERM, SIGHUP].contains(&HEARD.load(SeqCst));
    Ok((child.wait()?, was_stopped))
}

/// Ends as the child did. A shell stops a script only if its command died of the signal.
pub(crate) fn end_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or_default() as u8);
    };
    // Our core would replace the child's.
    _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    action(signal, Some(libc::SIG_DFL));
    // SAFETY: it takes a plain number.
    unsafe { libc::raise(signal) };
    ExitCode::from(128 + signal as u8)
}

/// The actions that ours replaced.
struct Handlers(Vec<(c_int, libc::sigaction)>);

impl Handlers {
    fn set() -> Self {
        HEARD.store(0, SeqCst);
        UNSENT.store(0, SeqCst);
        // One that is ignored, as under `nohup`, stays so for the child.
        let is_heard = |&signal: &c_int| action(signal, None).sa_sigaction != libc::SIG_IGN;
        let ours = on_signal as *const () as libc::sighandler_t;
        let heard = SIGNALS.into_iter().filter(is_heard);
        let actions = heard.map(|signal| (signal, ours));
        // While that is ignored, a child leaves no status.
        let actions = actions.chain([(libc::SIGCHLD, libc::SIG_DFL)]);
        Self(Vec::from_iter(
            actions.map(|(signal, new)| (signal, action(signal, Some(new)))),
        ))
    }
}

impl Drop for Handlers {
    fn drop(&mut self) {
        for (signal, old) in &self.0 {
            // SAFETY: the action is one that the system gave.
            unsafe { libc::sigaction(*signal, old, ptr::null_mut()) };
        }
    }
}

extern "C" fn on_signal(signal: c_int, about: &libc::siginfo_t, _: *mut c_void) {
    HEARD.store(signal, SeqCst);
    let is_from_keyboard = about.si_code == libc::SI_KERNEL && [SIGINT, SIGQUIT].contains(&signal);
    let child = CHILD.load(SeqCst);
    // SAFETY: each of these signals has the field.
    let is_from_child = unsafe { about.si_pid() } == child;
    if child == 0 {
        UNSENT.store(signal, SeqCst);
    } else if !is_from_keyboard && !is_from_child {
        send(signal);
    }
}

fn send(signal: c_int) {
    let child = CHILD.load(SeqCst);
    if child > 0 && signal != 0 {
        // SAFETY: it takes plain numbers.
        unsafe { libc::kill(child, signal) };
    }
}

/// Returns the action that `signal` had, and gives it the handler `new`.
fn action(signal: c_int, new: Option<libc::sighandler_t>) -> libc::sigaction {
    // SAFETY: zeros are an action, and the pointers are to locals or null.
    unsafe {
        let mut old = mem::zeroed();
        let new = new.map(|handler| libc::sigaction {
            sa_sigaction: handler,
            sa_flags: libc::SA_RESTART | libc::SA_SIGINFO,
            ..old
        });
        let new = new.as_ref().map_or(ptr::null(), ptr::from_ref);
        libc::sigaction(signal, new, &mut old);
        old
    }
}
