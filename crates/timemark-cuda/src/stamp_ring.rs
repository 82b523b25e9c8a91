use std::sync::Arc;

use timemark_core::{ErrorKind, Replay, Result, StampRing};

use crate::error::error;
use crate::memory::{DeviceMemory, MappedMemory};
use crate::module::Kernel;
use crate::stamp_reader::{RECORD_WORDS, StampReader};
use crate::stream::Stream;

/// The size of the state that `kernels.ptx` lays out.
const STATE_BYTES: usize = 24;
/// Half a gibibyte of pinned memory.
const MAX_CAPACITY: usize = 1 << 24;

/// Stamps are kernels that read `%globaltimer`. An event in a graph would keep only the last
/// replay, and costs twice as much.
#[derive(Debug)]
pub(crate) struct CudaStampRing {
    start: Kernel,
    end: Kernel,
    state: DeviceMemory,
    records: MappedMemory,
    slot_mask: u64,
    reader: StampReader,
    stream: Arc<Stream>,
}

impl CudaStampRing {
    /// `capacity` is rounded up to a power of two, which spares the kernel a division.
    pub(crate) fn new(stream: &Arc<Stream>, capacity: usize) -> Result<Self> {
        if capacity > MAX_CAPACITY {
            let message =
                format!("a ring of {capacity} replays is too large; keep at most {MAX_CAPACITY}");
            return Err(error(ErrorKind::Misuse, message));
        }
        let capacity = capacity.next_power_of_two();
        let context = &stream.context;
        Ok(Self {
            start: Kernel::load(context, c"timemark_stamp_start")?,
            end: Kernel::load(context, c"timemark_stamp_end")?,
            state: zeroed_state(stream)?,
            records: MappedMemory::new(context, capacity * RECORD_WORDS)?,
            slot_mask: capacity as u64 - 1,
            reader: StampReader::default(),
            stream: Arc::clone(stream),
        })
    }
}

fn zeroed_state(stream: &Stream) -> Result<DeviceMemory> {
    let mut state = DeviceMemory::new(&stream.context, STATE_BYTES)?;
    // On the user's stream the write would become a node of the graph.
    let private = Stream::create(&stream.context)?;
    // SAFETY: the write is waited for below, or else the memory is abandoned.
    unsafe { state.zero(usize::MAX, &private) }?;
    private.drain().inspect_err(|_| state.abandon())?;
    Ok(state)
}

impl StampRing for CudaStampRing {
    fn start(&mut self) -> Result<()> {
        // SAFETY: the argument is the kernel's, and `drop` keeps all that a stamp may yet touch.
        unsafe { self.start.launch(&self.stream, [self.state.address]) }
    }

    fn end(&mut self) -> Result<()> {
        let arguments = [self.state.address, self.records.address, self.slot_mask];
        // SAFETY: as in `start`, and the mask keeps the kernel within the records.
        unsafe { self.end.launch(&self.stream, arguments) }
    }

    fn read(&mut self) -> Option<Replay> {
        // A reset unmaps the records.
        self.stream.context.require_alive().ok()?;
        self.reader.read(self.records.words().as_chunks().0)
    }
}

impl Drop for CudaStampRing {
    fn drop(&mut self) {
        // A graph may be launched at any later time. Freeing would also wait for the whole device.
        self.start.abandon();
        self.end.abandon();
        self.state.abandon();
        self.records.abandon();
    }
}
