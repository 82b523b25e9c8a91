//! Memory on the device and mapped from the host, and the work that touches it.

use std::collections::BTreeMap;
use std::ffi::c_uint;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark_sim::{Handles, Queue, Stamp, lock, violation};

use crate::context::{self, Context};
use crate::cupti::{Work, heard, traced};
use crate::status::{Fault, Handle, Result, exports, give};
use crate::stream::{self, Stream};
use crate::{capture, device};

const DEVICE_MAP: c_uint = 2;
const FILL_BYTES_PER_NS: usize = 500;
/// A device allocation keeps only its first words, which is all that the known kernels use.
const KEPT_DEVICE_WORDS: usize = 8;
/// What new memory holds, so that nobody can count on zeros.
const GARBAGE: u64 = 0xdead_beef_dead_beef;

/// Catches work on memory or code that is freed before the work has run.
pub(crate) struct Lifetime {
    pub(crate) context: Arc<Context>,
    freed: AtomicBool,
    /// The last use on each queue.
    uses: Mutex<Vec<Stamp>>,
}

impl Lifetime {
    pub(crate) fn begin(call: &str) -> Result<Self> {
        capture::forbid(call)?;
        Ok(Self {
            context: context::current()?,
            freed: AtomicBool::new(false),
            uses: Mutex::default(),
        })
    }

    /// Notes that the work just enqueued on `steps` uses it.
    pub(crate) fn used_on(&self, steps: &Queue) {
        if self.freed.load(SeqCst) {
            violation("work uses memory or code that was freed");
        }
        let mut uses = lock(&self.uses);
        uses.retain(|earlier| earlier.queue() != steps);
        uses.push(steps.stamp());
    }

    pub(crate) fn end(&self, call: &str) -> Result {
        capture::forbid(call)?;
        self.context.require_same(&*context::current()?)?;
        self.freed.store(true, SeqCst);
        if lock(&self.uses).iter().any(|last| last.times().is_none()) {
            violation(format_args!("{call} of something that pending work uses"));
        }
        stream::blocking_call()
    }
}

pub(crate) struct Memory {
    pub(crate) words: Box<[AtomicU64]>,
    pub(crate) lifetime: Lifetime,
    bytes: usize,
}

/// A handle here is an address on the device.
static MEMORY: Handles<Memory> = Handles::new("memory");
/// The device's address for each address on the host.
static MAPPED: Mutex<BTreeMap<usize, u64>> = Mutex::new(BTreeMap::new());

impl Memory {
    fn allocate(call: &str, bytes: usize, words: usize) -> Result<u64> {
        let lifetime = Lifetime::begin(call)?;
        match bytes {
            0 => return Err(Fault::INVALID_VALUE.blame("an empty allocation")),
            1..=device::MEMORY_BYTES => {}
            _ => return Err(Fault::OUT_OF_MEMORY),
        }
        let words = (0..words).map(|_| AtomicU64::new(GARBAGE)).collect();
        let memory = Self {
            words,
            lifetime,
            bytes,
        };
        Ok(MEMORY.insert(memory).addr() as u64)
    }

    /// The allocation at `address`, for work on `stream` that touches `bytes` of it.
    pub(crate) fn get(address: u64, bytes: usize, stream: &Stream) -> Result<Arc<Self>> {
        let memory = MEMORY.get(handle(address)).ok_or(Fault::INVALID_VALUE)?;
        memory.lifetime.context.require_same(&stream.context)?;
        if bytes > memory.bytes {
            return Err(Fault::INVALID_VALUE.blame("work past the end of an allocation"));
        }
        Ok(memory)
    }
}

fn handle(address: u64) -> Handle {
    ptr::without_provenance_mut(address as usize)
}

fn mapped(host: Handle) -> Result<u64> {
    let address = lock(&MAPPED).get(&host.addr()).copied();
    address.ok_or_else(|| Fault::INVALID_VALUE.blame("that is no mapped memory"))
}

fn free(call: &str, address: u64) -> Result {
    let memory = MEMORY.remove(handle(address));
    memory.ok_or(Fault::INVALID_VALUE)?.lifetime.end(call)
}

exports! {
    fn cuMemAlloc_v2(out: Option<&mut u64>, bytes: usize) {
        give(out, Memory::allocate("cuMemAlloc", bytes, KEPT_DEVICE_WORDS)?)
    }

    fn cuMemFree_v2(address: u64) {
        free("cuMemFree", address)
    }

    fn cuMemHostAlloc(out: Option<&mut Handle>, bytes: usize, flags: c_uint) {
        let address = Memory::allocate("cuMemHostAlloc", bytes, bytes.div_ceil(8))?;
        let memory = MEMORY.get(handle(address)).filter(|_| flags & DEVICE_MAP != 0);
        let memory = memory.ok_or_else(|| Fault::INVALID_VALUE.blame("it must be mapped"))?;
        let host: Handle = memory.words.as_ptr().cast_mut().cast();
        lock(&MAPPED).insert(host.addr(), address);
        give(out, host)
    }

    fn cuMemHostGetDevicePointer_v2(out: Option<&mut u64>, host: Handle, _flags: c_uint) {
        give(out, mapped(host)?)
    }

    fn cuMemFreeHost(host: Handle) {
        let address = mapped(host)?;
        lock(&MAPPED).remove(&host.addr());
        free("cuMemFreeHost", address)
    }

    fn cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle) {
        let stream = Stream::get(stream)?;
        let memory = Memory::get(address, bytes, &stream)?;
        let fill = move |steps: &Queue| {
            let time = Duration::from_nanos(1000 + (bytes / FILL_BYTES_PER_NS) as u64);
            traced(steps, Work::Fill, || steps.work(time));
            let (filled, word) = (Arc::clone(&memory), u64::from_ne_bytes([value; 8]));
            steps.effect(move |_| {
                filled.words.iter().take(bytes / 8).for_each(|slot| slot.store(word, SeqCst));
            });
            memory.lifetime.used_on(steps);
        };
        heard(c"cuMemsetD8Async", &[], || stream.submit(fill))
    }

    /// It takes its time, and moves nothing.
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) {
        let stream = Stream::get(stream)?;
        Memory::get(to, bytes, &stream).and(Memory::get(from, bytes, &stream))?;
        let time = Duration::from_nanos(1000 + (bytes / FILL_BYTES_PER_NS) as u64);
        let copy = move |steps: &Queue| traced(steps, Work::Copy, || steps.work(time));
        heard(c"cuMemcpyDtoDAsync_v2", &[], || if bytes > 0 { stream.submit(copy) } else { Ok(()) })
    }

    fn cuStreamWaitValue32_v2(stream: Handle, address: u64, value: u32, flags: c_uint) {
        if flags != 0 {
            return Err(Fault::INVALID_VALUE.blame("the stand-in only waits for \"at least\""));
        }
        let stream = Stream::get(stream)?;
        let memory = Memory::get(address, size_of::<u32>(), &stream)?;
        stream.submit(move |steps| {
            let watched = Arc::clone(&memory);
            let word = move || watched.words[0].load(SeqCst) as u32;
            steps.hold(move || word().wrapping_sub(value).cast_signed() >= 0);
            memory.lifetime.used_on(steps);
        })
    }
}
