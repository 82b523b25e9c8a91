//! Passes on their way to the queue, and the marks between them.
//!
//! The gate is a submit that is put off. Behind it a mark is no work of its own: it is the end
//! stamp of the pass before it, or else the start stamp of the next. Any other mark is a pass.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use timemark::backend::{EmptyKernel, Gate, Scratch, Stamped};
use timemark::{Error, ErrorKind, Result};
use wgpu::{Backend, CommandBuffer, CommandEncoder, ComputePass, PollType};

use crate::error::{guarded, lock, poll};
use crate::kernels::{Dispatch, Kernels};
use crate::ledger::Ledger;
use crate::pages::Slot;

/// The stamps of one pass, once they have come.
pub(crate) type Reading = Arc<OnceLock<Result<Stamped>>>;

#[derive(Clone, Debug)]
pub(crate) enum Edge {
    Start(Reading),
    End(Reading),
}

pub(crate) struct Work {
    pub(crate) device: wgpu::Device,
    queue: wgpu::Queue,
    kernels: Kernels,
    /// Metal stamps no pass that is empty.
    stamps_empty_passes: bool,
    state: Mutex<State>,
}

struct State {
    ledger: Ledger<Reading>,
    /// What the gate holds, while it is closed.
    held: Option<Vec<CommandBuffer>>,
    /// Where behind the gate a mark would be now.
    edge: Option<Edge>,
}

impl Edge {
    pub(crate) fn reading(&self) -> &Reading {
        let (Self::Start(reading) | Self::End(reading)) = self;
        reading
    }

    pub(crate) fn stamp_ns(&self) -> Result<Option<u64>> {
        let pass = self.reading().get().cloned().transpose()?;
        Ok(pass.map(|pass| match self {
            Self::Start(_) => pass.start_ns(),
            Self::End(_) => pass.end_ns(),
        }))
    }
}

impl State {
    fn reserve(&mut self, reading: &Reading) -> Result<Slot> {
        let slot = self.ledger.reserve(reading.clone()).map_err(Error::from);
        slot.inspect_err(|error| _ = reading.set(Err(error.clone())))
    }

    /// Stamps for the next pass behind the gate.
    fn reserve_next(&mut self) -> Result<Slot> {
        let reading = match self.edge.take() {
            Some(Edge::Start(reading)) => reading,
            _ => Reading::default(),
        };
        self.reserve(&reading)
            .inspect(|_| self.edge = Some(Edge::End(reading)))
    }
}

