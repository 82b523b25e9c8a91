//! `cuptiFinalize`, and the orders of calls in which it loses a job.

use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::{fs, process};

use timemark_sim::{Stamp, add, count, lock, setting};

use super::{activity, callbacks, exports};
use crate::status::Fault;
use crate::stream;

/// What has happened since CUPTI came into the process.
#[derive(Default)]
struct Stay {
    /// The one that has CUPTI's thread.
    process: u32,
    /// Without the threads of a backward pass, unless they replay.
    launchers: Vec<ThreadId>,
    has_unrecorded_replay: bool,
    last_replay: Option<Stamp>,
}

static STAY: Mutex<Option<Stay>> = Mutex::new(None);

thread_local! {
    static IS_AUTOGRAD: bool =
        fs::read("/proc/thread-self/comm").is_ok_and(|name| name.starts_with(b"pt_autograd"));
}

/// Any call brings CUPTI in.
pub(super) fn enter() {
    lock(&STAY).get_or_insert_with(|| {
        add("cupti", 1);
        Stay {
            process: process::id(),
            ..Stay::default()
        }
    });
}

pub(super) fn is_inherited() -> bool {
    lock(&STAY)
        .as_ref()
        .is_some_and(|stay| stay.process != process::id())
}

pub(super) fn launched() {
    if let Some(stay) = &mut *lock(&STAY) {
        let thread = thread::current().id();
        if !IS_AUTOGRAD.with(|it| *it) && !stay.launchers.contains(&thread) {
            stay.launchers.push(thread);
        }
    }
}

pub(super) fn replayed(is_recorded: bool, stamp: impl FnOnce() -> Stamp) {
    if let Some(stay) = &mut *lock(&STAY) {
        stay.has_unrecorded_replay |= !is_recorded;
        stay.last_replay = Some(stamp());
        stay.launchers
            .extend(IS_AUTOGRAD.with(|it| it.then(|| thread::current().id())));
    }
}

pub(super) fn has_other_tool() -> bool {
    let tool = setting("OTHER_TOOL").unwrap_or(0.0);
    tool > 1.0 && count("calls.cuptiFinalize") == 0 || tool > 0.0 && tool <= 1.0
}

exports! {
    fn cuptiFinalize() {
        let is_restart = is_inherited() && count("calls.cuInit") == 0;
        if setting("OTHER_TOOL") > Some(1.0) {
            activity::lose_a_buffer();
        }
        let is_subscribers = callbacks::is_subscribed();
        let is_in_place = callbacks::finalize();
        let is_flushed = activity::finalize();
        let stay = lock(&STAY).take().unwrap_or_default();
        add("cupti", -1);
        let is_capturing = stream::all().iter().any(|stream| lock(&stream.capture).is_some());
        let is_shared = stay.launchers.iter().any(|&other| other != thread::current().id());
        let is_shared = is_shared || IS_AUTOGRAD.with(|it| *it);
        // After another tool, the framework keeps its threads from launching kernels.
        let is_shared = is_shared && (is_subscribers || stay.last_replay.is_some());
        let is_running = stay.last_replay.is_some_and(|stamp| stamp.times().is_none());
        let faults = [
            (!cfg!(feature = "recent"), "an old CUPTI is finalized"),
            (!is_in_place, "CUPTI is finalized outside an exit callback"),
            (!is_flushed, "CUPTI is finalized with records on, or not flushed"),
            (is_capturing, "CUPTI is finalized during a capture"),
            (is_shared, "CUPTI is finalized, and another thread launches"),
            (stay.has_unrecorded_replay, "CUPTI is finalized after a replay with records off"),
            (is_running, "CUPTI is finalized under a running graph"),
        ];
        let fault = faults.into_iter().find(|(is_so, _)| *is_so && !is_restart);
        fault.map_or(Ok(()), |(_, what)| Err(Fault::UNKNOWN.blame(what)))
    }
}
