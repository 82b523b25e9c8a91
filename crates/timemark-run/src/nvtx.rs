//! What NVTX calls, by `NVTX_INJECTION64_PATH`. Ranges become regions, and marks are left alone.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::{ptr, slice};

use timemark::lock::lock;
use timemark::process::PerProcess;

use crate::session::{Open, Place, with_session};
use crate::{names, operators, stack};

/// NVTX's numbers of its table of callbacks, and of the modules without and with domains.
const CALLBACKS: u32 = 1;
const CORE: c_int = 1;
const DOMAINS: c_int = 5;
/// NVTX's number of its extension for payloads.
const PAYLOADS: u16 = 2;
/// The name of a range whose own lies in a payload, which only its schema could decode.
const IN_PAYLOAD: &str = "(payload)";
/// What a pop with no push returns.
const FAILED: c_int = -1;
/// Bounds the memory of the registered strings, and of ranges that never end.
const MOST_KEPT: usize = 1 << 16;

/// A registered string or a domain, by its name. Null is the default domain.
type Handle = Option<&'static String>;
/// A character of Linux's `wchar_t`.
type Wide = u32;

#[repr(C)]
struct Callbacks {
    size: usize,
    /// Gives the addresses of a module's slots, and the highest index among them.
    slots: Option<unsafe extern "C" fn(c_int, &mut *const *mut *const (), &mut c_uint) -> c_int>,
}

#[repr(C)]
struct Extension<'a> {
    version_and_size: [u16; 2],
    id: u16,
    compatibility: u16,
    segment_count: usize,
    first_segment: Option<&'a Segment>,
}

#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *mut *const (),
}

#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    colour_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

/// Each library that holds NVTX calls it, at its own first range.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    table: unsafe extern "C" fn(u32) -> Option<&'static Callbacks>,
) -> c_int {
    let core = [
        (4, start_with as *const ()),
        (5, start_text as _),
        (6, start_wide as _),
        (7, end as _),
        (8, push_with as _),
        (9, push_text as _),
        (10, push_wide as _),
        (11, pop as _),
    ];
    let domains = [
        (2, start_in as *const ()),
        (3, end_in as _),
        (4, push_in as _),
        (5, pop_in as _),
        (10, register_text as _),
        (11, register_wide as _),
        (12, domain_text as _),
        (13, domain_wide as _),
    ];
    // SAFETY: NVTX gave the function.
    let Some(slots_of) = unsafe { table(CALLBACKS) }.and_then(|table| table.slots) else {
        return 0;
    };
    for (module, calls) in [(CORE, core), (DOMAINS, domains)] {
        let (mut slots, mut highest) = (ptr::null(), 0);
        // SAFETY: NVTX gave the function.
        if unsafe { slots_of(module, &mut slots, &mut highest) } == 0 || slots.is_null() {
            continue;
        }
        for (index, call) in calls.into_iter().filter(|&(index, _)| index <= highest) {
            // SAFETY: the table has that index, and each call has the type of its slot.
            if let Some(slot) = unsafe { (*slots.add(index as usize)).as_mut() } {
                *slot = call;
            }
        }
    }
    1
}

/// Each library calls it for each extension that it uses. NCCL pushes plain ranges and pops them
/// with a payload, so without it they would never end.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(extension: &Extension) -> c_int {
    let has_ranges = extension.id == PAYLOADS && extension.segment_count > 0;
    if let Some(segment) = extension.first_segment.filter(|_| has_ranges) {
        // SAFETY: NVTX says how many slots there are.
        let slots = unsafe { slice::from_raw_parts_mut(segment.slots, segment.slot_count) };
        let calls = [
            push_payload as *const (),
            pop_payload as _,
            start_payload as _,
            end_payload as _,
        ];
        (slots.iter_mut().skip(3).zip(calls)).for_each(|(slot, call)| *slot = call);
    }
    1
}

extern "C" fn push_payload(domain: Handle, _: *const c_void, _: usize) -> c_int {
    push(domain, IN_PAYLOAD)
}

extern "C" fn pop_payload(domain: Handle, _: *const c_void, _: usize) -> c_int {
    pop_in(domain)
}

extern "C" fn start_payload(domain: Handle, _: *const c_void, _: usize) -> u64 {
    start(domain, IN_PAYLOAD)
}

extern "C" fn end_payload(_: Handle, id: u64, _: *const c_void, _: usize) {
    end(id);
}

// Each of these has the safety contract of NVTX's call: its text is null or terminated.

unsafe extern "C" fn push_text(text: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    push(None, &unsafe { names::read(text) })
}

unsafe extern "C" fn push_wide(text: *const Wide) -> c_int {
    // SAFETY: the caller's promise.
    push(None, &unsafe { read_wide(text) })
}

unsafe extern "C" fn push_with(attributes: Option<&Attributes>) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { push_in(None, attributes) }
}

