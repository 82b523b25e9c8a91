//! Records, laid out by the offsets of NVIDIA's headers.

use std::ffi::CStr;
use std::ops::Range;

use timemark_sim::Stamp;

const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const CONCURRENT_KERNEL: u32 = 10;

/// What a record is of.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Kernel(&'static CStr),
    Fill,
    /// Within the device.
    Copy,
}

#[derive(Clone)]
pub(super) struct Record {
    pub(super) work: Work,
    pub(super) device: u32,
    pub(super) stream: u32,
    pub(super) correlation: u32,
    /// Before and after the work.
    pub(super) stamps: [Stamp; 2],
    /// Which of how many equal parts of the work it is.
    pub(super) part: (u64, u64),
    /// The id of its graph's node, or 0.
    pub(super) node: u64,
    /// The end of a later replay, which is reported as its own.
    pub(super) later_end: Option<Stamp>,
}

impl Work {
    pub(super) fn kind(self) -> u32 {
        match self {
            Self::Kernel(_) => CONCURRENT_KERNEL,
            Self::Fill => MEMSET,
            Self::Copy => MEMCPY,
        }
    }
}

/// The size of a record of `kind`. A kernel's grew in CUDA 12 and 13.
pub(super) fn bytes_of(kind: u32) -> usize {
    match kind {
        MEMCPY | MEMSET => 88,
        _ if cfg!(feature = "recent") => 216,
        _ => 200,
    }
}

impl Record {
    /// `None` while the work is in flight.
    fn time_ns(&self, clock_at_start_ns: u64) -> Option<Range<u64>> {
        let (before, after) = (self.stamps[0].times()?, self.stamps[1].times()?);
        let ns = (after.busy - before.busy).as_nanos() as u64;
        let start_ns = clock_at_start_ns + after.at.as_nanos() as u64 - ns;
        let later = self.later_end.as_ref().and_then(Stamp::times);
        let ns = ns + later.map_or(0, |later| (later.at - after.at).as_nanos() as u64);
        let (part, parts) = self.part;
        Some(start_ns + ns * part / parts..start_ns + ns * (part + 1) / parts)
    }

    /// Writes it at the start of `bytes`, and returns its size.
    pub(super) fn write(&self, bytes: &mut [u8], clock_at_start_ns: u64) -> usize {
        let size = bytes_of(self.work.kind());
        bytes[..size].fill(0xab);
        let mut put = |at: usize, field: &[u8]| bytes[at..at + field.len()].copy_from_slice(field);
        let time_ns = self.time_ns(clock_at_start_ns).unwrap_or(0..0);
        put(0, &self.work.kind().to_ne_bytes());
        put(16, &time_ns.start.to_ne_bytes());
        put(24, &time_ns.end.to_ne_bytes());
        let [device, stream, correlation, node] = match self.work {
            Work::Kernel(name) => {
                put(104, &name.as_ptr().expose_provenance().to_ne_bytes());
                [40, 48, 92, 144]
            }
            Work::Fill => [32, 40, 44, 64],
            Work::Copy => {
                put(4, &[8]);
                [32, 40, 44, 64]
            }
        };
        put(device, &self.device.to_ne_bytes());
        put(stream, &self.stream.to_ne_bytes());
        put(correlation, &self.correlation.to_ne_bytes());
        put(node, &self.node.to_ne_bytes());
        size
    }
}
