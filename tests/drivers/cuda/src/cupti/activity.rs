//! The buffers of records.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::{ptr, slice};

use timemark_sim::{Queue, add, count, lock, setting};

use super::record::{Record, Work, bytes_of};
use super::{callbacks, exports};
use crate::status::{Fault, Handle, give};
use crate::stream::Stream;

/// Added to the id of the stream that a graph was launched on, for every other node.
const BRANCH: u32 = 1000;

type Request = unsafe extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
type Complete = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

struct Buffer {
    start: *mut u8,
    bytes: usize,
    used_bytes: usize,
    records: Vec<Record>,
    /// The thread that fills it, until it is full.
    thread: Option<ThreadId>,
}

// SAFETY: the client lent the memory to the whole library.
unsafe impl Send for Buffer {}

static CLIENT: Mutex<Option<(Request, Complete)>> = Mutex::new(None);
static KINDS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
/// Locked while the client is called back, which is the hardest on the client's own locks.
static BUFFERS: Mutex<Vec<Buffer>> = Mutex::new(Vec::new());
static DROPPED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The device and the stream of this thread's latest launch.
    static LAUNCH: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    /// The id of the node that this thread is launching, or 0.
    static NODE: Cell<u64> = const { Cell::new(0) };
}

/// Notes that the work which this thread enqueues next is launched on `stream`.
pub(crate) fn launching(stream: &Stream) {
    LAUNCH.set((stream.context.device as u32, stream.id));
}

/// Runs `launch`, whose work is the graph's node of this id.
pub(crate) fn replaying(node: u64, launch: impl FnOnce()) {
    let outer = NODE.replace(node);
    launch();
    NODE.set(outer);
}

/// Runs `enqueue`, and makes a record of the work that it adds to `steps`.
pub(crate) fn traced(steps: &Queue, work: Work, enqueue: impl FnOnce()) {
    let ((device, stream), node) = (LAUNCH.get(), NODE.get());
    let is_recorded = lock(&KINDS).contains(&work.kind());
    super::leaving::launched();
    if node != 0 {
        super::leaving::replayed(is_recorded, || steps.stamp());
    }
    if !is_recorded {
        enqueue();
        if node != 0 {
            overwrite(node, steps);
        }
        return;
    }
    let before = steps.stamp();
    enqueue();
    if setting("DROP_RECORDS") > Some(0.0) {
        DROPPED.fetch_add(1, SeqCst);
        return;
    }
    if setting("STEAL_RECORDS") > Some(0.0) {
        return;
    }
    let parts = setting("RECORDS_PER_KERNEL").unwrap_or(1.0) as u64;
    add("records", parts as i64);
    let whole = Record {
        work,
        device,
        stream: stream + node as u32 % 2 * BRANCH,
        correlation: callbacks::correlation(),
        stamps: [before, steps.stamp()],
        part: (0, parts),
        node,
        later_end: None,
    };
    let (thread, mut buffers) = (thread::current().id(), lock(&BUFFERS));
    for part in 0..parts {
        append(
            &mut buffers,
            thread,
            Record {
                part: (part, parts),
                ..whole.clone()
            },
        );
    }
}

/// Borrows a buffer that the client never sees again, as when another tool's callbacks take over.
pub(super) fn lose_a_buffer() {
    if let Some((request, _)) = *lock(&CLIENT) {
        // SAFETY: the client gave the callback.
        unsafe { request(&mut ptr::null_mut(), &mut 0, &mut 0) };
    }
}

/// Ends all, and returns whether records were off and flushed.
pub(super) fn finalize() -> bool {
    let was_off = std::mem::take(&mut *lock(&KINDS)).is_empty();
    // Another thread's launch may have come after the flush.
    let (mut buffers, own) = (lock(&BUFFERS), Some(thread::current().id()));
    let was_flushed = buffers.drain(..).all(|buffer| buffer.thread != own);
    *lock(&CLIENT) = None;
    was_off && was_flushed
}

/// An unrecorded replay writes its end over that of the last recorded one, if that is still here.
fn overwrite(node: u64, steps: &Queue) {
    let mut buffers = lock(&BUFFERS);
    let records = buffers.iter_mut().flat_map(|buffer| &mut buffer.records);
    if let Some(last) = records.rev().find(|record| record.node == node) {
        last.later_end = Some(steps.stamp());
    }
}

