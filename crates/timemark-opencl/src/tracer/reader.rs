//! Reads finished events, and tells the sinks.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use opencl_sys as cl;
use timemark_core::lock::lock;
use timemark_core::{Activity, Error, Moment, TraceSink, host_ns};

use super::clock::{Clock, Stamps};
use super::error;
use super::log::{Command, Log};
use super::table::{Handle, number};

/// How many commands or activities are worth a look or a delivery.
pub(super) const BATCH: usize = 256;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Reach {
    /// On a call of the program's. The sinks are told in batches.
    Passing,
    Flush,
    /// What is in flight is given up.
    Forced,
}

#[derive(Default)]
struct Lane {
    /// In the order of their launches.
    commands: VecDeque<Command>,
    /// How many were left when all were last asked.
    left: usize,
    clock: Clock,
}

#[derive(Default)]
pub(super) struct Reader {
    /// With the moment at which each one's tracer started. It is told of no earlier launch.
    pub(super) sinks: Vec<(Moment, Arc<dyn TraceSink>)>,
    /// By the queue's number.
    lanes: BTreeMap<u64, Lane>,
    ready: Vec<Activity>,
    lost: Option<Error>,
}

impl Reader {
    pub(super) fn read(&mut self, log: &Mutex<Log>, reach: Reach) {
        let mut log = lock(log);
        if reach == Reach::Forced {
            (self.ready).extend(log.entered.drain(..).map(|it| it.into_activity(None)));
        }
        // A launch takes its moment under the same lock.
        let entered = log.entered.iter().map(|command| command.launch.moment);
        let mut complete = entered.fold(Moment::now(), Ord::min);
        let returned = mem::take(&mut log.returned);
        self.lost = self.lost.take().or(log.lost.take());
        drop(log);

        for command in returned {
            let commands = &mut self.lanes.entry(command.queue.number).or_default().commands;
            let at = commands.partition_point(|it| it.launch.moment < command.launch.moment);
            commands.insert(at, command);
        }
        let mut lanes = mem::take(&mut self.lanes);
        for lane in lanes.values_mut() {
            self.read_lane(lane, reach);
            let first = lane.commands.front().map(|command| command.launch.moment);
            complete = first.map_or(complete, |first| first.min(complete));
        }
        // An idle queue's clock is soon found again.
        if lanes.len() > BATCH {
            lanes.retain(|_, lane| !lane.commands.is_empty());
        }
        self.lanes = lanes;
        if reach > Reach::Passing || self.ready.len() >= BATCH {
            self.deliver(complete);
        }
    }

    fn read_lane(&mut self, lane: &mut Lane, reach: Reach) {
        // Out of order, one command that never ends must not keep the others' events alive.
        let is_due = reach > Reach::Passing || lane.commands.len() >= BATCH + 2 * lane.left;
        let is_in_order = (lane.commands.front()).is_none_or(|it| it.queue.is_in_order);
        let asks_all = reach == Reach::Forced || is_due && !is_in_order;
        for _ in 0..lane.commands.len() {
            let Some(command) = lane.commands.pop_front() else {
                break;
            };
            let (next, event) = (command.queue.next, command.event as Handle);
            let status = cl::CL_EVENT_COMMAND_EXECUTION_STATUS;
            match number::<i32>(next.0.clGetEventInfo, event, status) {
                Some(cl::CL_COMPLETE) => self.finish(command, &mut lane.clock),
                Some(1..) if !asks_all => return lane.commands.push_front(command),
                Some(1..) if reach < Reach::Forced => {
                    lane.commands.push_back(command);
                    continue;
                }
                _ => self.ready.push(command.into_activity(None)),
            }
            next.release(event);
        }
        lane.left = lane.commands.len();
    }

    fn finish(&mut self, command: Command, clock: &mut Clock) {
        let (queue, event) = (&command.queue, command.event as Handle);
        let stamp = |name| number::<u64>(queue.next.0.clGetEventProfilingInfo, event, name);
        let stamps = Stamps {
            queued_ns: stamp(cl::CL_PROFILING_COMMAND_QUEUED).unwrap_or(0),
            start_ns: stamp(cl::CL_PROFILING_COMMAND_START).unwrap_or(0),
            end_ns: stamp(cl::CL_PROFILING_COMMAND_END).unwrap_or(0),
        };
        let call_ns = command.launch.moment.ns..command.returned_ns;
        match clock.place(stamps, call_ns, host_ns()) {
            None => self.lost = Some(error::false_stamps(queue.device.id())),
            time_ns => self.ready.push(command.into_activity(time_ns)),
        }
    }

    /// Whether we hold a reference to `event`, as of the last reading.
    pub(super) fn holds(&self, event: Handle) -> bool {
        let mut commands = self.lanes.values().flat_map(|lane| &lane.commands);
        commands.any(|command| command.event == event as usize)
    }

    fn deliver(&mut self, complete: Moment) {
        let (mut ready, lost) = (mem::take(&mut self.ready), self.lost.take());
        ready.sort_by_key(|activity| activity.launch.moment);
        for (since, sink) in &self.sinks {
            let own = &ready[ready.partition_point(|it| it.launch.moment < *since)..];
            let tell = || {
                if !own.is_empty() {
                    sink.add(own);
                }
                lost.iter().for_each(|why| sink.lose(why.clone()));
                sink.complete_before(complete);
            };
            // A sink that panics loses what it was being told, and the others lose nothing.
            if catch_unwind(AssertUnwindSafe(tell)).is_err() {
                _ = catch_unwind(AssertUnwindSafe(|| sink.lose(error::panicked())));
            }
        }
    }
}
