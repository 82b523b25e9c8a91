//! Reads one of CUPTI's records.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use timemark_cuda_sys::cupti::{
    self as sys, KernelHead, LocalTransferHead, PeerCopyHead, TransferHead,
};

/// The kinds of record that occupy a stream. Plain `KERNEL` would run kernels one at a time.
pub(super) const KINDS: [u32; 4] = [
    sys::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    sys::CUPTI_ACTIVITY_KIND_MEMCPY,
    sys::CUPTI_ACTIVITY_KIND_MEMCPY2,
    sys::CUPTI_ACTIVITY_KIND_MEMSET,
];
/// A program that compiles kernels as it runs has no end of names.
const MOST_NAMES: usize = 4096;

pub(super) struct Record {
    pub(super) name: Arc<str>,
    pub(super) device: u32,
    pub(super) stream: u32,
    pub(super) correlation: u32,
    /// On CUPTI's clock.
    pub(super) time_ns: Option<Range<u64>>,
    /// 0 unless it is of a graph's replay.
    pub(super) node: u64,
}

impl Record {
    /// `None` if it is of none of [`KINDS`].
    ///
    /// # Safety
    ///
    /// `record` points at a whole record.
    pub(super) unsafe fn read(record: *const u32, names: &mut Names) -> Option<Self> {
        // SAFETY: every record begins with its kind, and is aligned to 8 bytes.
        Some(match unsafe { *record } {
            sys::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => {
                // SAFETY: its kind says so.
                let head = unsafe { &*record.cast::<KernelHead>() };
                // SAFETY: CUPTI keeps the terminated name.
                let name = (!head.name.is_null()).then(|| unsafe { CStr::from_ptr(head.name) });
                Self {
                    name: names.demangled(name.unwrap_or(c"kernel").to_bytes()),
                    device: head.device,
                    stream: head.stream,
                    correlation: head.correlation,
                    time_ns: time_ns(head.start_ns, head.end_ns),
                    node: head.node,
                }
            }
            kind @ (sys::CUPTI_ACTIVITY_KIND_MEMCPY | sys::CUPTI_ACTIVITY_KIND_MEMSET) => {
                // SAFETY: its kind says so.
                let head = unsafe { &*record.cast::<LocalTransferHead>() };
                Self::transfer(
                    kind,
                    &head.transfer,
                    head.transfer.correlation,
                    head.node,
                    names,
                )
            }
            kind @ sys::CUPTI_ACTIVITY_KIND_MEMCPY2 => {
                // SAFETY: its kind says so.
                let head = unsafe { &*record.cast::<PeerCopyHead>() };
                Self::transfer(kind, &head.transfer, head.correlation, head.node, names)
            }
            _ => return None,
        })
    }

    fn transfer(
        kind: u32,
        head: &TransferHead,
        correlation: u32,
        node: u64,
        names: &mut Names,
    ) -> Self {
        // An array is memory of the device.
        let name = match head.direction {
            _ if kind == sys::CUPTI_ACTIVITY_KIND_MEMSET => "memset",
            1 | 3 => "memcpy (host to device)",
            2 | 4 => "memcpy (device to host)",
            5..=8 => "memcpy (device to device)",
            9 => "memcpy (host to host)",
            10 => "memcpy (peer to peer)",
            _ => "memcpy",
        };
        Self {
            name: names.demangled(name.as_bytes()),
            device: head.device,
            stream: head.stream,
            correlation,
            time_ns: time_ns(head.start_ns, head.end_ns),
            node,
        }
    }
}

/// CUPTI writes 0 for a time that it lacks.
fn time_ns(start_ns: u64, end_ns: u64) -> Option<Range<u64>> {
    (start_ns != 0 && start_ns <= end_ns).then_some(start_ns..end_ns)
}

/// Demangles each name once, and shares the result.
#[derive(Default)]
pub(super) struct Names(FxHashMap<Box<[u8]>, Arc<str>>);

impl Names {
    pub(super) fn demangled(&mut self, mangled: &[u8]) -> Arc<str> {
        if let Some(name) = self.0.get(mangled) {
            return name.clone();
        }
        if self.0.len() >= MOST_NAMES {
            self.0.clear();
        }
        // Without the prefix, a kernel named `f` would be read as the type `float`.
        let symbol = (mangled.starts_with(b"_Z")).then(|| cpp_demangle::Symbol::new(mangled));
        let name = symbol.and_then(|symbol| symbol.ok()?.demangle().ok());
        let name = Arc::from(name.unwrap_or_else(|| String::from_utf8_lossy(mangled).into()));
        self.0.insert(mangled.into(), Arc::clone(&name));
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sound_names_of_cpp_are_demangled() {
        for (mangled, name) in [
            (
                &b"_Z5saxpyifPKfPf"[..],
                "saxpy(int, float, float const*, float*)",
            ),
            (
                b"_ZN2md4pairILi3EfEEvPT0_",
                "void md::pair<3, float>(float*)",
            ),
            (b"f", "f"),
            (b"_Z99cut", "_Z99cut"),
            (b"caf\xe9", "caf\u{fffd}"),
        ] {
            assert_eq!(&*Names::default().demangled(mangled), name);
        }
    }
}