fn append(buffers: &mut Vec<Buffer>, thread: ThreadId, record: Record) {
    let size = bytes_of(record.work.kind());
    if let Some(own) = (buffers.iter_mut().rev()).find(|buffer| buffer.thread == Some(thread)) {
        if own.used_bytes + size <= own.bytes {
            own.used_bytes += size;
            return own.records.push(record);
        }
        own.thread = None;
        // CUPTI's own thread does this.
        hand_back(buffers, |buffer| {
            buffer.thread.is_none() && buffer.is_complete()
        });
    }
    // Another thread may have just finalized.
    let Some((request, _)) = *lock(&CLIENT) else {
        return;
    };
    let (mut start, mut bytes) = (ptr::null_mut(), 0);
    // SAFETY: the client gave the callback.
    unsafe { request(&mut start, &mut bytes, &mut 0) };
    assert!(
        start.cast::<u64>().is_aligned() && bytes >= size,
        "a bad buffer"
    );
    let (records, thread) = (vec![record], Some(thread));
    buffers.push(Buffer {
        start,
        bytes,
        used_bytes: size,
        records,
        thread,
    });
}

impl Buffer {
    fn is_complete(&self) -> bool {
        (self.records.iter().rev()).all(|record| record.stamps[1].times().is_some())
    }
}

/// The newest first, since CUPTI promises no order.
fn hand_back(buffers: &mut Vec<Buffer>, is_due: impl Fn(&mut Buffer) -> bool) {
    for buffer in Vec::from_iter(buffers.extract_if(.., is_due)).iter().rev() {
        // SAFETY: the client lent this memory.
        let bytes = unsafe { slice::from_raw_parts_mut(buffer.start, buffer.bytes) };
        let clock_ns = super::clock_at_start_ns();
        let write = |at, record: &Record| at + record.write(&mut bytes[at..], clock_ns);
        let valid = buffer.records.iter().fold(0, write);
        let (_, complete) = lock(&CLIENT).expect("a client lent the buffer");
        // SAFETY: the client gave the callback.
        unsafe { complete(ptr::null_mut(), 0, buffer.start, buffer.bytes, valid) };
    }
}

/// Not through `exports`, whose counting would be most of a test of volume.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityGetNextRecord(
    buffer: *mut u8,
    valid_bytes: usize,
    record: &mut *mut u8,
) -> std::ffi::c_int {
    // SAFETY: a record begins with its kind.
    let last_kind = unsafe { record.cast::<u32>().as_ref() };
    let at = last_kind.map_or(0, |&kind| record.addr() - buffer.addr() + bytes_of(kind));
    if at >= valid_bytes {
        return Fault::NO_MORE_RECORDS.code();
    }
    *record = buffer.wrapping_add(at);
    0
}

exports! {
    fn cuptiActivityRegisterCallbacks(request: Request, complete: Complete) {
        if !callbacks::is_subscribed() {
            return Err(Fault::INVALID_VALUE.blame("another tool's records may be taken from it"));
        }
        if count("calls.cuInit") == 0 {
            return Err(Fault::NOT_INITIALIZED.blame("a child that is forked now may hang"));
        }
        *lock(&CLIENT) = Some((request, complete));
        Ok(())
    }

    fn cuptiActivityEnable(kind: u32) {
        lock(&CLIENT).ok_or_else(|| Fault::INVALID_VALUE.blame("records, and no buffers"))?;
        lock(&KINDS).insert(kind);
        Ok(())
    }

    fn cuptiActivityDisable(kind: u32) {
        lock(&KINDS).remove(&kind);
        Ok(())
    }

    fn cuptiActivityFlushAll(forced: u32) {
        if super::leaving::is_inherited() {
            return Err(Fault::UNKNOWN.blame("a flush in a forked child, which would never return"));
        }
        hand_back(&mut lock(&BUFFERS), |buffer| forced == 1 || buffer.is_complete());
        Ok(())
    }

    fn cuptiActivityGetNumDroppedRecords(_context: Handle, _stream: u32, out: Option<&mut usize>) {
        give(out, DROPPED.swap(0, SeqCst))
    }
}
