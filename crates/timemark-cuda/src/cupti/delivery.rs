//! Lends CUPTI its buffers, and hands their records to the sinks.
//!
//! A launch takes its record's place in a buffer at once, and CUPTI holds the buffer until all the
//! work in it has run. Each thread may have its own. So the records are complete up to the moment
//! at which the oldest buffer that is still out was lent.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use timemark_core::{KernelRecord, KernelSink, Position, Result};
use timemark_cuda_sys::CUcontext;
use timemark_cuda_sys::cupti::{CUPTI_ERROR_MAX_LIMIT_REACHED, Cupti};

use super::calls::{CUPTI, GRAPH_LAUNCHES, latest_order, order_of};
use super::error::{checked, dropped};
use super::record::{Names, Record};
use crate::lock::lock;

/// About 2,400 kernels. A larger buffer would hold their records back for longer.
const BUFFER_BYTES: usize = 512 << 10;
/// In `u64`s, because CUPTI wants its buffers aligned to 8 bytes.
type Buffer = [u64; BUFFER_BYTES / 8];

/// The buffers that are out, by address, each with the latest order when it was lent. Apart from
/// [`SINKS`], so that a launch never waits while records are read.
static LENT: Mutex<BTreeMap<usize, u64>> = Mutex::new(BTreeMap::new());
static SINKS: LazyLock<Mutex<Sinks>> = LazyLock::new(Mutex::default);
/// The order before which every record has come back.
static COMPLETE: AtomicU64 = AtomicU64::new(1);

#[derive(Default)]
struct Sinks {
    /// Each with CUPTI's number for its device.
    all: Vec<(u32, Arc<dyn KernelSink>)>,
    names: Names,
}

pub(super) fn add_sink(device: u32, sink: Arc<dyn KernelSink>) {
    lock(&SINKS).all.push((device, sink));
}

pub(super) fn remove_sink(sink: &Arc<dyn KernelSink>) {
    (lock(&SINKS).all).retain(|(_, other)| !Arc::ptr_eq(other, sink));
}

pub(super) fn has_delivered(order: u64) -> bool {
    order < COMPLETE.load(Relaxed)
}

/// Tells the sinks what was dropped, and how far the records are complete.
pub(super) fn announce(cupti: &Cupti) {
    // Read first: whatever was launched before it is by now in a buffer, or counted as dropped.
    let latest = latest_order();
    let oldest = lock(&LENT).values().copied().min();
    let complete = oldest.map_or(latest, |oldest| oldest.min(latest));
    COMPLETE.fetch_max(complete, Relaxed);
    let mut count = 0;
    // SAFETY: the pointer is to a local, and no context means the one queue of all records.
    let asked = unsafe { cupti.cuptiActivityGetNumDroppedRecords(ptr::null_mut(), 0, &mut count) };
    let loss = (checked(cupti, asked).err()).or_else(|| (count > 0).then(|| dropped(count)));
    for (_, sink) in &lock(&SINKS).all {
        loss.iter().for_each(|why| sink.lose(why.clone()));
        sink.complete_before(complete);
    }
}

/// Stops waiting for the buffers lent before `order`, which a forced flush did not bring back.
/// They are empty, or went to a tool that has registered callbacks of its own.
pub(super) fn write_off(order: u64) {
    let mut lent = lock(&LENT);
    let stale = lent.values_mut().filter(|since| **since < order);
    stale.for_each(|since| *since = order);
}

/// # Safety
///
/// CUPTI calls it, with three places to write to.
pub(super) unsafe extern "system" fn lend(
    buffer: *mut *mut u8,
    bytes: *mut usize,
    most_records: *mut usize,
) {
    // It never refuses: CUPTI before 12.9 crashes if it gets no buffer.
    let new = Box::into_raw(Box::<Buffer>::new_zeroed()).cast::<u8>();
    lock(&LENT).insert(new.addr(), latest_order());
    // SAFETY: the caller's promise. 0 records means as many as fit.
    unsafe { (*buffer, *bytes, *most_records) = (new, BUFFER_BYTES, 0) };
}

/// # Safety
///
/// CUPTI calls it, once, with a buffer that has `valid_bytes` of records.
pub(super) unsafe extern "system" fn take_back(
    _context: CUcontext,
    _stream: u32,
    buffer: *mut u8,
    _bytes: usize,
    valid_bytes: usize,
) {
    // Another tool may have lent it, before our callbacks took the place of its own.
    let is_ours = lock(&LENT).contains_key(&buffer.addr());
    let cupti = CUPTI.wait();
    // SAFETY: the caller's promise.
    unsafe { lock(&SINKS).deliver(cupti, buffer, valid_bytes) };
    if is_ours {
        lock(&LENT).remove(&buffer.addr());
        // SAFETY: `lend` made it, and CUPTI is done with it.
        drop(unsafe { Box::from_raw(buffer.cast::<Buffer>()) });
    }
    announce(cupti);
}

impl Sinks {
    /// # Safety
    ///
    /// `buffer` has `valid_bytes` of records.
    unsafe fn deliver(&mut self, cupti: &Cupti, buffer: *mut u8, valid_bytes: usize) {
        if self.all.is_empty() || valid_bytes == 0 {
            return;
        }
        // SAFETY: the caller's promise.
        let read = unsafe { self.read(cupti, buffer, valid_bytes) };
        for (device, sink) in &self.all {
            match &read {
                Ok(by_device) => sink.add(by_device.get(device).map_or(&[], Vec::as_slice)),
                Err(why) => sink.lose(why.clone()),
            }
        }
    }

    /// The records of each device.
    ///
    /// # Safety
    ///
    /// `buffer` has `valid_bytes` of records.
    unsafe fn read(
        &mut self,
        cupti: &Cupti,
        buffer: *mut u8,
        valid_bytes: usize,
    ) -> Result<BTreeMap<u32, Vec<KernelRecord>>> {
        let (mut by_device, mut raw) = (BTreeMap::<_, Vec<_>>::new(), ptr::null_mut());
        loop {
            // SAFETY: the caller's promise, and `raw` is null or the call's last answer.
            match unsafe { cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &mut raw) } {
                Err(end) if end.status == Some(CUPTI_ERROR_MAX_LIMIT_REACHED) => break,
                outcome => checked(cupti, outcome)?,
            }
            // SAFETY: it points at a record in the buffer.
            let Some(record) = (unsafe { Record::read(raw) }) else {
                continue;
            };
            let order = order_of(record.correlation);
            let stream = lock(&GRAPH_LAUNCHES).get(&order).copied();
            let position = Position::new(stream.unwrap_or(record.stream).into(), order);
            let name = self.names.demangled(record.name);
            let records = by_device.entry(record.device).or_default();
            records.push(KernelRecord::new(name, position, record.time_ns));
        }
        Ok(by_device)
    }
}