impl Work {
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        let backend = device.adapter_info().backend;
        Ok(Self {
            device: device.clone(),
            queue: queue.clone(),
            kernels: Kernels::new(device)?,
            stamps_empty_passes: matches!(backend, Backend::Vulkan | Backend::Dx12),
            state: Mutex::new(State {
                ledger: Ledger::new(device, queue),
                held: None,
                edge: None,
            }),
        })
    }

    /// Enqueues the pass that `record` makes, with no lock held: the watchdog may open the gate.
    pub(crate) fn enqueue<T>(
        &self,
        record: impl FnOnce(&mut CommandEncoder, Option<&Slot>) -> T,
    ) -> Result<T> {
        let mut state = lock(&self.state);
        let slot = state
            .held
            .is_some()
            .then(|| state.reserve_next())
            .transpose()?;
        drop(state);
        let (commands, value) = self.encode(|encoder| record(encoder, slot.as_ref()))?;
        self.send(&mut lock(&self.state), commands).map(|()| value)
    }

    pub(crate) fn compute<T>(&self, record: impl FnOnce(&mut ComputePass<'_>) -> T) -> Result<T> {
        self.enqueue(|encoder, slot| record(&mut begin(encoder, slot)))
    }

    pub(crate) fn mark(&self) -> Result<Edge> {
        let state = &mut *lock(&self.state);
        if state.held.is_none() {
            return self
                .stamp_own(state, self.least_dispatches())
                .map(Edge::End);
        }
        if matches!(state.edge, Some(Edge::Start(_))) {
            self.stamp_nothing(state)?;
        }
        let start = || Edge::Start(Reading::default());
        Ok(state.edge.get_or_insert_with(start).clone())
    }

    /// Reads the stamps that have come, and asks again for those that came too soon.
    pub(crate) fn advance(&self, how: PollType) -> Result<()> {
        let polled = poll(&self.device, how);
        let state = &mut *lock(&self.state);
        polled.unwrap_or_else(|_| state.ledger.lose_device());
        (state.ledger).collect(|reading: Reading, stamped: Result<_, _>| {
            _ = reading.set(stamped.map_err(Error::from));
        });
        if state.held.is_none() && state.ledger.needs_resolve() {
            self.submit(state, Vec::new())?;
        }
        Ok(())
    }

    pub(crate) fn wait(&self, reading: &Reading) -> Result<Result<Stamped>> {
        let how = PollType::Wait {
            submission_index: None,
            timeout: Some(Duration::from_secs(1)),
        };
        loop {
            if reading.get().is_none() {
                self.advance(how.clone())?;
            }
            match reading.get() {
                Some(Err(error)) if error.kind() == ErrorKind::DeviceLost => {
                    break Err(error.clone());
                }
                Some(stamped) => break Ok(stamped.clone()),
                // It is behind the gate, or another thread is about to hand it over.
                None => thread::sleep(Duration::from_micros(50)),
            }
        }
    }

    fn least_dispatches(&self) -> u32 {
        (!self.stamps_empty_passes).into()
    }

    /// Enqueues a pass of so many empty dispatches, with stamps of its own.
    fn stamp_own(&self, state: &mut State, dispatches: u32) -> Result<Reading> {
        let reading = Reading::default();
        let slot = state.reserve(&reading)?;
        self.send_own(state, &slot, dispatches).map(|()| reading)
    }

    /// Gives a mark behind the gate the pass that it waits for.
    fn stamp_nothing(&self, state: &mut State) -> Result<()> {
        let slot = state.reserve_next()?;
        self.send_own(state, &slot, self.least_dispatches())
    }

    fn send_own(&self, state: &mut State, slot: &Slot, dispatches: u32) -> Result<()> {
        let (commands, ()) = self.encode(|encoder| {
            let mut pass = begin(encoder, Some(slot));
            if dispatches > 0 {
                self.kernels.empty.record(&mut pass, dispatches);
            }
        })?;
        self.send(state, commands)
    }

    fn encode<T>(
        &self,
        record: impl FnOnce(&mut CommandEncoder) -> T,
    ) -> Result<(CommandBuffer, T)> {
        guarded(&self.device, || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let value = record(&mut encoder);
            (encoder.finish(), value)
        })
    }

    fn send(&self, state: &mut State, commands: CommandBuffer) -> Result<()> {
        let Some(held) = &mut state.held else {
            return self.submit(state, vec![commands]);
        };
        held.push(commands);
        Ok(())
    }

    /// With no commands it is the last try for the stamps that are missing: their passes have run.
    fn submit(&self, state: &mut State, mut commands: Vec<CommandBuffer>) -> Result<()> {
        if state.ledger.needs_resolve() {
            let last = commands.is_empty();
            commands.push(
                self.encode(|encoder| state.ledger.resolve(encoder, last))?
                    .0,
            );
        }
        guarded(&self.device, || _ = self.queue.submit(commands))
    }
}

fn begin<'a>(encoder: &'a mut CommandEncoder, slot: Option<&Slot>) -> ComputePass<'a> {
    encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
        label: Some("timemark"),
        timestamp_writes: slot.map(Slot::compute),
    })
}

pub(crate) struct Held(pub(crate) Arc<Work>);

impl Gate for Held {
    fn close(&self) -> Result<()> {
        lock(&self.0.state).held.get_or_insert_default();
        Ok(())
    }

    fn open(&self) -> Result<()> {
        let (work, state) = (&self.0, &mut *lock(&self.0.state));
        let stamped = match state.edge {
            Some(Edge::Start(_)) => work.stamp_nothing(state),
            _ => Ok(()),
        };
        state.edge = None;
        let held = state.held.take().filter(|held| !held.is_empty());
        stamped.and(held.map_or(Ok(()), |held| work.submit(state, held)))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        _ = self.open();
    }
}

pub(crate) struct Empty(pub(crate) Arc<Work>);

impl EmptyKernel for Empty {
    fn launch(&mut self) -> Result<()> {
        self.0.compute(|pass| self.0.kernels.empty.record(pass, 1))
    }

    fn own_time(&mut self) -> Result<Duration> {
        const CHAIN: u32 = 256;
        let mut chains_ns = [0; 5];
        for ns in &mut chains_ns {
            let reading = self.0.stamp_own(&mut lock(&self.0.state), CHAIN)?;
            let chain = self.0.wait(&reading)??;
            *ns = chain.end_ns().wrapping_sub(chain.start_ns());
        }
        chains_ns.sort_unstable();
        Ok(Duration::from_nanos(chains_ns[2]) / CHAIN)
    }
}

pub(crate) struct Fills(Arc<Work>, Vec<Dispatch>);

impl Fills {
    pub(crate) fn new(work: &Arc<Work>, bytes: usize) -> Result<Self> {
        let fills = work.kernels.fills(&work.device, bytes as u64)?;
        Ok(Self(work.clone(), fills))
    }
}

impl Scratch for Fills {
    fn fill(&mut self) -> Result<()> {
        (self.0).compute(|pass| self.1.iter().for_each(|fill| fill.record(pass, 1)))
    }
}
