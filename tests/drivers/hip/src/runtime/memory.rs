//! Device memory, which has no bytes, and signals, which the host may write.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark_sim::{Handles, exports, lock};

use super::device;
use super::status::*;
use super::stream::{Stream, unsafe_in_capture, wait_for_all_of};

const SIGNAL_MEMORY: c_uint = 2;
const FILL_GB_PER_S: u64 = 100;

struct Memory {
    device: c_int,
    bytes: usize,
}

static MEMORY: Handles<Memory> = Handles::new("memory");
/// By its address, each signal's word and its handle in [`MEMORY`].
static SIGNALS: Mutex<BTreeMap<usize, (Arc<AtomicU64>, usize)>> = Mutex::new(BTreeMap::new());

fn allocate(bytes: usize) -> Result<Handle> {
    unsafe_in_capture("allocating")?;
    let device = device::for_new_resource();
    Ok(MEMORY.insert(Memory { device, bytes }))
}

exports! {
    call;

    fn hipMalloc(out: Out<Handle>, bytes: usize) {
        give(out, allocate(bytes)?)
    }

    fn hipExtMallocWithFlags(out: Out<Handle>, bytes: usize, flags: c_uint) {
        if (bytes, flags) != (8, SIGNAL_MEMORY) {
            return blame(INVALID_VALUE, "a signal has 8 bytes");
        }
        // HIP's signals begin at 1.
        let (word, handle) = (Arc::new(AtomicU64::new(1)), allocate(bytes)?);
        let address = word.as_ptr();
        lock(&SIGNALS).insert(address.addr(), (word, handle.addr()));
        give(out, address.cast())
    }

    fn hipFree(address: Handle) {
        unsafe_in_capture("freeing")?;
        let signal = lock(&SIGNALS).remove(&address.addr());
        let handle = signal.map_or(address, |(_, handle)| address.with_addr(handle));
        MEMORY.remove(handle).map(|memory| wait_for_all_of(memory.device)).ok_or(INVALID_VALUE)
    }

    fn hipMemsetAsync(address: Handle, _value: c_int, bytes: usize, stream: Handle) {
        let (memory, stream) = (MEMORY.get(address).ok_or(INVALID_VALUE)?, Stream::for_work(stream)?);
        if bytes > memory.bytes || memory.device != stream.device {
            return blame(INVALID_VALUE, "a fill past the end, or of another device's memory");
        }
        stream.steps.work(Duration::from_nanos(bytes as u64 / FILL_GB_PER_S));
        Ok(())
    }

    fn hipStreamWaitValue32(stream: Handle, address: Handle, least: u32, flags: c_uint, mask: u32) {
        if !device::can_wait_on_value() {
            return blame(NOT_SUPPORTED, "the device said that it cannot wait on a value");
        }
        let signal = lock(&SIGNALS).get(&address.addr()).cloned();
        let (Some((word, _)), 0) = (signal, flags) else {
            return blame(INVALID_VALUE, "a wait on what is no signal, or of another kind");
        };
        let is_open = move || word.load(SeqCst) as u32 & mask >= least;
        Stream::for_work(stream).map(|stream| stream.steps.hold(is_open))
    }
}
