//! What a process's tracers and callbacks share, and the ways from CUPTI to the sinks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, RwLock, TryLockError};
use std::{mem, ptr};

use timemark_core::lock::{HotLock, lock};
use timemark_core::{Error, Moment, Result};
use timemark_cuda_sys::cupti::{self as sys, Cupti};

use super::calls::Call;
use super::clock::Reading;
use super::error::{checked, clock_jumped, dropped, panicked};
use super::graphs::Graphs;
use super::hazards::Hazards;
use super::log::Log;
use super::reader::Reader;
use super::record::Record;

/// Set before the first subscription.
pub(super) static LIBRARY: OnceLock<Library> = OnceLock::new();
/// Null, or a leaked hub.
static CURRENT: AtomicPtr<Hub> = AtomicPtr::new(ptr::null_mut());

pub(super) struct Library {
    pub(super) cupti: &'static Cupti,
    /// By their callbacks' ids.
    pub(super) calls: Vec<Option<Call>>,
    /// The other events to hear, and who hears all.
    pub(super) resources: &'static [u32],
    pub(super) on_event: sys::Callback,
}

/// The tracers, counted.
#[derive(Default)]
pub(super) struct Users {
    pub(super) tracers: usize,
    /// How many of them want activities now.
    pub(super) recording: usize,
    /// How many of them are in a long pause.
    pub(super) resting: usize,
    /// How many more steps may pass in trying to leave, and whether this one had a launch to try in.
    pub(super) tries: u8,
    pub(super) has_had_a_chance: bool,
    /// We have made way for another tool.
    pub(super) is_aside: bool,
    /// Records are wanted and cannot be had. The reader knows why.
    pub(super) is_refused: bool,
    /// Whether CUPTI has our callbacks for buffers.
    pub(super) is_registered: bool,
}

#[derive(Default)]
pub(super) struct Hub {
    pub(super) reader: Mutex<Reader>,
    pub(super) graphs: Mutex<Graphs>,
    pub(super) log: HotLock<Log>,
    /// Whether CUPTI may make a record of a launch that begins now.
    pub(super) is_logging: AtomicBool,
    /// Set while records must wait for the driver to start.
    pub(super) awaits_driver: AtomicBool,
    pub(super) users: Mutex<Users>,
    pub(super) hazards: Mutex<Hazards>,
    /// Whether we are CUPTI's subscriber. While we are not, nothing else may call it.
    pub(super) is_attached: AtomicBool,
    /// Read across calls of CUPTI's from outside its callbacks, and written to leave it.
    pub(super) attachment: RwLock<()>,
    /// How often a subscription has ended. CUPTI's numbers may change with each.
    pub(super) detachments: AtomicU32,
    /// The next launch that can should leave CUPTI.
    pub(super) wants_to_leave: AtomicBool,
    /// A thread of a backward pass has launched in this step, and may still be at work.
    pub(super) autograd_has_run: AtomicBool,
    /// The address of the context of the latest launch, or 0.
    pub(super) context: AtomicUsize,
    described: OnceLock<()>,
}

/// Runs a callback's body. No panic leaves it, since that would abort the program.
#[inline]
pub(super) fn guarded(body: impl FnOnce(&Hub, &Library)) {
    let run = || LIBRARY.get().map(|library| body(Hub::current(), library));
    if catch_unwind(AssertUnwindSafe(run)).is_err() {
        _ = catch_unwind(|| Hub::current().lose(&panicked()));
    }
}