unsafe extern "C" fn push_in(domain: Handle, attributes: Option<&Attributes>) -> c_int {
    // SAFETY: the caller's promise.
    push(domain, &unsafe { message(attributes) })
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    stack::pop(key(domain)).map_or(FAILED, |level| level as c_int)
}

unsafe extern "C" fn start_text(text: *const c_char) -> u64 {
    // SAFETY: the caller's promise.
    start(None, &unsafe { names::read(text) })
}

unsafe extern "C" fn start_wide(text: *const Wide) -> u64 {
    // SAFETY: the caller's promise.
    start(None, &unsafe { read_wide(text) })
}

unsafe extern "C" fn start_with(attributes: Option<&Attributes>) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { start_in(None, attributes) }
}

unsafe extern "C" fn start_in(domain: Handle, attributes: Option<&Attributes>) -> u64 {
    // SAFETY: the caller's promise.
    start(domain, &unsafe { message(attributes) })
}

extern "C" fn end(id: u64) {
    let open = started().remove(&id);
    drop(open);
}

extern "C" fn end_in(_: Handle, id: u64) {
    end(id);
}

unsafe extern "C" fn register_text(_: Handle, text: *const c_char) -> Handle {
    // SAFETY: the caller's promise.
    intern(&names::shared(&unsafe { names::read(text) }))
}

unsafe extern "C" fn register_wide(_: Handle, text: *const Wide) -> Handle {
    // SAFETY: the caller's promise.
    intern(&names::shared(&unsafe { read_wide(text) }))
}

unsafe extern "C" fn domain_text(text: *const c_char) -> Handle {
    // SAFETY: the caller's promise.
    intern(&unsafe { names::read(text) })
}

unsafe extern "C" fn domain_wide(text: *const Wide) -> Handle {
    // SAFETY: the caller's promise.
    intern(&unsafe { read_wide(text) })
}

fn push(domain: Handle, message: &str) -> c_int {
    let level = match domain {
        None if operators::is_ours(message) => {
            stack::push_leaf(key(domain), || operators::row(message))
        }
        // The ranges of XLA's passes would fill the table, and say nothing of the device.
        Some(name) if name == "TSL" && message.starts_with("XlaCompile") => {
            stack::push_leaf(key(domain), || Some(row(domain, message).into_owned()))
        }
        _ => stack::push(key(domain), &row(domain, message), |_| ()),
    };
    level.map_or(FAILED, |level| level as c_int)
}

fn start(domain: Handle, message: &str) -> u64 {
    // It goes on in the child of a `fork`, so that an inherited id ends none of the child's ranges.
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    with_session(|session| {
        if started().len() < MOST_KEPT {
            let open = session.open(&row(domain, message), Place::Detached(None));
            started().insert(id, open);
        }
    });
    id
}

fn row<'a>(domain: Handle, message: &'a str) -> Cow<'a, str> {
    match (domain, names::shared(message)) {
        (Some(domain), name) if !domain.is_empty() => [domain, ":", &name].concat().into(),
        (_, name) => name,
    }
}

fn key(domain: Handle) -> usize {
    domain.map_or(0, |name| ptr::from_ref(name).addr())
}

fn started() -> MutexGuard<'static, HashMap<u64, Open>> {
    static STARTED: PerProcess<Mutex<HashMap<u64, Open>>> = PerProcess::new();
    let started = STARTED.get_or_init(Mutex::default);
    lock(started)
}

/// NVTX never gives a string back, so each is kept once.
fn intern(text: &str) -> Handle {
    static KEPT: PerProcess<Mutex<HashMap<&str, &String>>> = PerProcess::new();
    let kept = KEPT.get_or_init(Mutex::default);
    let mut kept = lock(kept);
    let has_room = kept.len() < MOST_KEPT || kept.contains_key(text);
    let text = if has_room { text } else { "(other)" };
    kept.get(text).copied().or_else(|| {
        let new: &'static String = Box::leak(Box::new(text.to_owned()));
        kept.insert(new, new);
        Some(new)
    })
}

/// # Safety
///
/// The message is of its type.
unsafe fn message(attributes: Option<&Attributes>) -> Cow<'_, str> {
    // SAFETY: the caller's promise. A registered string is one of `intern`.
    unsafe {
        match attributes.map(|it| (it.message_type, it.message)) {
            Some((1, text)) => names::read(text.cast()),
            Some((2, text)) => read_wide(text.cast()).into(),
            Some((3, handle)) => handle.cast::<String>().as_ref().map_or("", |it| it).into(),
            _ => "".into(),
        }
    }
}

/// # Safety
///
/// `text` is null or terminated.
unsafe fn read_wide(text: *const Wide) -> String {
    let places = (0..).take_while(|_| !text.is_null());
    // SAFETY: the caller's promise, and nothing is read past the terminator.
    let letters = places.map(|at| unsafe { *text.add(at) });
    let letter = |code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
    letters.take_while(|&code| code != 0).map(letter).collect()
}
