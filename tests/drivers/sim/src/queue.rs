use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use crate::{lock, now};

/// An in-order queue. Clones share it.
///
/// No thread runs it: each look works out how far it has come by now. So work takes exactly its
/// stated time, however loaded the machine is.
#[derive(Clone, Default)]
pub struct Queue(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Each step, with the time at which it was enqueued.
    steps: VecDeque<(Duration, Step)>,
    finished_steps: u64,
    /// While set, new steps count as enqueued then.
    batch_at: Option<Duration>,
    /// The clocks at the end of the last finished step.
    times: Times,
}

enum Step {
    Work(Duration),
    Effect(Box<dyn FnOnce(Times) + Send>),
    /// Gives the time at which it opened, once it has.
    Hold(Arc<dyn Fn() -> Option<Duration> + Send + Sync>),
}

/// A queue's clocks at one point in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// When the queue got there, on the clock of [`now`].
    pub at: Duration,
    /// All the work that the queue had done by then.
    pub busy: Duration,
}

/// A point in a queue.
#[derive(Clone, Debug)]
pub struct Stamp {
    queue: Queue,
    times: Arc<OnceLock<Times>>,
}

impl Queue {
    /// Enqueues work that takes `duration`.
    pub fn work(&self, duration: Duration) {
        self.push(Step::Work(duration));
    }

    /// Enqueues `effect`, which takes no time and must not use this queue. It runs at the first
    /// look after the queue has got there.
    pub fn effect(&self, effect: impl FnOnce(Times) + Send + 'static) {
        self.push(Step::Effect(Box::new(effect)));
    }

    /// Enqueues a stamp.
    pub fn stamp(&self) -> Stamp {
        let times = Arc::new(OnceLock::new());
        let slot = Arc::clone(&times);
        self.effect(move |times| _ = slot.set(times));
        let queue = self.clone();
        Stamp { queue, times }
    }

    /// Enqueues a gate, which holds later steps until a look finds `is_open` true.
    pub fn hold(&self, is_open: impl Fn() -> bool + Send + Sync + 'static) {
        self.push(Step::Hold(Arc::new(move || is_open().then(now))));
    }

    /// Makes later steps wait for `stamp`, and start the moment that it is reached.
    pub fn follow(&self, stamp: &Stamp) {
        if stamp.queue != *self {
            let stamp = stamp.clone();
            self.push(Step::Hold(Arc::new(move || Some(stamp.times()?.at))));
        }
    }

    /// Enqueues a host function: it runs on another thread, and holds later steps meanwhile.
    pub fn host_function(&self, function: impl FnOnce() + Send + 'static) {
        let reached = self.stamp();
        let returned = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&returned);
        self.hold(move || seen.load(Ordering::Acquire));
        thread::spawn(move || {
            reached.wait();
            function();
            returned.store(true, Ordering::Release);
        });
    }

    /// Takes all that `enqueue` adds as enqueued at one moment, however slow the host is.
    pub fn batch(&self, enqueue: impl FnOnce()) {
        lock(&self.0).batch_at = Some(now());
        enqueue();
        lock(&self.0).batch_at = None;
    }

    /// How many steps have not finished.
    pub fn pending(&self) -> usize {
        self.advance();
        lock(&self.0).steps.len()
    }

    /// Blocks until everything enqueued so far has finished.
    pub fn wait(&self) {
        self.stamp().wait();
    }

    fn push(&self, step: Step) {
        let mut state = lock(&self.0);
        let enqueued = state.batch_at.unwrap_or_else(now);
        state.steps.push_back((enqueued, step));
        drop(state);
        self.advance();
    }

    fn advance(&self) {
        let mut state = lock(&self.0);
        while let Some((enqueued, step)) = state.steps.front() {
            let mut times = state.times;
            times.at = times.at.max(*enqueued);
            match step {
                Step::Work(duration) if times.at + *duration > now() => return,
                Step::Work(duration) => {
                    times.at += *duration;
                    times.busy += *duration;
                }
                Step::Effect(_) => {}
                Step::Hold(opened) => {
                    // Asked without the lock, because it may look at other queues.
                    let (opened, place) = (Arc::clone(opened), state.finished_steps);
                    drop(state);
                    let Some(at) = opened() else {
                        return;
                    };
                    state = lock(&self.0);
                    if state.finished_steps != place {
                        continue;
                    }
                    times.at = times.at.max(at);
                }
            }
            state.times = times;
            state.finished_steps += 1;
            if let Some((_, Step::Effect(effect))) = state.steps.pop_front() {
                effect(times);
            }
        }
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}

impl Stamp {
    /// The queue that it is in.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// The queue's clocks at the stamp, or `None` until it gets there.
    pub fn times(&self) -> Option<Times> {
        if self.times.get().is_none() {
            self.queue.advance();
        }
        self.times.get().copied()
    }

    /// Blocks until the queue gets there.
    pub fn wait(&self) -> Times {
        loop {
            match self.times() {
                Some(times) => return times,
                None => thread::sleep(Duration::from_micros(20)),
            }
        }
    }
}
