//! Modules, and what each kernel that the stand-in knows does.

use std::ffi::{CStr, c_char, c_uint};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark_sim::{Handles, Queue, lock, setting};

use crate::cupti::{Work, heard, traced};
use crate::memory::{Lifetime, Memory};
use crate::status::{Fault, Handle, Result, exports, give};
use crate::stream::Stream;

const SHORTEST_KERNEL: Duration = Duration::from_micros(1);
/// `%globaltimer` counts from 1970.
const TIMER_AT_START_NS: u64 = 1_800_000_000_000_000_000;

struct Module {
    text: String,
    lifetime: Lifetime,
}

static MODULES: Handles<Module> = Handles::new("module");
/// A function's handle is its place here, counted from 1. It is never destroyed.
static FUNCTIONS: Mutex<Vec<(Arc<Module>, &'static CStr)>> = Mutex::new(Vec::new());

type Body = Box<dyn Fn(&Queue) + Send + Sync>;

fn body(name: &str, argument: impl Fn(usize) -> u64, stream: &Stream) -> Result<Body> {
    let state = || Memory::get(argument(0), 24, stream);
    Ok(match name {
        "spin" => {
            let time = Duration::from_nanos(argument(0)).max(SHORTEST_KERNEL);
            Box::new(move |steps| steps.work(time))
        }
        "timemark_stamp_start" => {
            let state = state()?;
            Box::new(move |steps| {
                let written = Arc::clone(&state);
                steps.effect(move |times| stamp_start(&written, timer_ns(times.at)));
                state.lifetime.used_on(steps);
            })
        }
        "timemark_stamp_end" => {
            let (state, mask) = (state()?, argument(2));
            let records = Memory::get(argument(1), (mask as usize + 1) * 32, stream)?;
            Box::new(move |steps| {
                let (read, written) = (Arc::clone(&state), Arc::clone(&records));
                steps.effect(move |times| stamp_end(&read, &written, mask, timer_ns(times.at)));
                state.lifetime.used_on(steps);
                records.lifetime.used_on(steps);
            })
        }
        _ => Box::new(|steps| steps.work(SHORTEST_KERNEL)),
    })
}

/// One launch of `function`, for a stream or a graph of `stream`'s context.
///
/// # Safety
///
/// There is a pointer for each of the kernel's arguments, and those are `u64`s.
pub(crate) unsafe fn launch(
    function: Handle,
    arguments: *const *const u64,
    stream: &Stream,
) -> Result<Body> {
    let index = function.addr().wrapping_sub(1);
    let found = lock(&FUNCTIONS).get(index).cloned();
    let (module, name) = found.ok_or_else(|| Fault::INVALID_HANDLE.blame("no function"))?;
    module.lifetime.context.require_same(&stream.context)?;
    // SAFETY: the caller's promise.
    let argument = |index| unsafe { **arguments.add(index) };
    let body = body(&name.to_string_lossy(), argument, stream)?;
    Ok(Box::new(move |steps| {
        traced(steps, Work::Kernel(name), || body(steps));
        module.lifetime.used_on(steps);
    }))
}

fn timer_ns(at: Duration) -> u64 {
    TIMER_AT_START_NS + at.mul_f64(setting("CLOCK_RATE").unwrap_or(1.0)).as_nanos() as u64
}

// The next two follow timemark-cuda's `kernels.ptx`.

fn stamp_start(state: &Memory, now_ns: u64) {
    let counts = state.words[2].fetch_add(1 << 32 | 1, SeqCst);
    let tag = (2 * (counts >> 32) + u64::from(counts as u32 == 0)) as u16;
    state.words[0].store(now_ns << 16 | u64::from(tag), SeqCst);
}

fn stamp_end(state: &Memory, records: &Memory, mask: u64, now_ns: u64) {
    let stamp = state.words[0].load(SeqCst);
    let counts = state.words[2].fetch_sub(1, SeqCst);
    let before = state.words[1].fetch_add(1, SeqCst);
    let is_own = counts as u32 == 1 && stamp as u16 == (2 * (counts >> 32)).wrapping_sub(1) as u16;
    let time_ns = now_ns.wrapping_sub(stamp >> 16) & (u64::MAX >> 16);
    let start_ns = if is_own { now_ns - time_ns } else { 0 };
    let fields = [before + 1, start_ns, now_ns];
    let mix = |sum: u64, word: &u64| sum.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(*word);
    let record = fields.into_iter().chain([fields.iter().fold(0, mix)]);
    let slots = &records.words[(before & mask) as usize * 4..];
    (slots.iter().zip(record)).for_each(|(slot, word)| slot.store(word, SeqCst));
}

exports! {
    fn cuModuleLoadData(out: Option<&mut Handle>, image: *const c_char) {
        let lifetime = Lifetime::begin("cuModuleLoadData")?;
        // SAFETY: PTX is a C string.
        let text = unsafe { CStr::from_ptr(image) }.to_string_lossy().into_owned();
        give(out, MODULES.insert(Module { text, lifetime }))
    }

    fn cuModuleUnload(module: Handle) {
        MODULES.remove(module).ok_or(Fault::INVALID_HANDLE)?.lifetime.end("cuModuleUnload")
    }

    fn cuModuleGetFunction(out: Option<&mut Handle>, module: Handle, name: *const c_char) {
        let module = MODULES.get(module).ok_or(Fault::INVALID_HANDLE)?;
        // SAFETY: the name is a C string.
        let name = unsafe { CStr::from_ptr(name) };
        if !module.text.contains(&format!(".entry {}(", name.to_string_lossy())) {
            return Err(Fault::NOT_FOUND);
        }
        let mut functions = lock(&FUNCTIONS);
        functions.push((module, Box::leak(name.into())));
        give(out, ptr::without_provenance_mut(functions.len()))
    }

    fn cuLaunchKernel(
        function: Handle,
        _grid_x: c_uint,
        _grid_y: c_uint,
        _grid_z: c_uint,
        _block_x: c_uint,
        _block_y: c_uint,
        _block_z: c_uint,
        _shared_bytes: c_uint,
        stream: Handle,
        arguments: *const *const u64,
        _extra: Handle,
    ) {
        let stream = Stream::get(stream)?;
        // SAFETY: the caller passes the kernel's arguments.
        let node = unsafe { launch(function, arguments, &stream) }?;
        heard(c"cuLaunchKernel", &[], || stream.submit(node))
    }
}