impl Hub {
    /// This process's. A forked child gets a new one, since another thread may have held a lock.
    #[inline]
    pub(super) fn current() -> &'static Self {
        // SAFETY: it is null or leaked.
        unsafe { CURRENT.load(Acquire).as_ref() }.unwrap_or_else(Self::create)
    }

    #[cold]
    fn create() -> &'static Self {
        #[cfg(unix)]
        {
            type Handler = Option<extern "C" fn()>;
            unsafe extern "C" {
                safe fn pthread_atfork(before: Handler, parent: Handler, child: Handler) -> i32;
            }
            extern "C" fn disown() {
                CURRENT.store(ptr::null_mut(), Relaxed);
            }
            pthread_atfork(None, None, Some(disown));
        }
        let new = Box::into_raw(Box::default());
        if (CURRENT.compare_exchange(ptr::null_mut(), new, AcqRel, Relaxed)).is_err() {
            // SAFETY: another thread was first, so no other has seen this box.
            drop(unsafe { Box::from_raw(new) });
        }
        Self::current()
    }

    /// Describes the devices once. The driver may be called at the entry of one of its own calls,
    /// which holds none of its locks, but not while it hands records back.
    #[inline]
    pub(super) fn describe_devices(&self) {
        self.described.get_or_init(|| {
            let devices =
                crate::device::devices().map(|all| all.into_iter().map(Arc::new).collect());
            lock(&self.reader).devices = Some(devices);
        });
    }

    /// Changes what is known of graphs, and tells the sinks what comes of it.
    pub(super) fn change_graphs(&self, change: impl FnOnce(&mut Graphs)) {
        let mut graphs = lock(&self.graphs);
        change(&mut graphs);
        if !graphs.news.is_empty() {
            drop(graphs);
            let reader = lock(&self.reader);
            let news = mem::take(&mut lock(&self.graphs).news);
            reader.sinks.announce(news);
        }
    }

    pub(super) fn lose(&self, why: &Error) {
        lock(&self.reader).lose(why);
    }

    /// Reads a buffer's records, for the next [`settle`](Self::settle).
    ///
    /// # Safety
    ///
    /// `buffer` has `valid_bytes` of records.
    pub(super) unsafe fn read(
        &self,
        cupti: &Cupti,
        buffer: *mut u8,
        valid_bytes: usize,
    ) -> Result<()> {
        let reading = Reading::take(cupti)?;
        let (reader, mut raw) = (&mut *lock(&self.reader), ptr::null_mut());
        if reader.clock.follow(reading) {
            reader.suspects_another_tool = true;
            reader.lose(&clock_jumped());
        }
        loop {
            // SAFETY: the caller's promise, and `raw` is null or the call's last answer.
            match unsafe { cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &mut raw) } {
                Err(end) if end.status == Some(sys::CUPTI_ERROR_MAX_LIMIT_REACHED) => return Ok(()),
                outcome => checked(cupti, outcome)?,
            }
            // SAFETY: it points at a record in the buffer.
            let record = unsafe { Record::read(raw, &mut reader.names) };
            reader.records.extend(record);
        }
    }

    /// Hands the sinks what was read and what was lost, and tells them how far that is complete.
    pub(super) fn settle(&self, cupti: &Cupti) {
        // Taken first: whatever was launched before it is by now in a buffer, or counted as dropped.
        let returned = self.log.lock().returned_before();
        let loss = self.count_dropped(cupti);
        let mut reader = lock(&self.reader);
        loss.inspect_err(|why| reader.lose(why)).ok();
        reader.repeat_refusal();
        let (news, capturing) = {
            let mut graphs = lock(&self.graphs);
            (mem::take(&mut graphs.news), graphs.capturing_since())
        };
        reader.sinks.announce(news);
        let delivered = {
            let mut log = self.log.lock();
            reader.take(&mut log);
            log.delivered_before().min(returned)
        };
        reader.join();
        let holds = [reader.retire(delivered), capturing].into_iter().flatten();
        (reader.sinks).complete_before(holds.fold(returned, Moment::min));
    }

    fn count_dropped(&self, cupti: &Cupti) -> Result<()> {
        if !self.has_made_records() || !self.is_attached.load(SeqCst) {
            return Ok(());
        }
        let mut count = 0;
        // SAFETY: the pointer is to a local, and no context means the one queue of all records.
        checked(cupti, unsafe {
            cupti.cuptiActivityGetNumDroppedRecords(ptr::null_mut(), 0, &mut count)
        })?;
        (count == 0).then_some(()).ok_or_else(|| dropped(count))
    }

    /// Until then CUPTI's records are left alone, since the driver may not have started.
    fn has_made_records(&self) -> bool {
        self.described.get().is_some()
    }

    pub(super) fn flush(&self, cupti: &Cupti, forced: bool) -> Result<()> {
        match self.attachment.try_read() {
            // Whoever is leaving flushes, and may be waiting for the callback that this is in.
            Err(TryLockError::WouldBlock) if !forced => Ok(()),
            Err(TryLockError::WouldBlock) => {
                let _attachment = self.attachment.read();
                self.flush_held(cupti, forced)
            }
            _attachment => self.flush_held(cupti, forced),
        }
    }

    /// For one who holds the attachment's lock.
    pub(super) fn flush_held(&self, cupti: &Cupti, forced: bool) -> Result<()> {
        let (returned, has_lent) = {
            let log = self.log.lock();
            (log.returned_before(), log.has_lent())
        };
        let flags = if forced {
            sys::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED
        } else {
            0
        };
        let may_have_records = has_lent || self.is_logging.load(Relaxed);
        let flushed = match may_have_records && self.is_attached.load(SeqCst) {
            // SAFETY: the call takes a plain number.
            true => checked(cupti, unsafe { cupti.cuptiActivityFlushAll(flags) }),
            false => Ok(()),
        };
        if forced && flushed.is_ok() {
            lock(&self.graphs).pass_open_captures();
            self.log.lock().write_off(returned);
        }
        self.settle(cupti);
        flushed
    }
}
