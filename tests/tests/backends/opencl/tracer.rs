//! Regions that need no queue, in a program that `timemark run` did not start.
//!
//! Each case has a process of its own, since the tracer stays in the driver's table.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{ptr, thread};

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::error_codes::{CL_INVALID_VALUE, CL_PROFILING_INFO_NOT_AVAILABLE};
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MEM_READ_WRITE, ClMem};
use timemark::backend::{Activity, Moment, TraceSink};
use timemark::{Error, Profiler, Queue};
use timemark_tests::opencl::{NAMED_DRIVERS, Rig, own_time};
use timemark_tests::{Process, is_child};

use crate::conformance::assert_no_errors;

cases!(
    regions_get_their_commands_with_the_events_own_times,
    the_program_sees_neither_the_profiling_nor_the_events,
    an_earlier_queue_with_no_profiling_is_told_of_and_never_idle,
    a_held_command_holds_back_no_other_and_is_given_up_once,
);

const WORK: Duration = Duration::from_micros(50);

/// Whether this is the case's own process. If not, that has run and passed.
fn is_apart() -> bool {
    if !is_child() {
        let child = Process::this_test().env("OCL_ICD_FILENAMES", &*NAMED_DRIVERS);
        child.run().assert_success();
    }
    is_child()
}

fn buffer(rig: &Rig) -> Buffer<u8> {
    // SAFETY: these flags take no host pointer.
    unsafe { Buffer::create(&rig.context, CL_MEM_READ_WRITE, 64, ptr::null_mut()) }.unwrap()
}

fn regions_get_their_commands_with_the_events_own_times(rig: Rig) {
    if !is_apart() {
        return;
    }
    let (spinner, profiler) = (rig.spinner(), Profiler::new());
    let track = profiler.track("program", &Queue::all());
    let (plain, mut buffer, mut bytes) = (rig.queue_with(0), buffer(&rig), [0; 64]);
    let mut own = Duration::ZERO;
    for _ in 0..10 {
        let mut phase = track.region("compute");
        own += own_time(&spinner.spin(&rig.queue, WORK));
        phase.next("move");
        // SAFETY: each range is the buffer, and the mapping is not used.
        unsafe {
            let mut address = ptr::null_mut();
            (plain.enqueue_write_buffer(&mut buffer, 1, 0, &bytes, &[])).unwrap();
            (plain.enqueue_fill_buffer(&mut buffer, &[7], 0, 64, &[])).unwrap();
            (plain.enqueue_map_buffer(&buffer, 1, CL_MAP_READ, 0, 64, &mut address, &[])).unwrap();
            (plain.enqueue_unmap_mem_object(buffer.get(), address, &[])).unwrap();
            (plain.enqueue_read_buffer(&buffer, 1, 0, &mut bytes, &[])).unwrap();
        }
        drop(phase);
        profiler.step();
    }
    let profile = profiler.finish();
    assert_no_errors(&profile);
    assert_eq!(bytes, [7; 64]);
    let ran = |name| {
        let kernels = profile.region(name).unwrap().kernels();
        let mut ran = Vec::from_iter(
            kernels
                .iter()
                .map(|it| format!("{} {}", it.calls(), it.name())),
        );
        ran.sort();
        ran.join(", ")
    };
    assert_eq!(ran("compute"), "10 spin");
    assert_eq!(
        ran("move"),
        "10 map, 10 memcpy (device to host), 10 memcpy (host to device), 10 memset, 10 unmap"
    );
    assert_eq!(profile.region("compute").unwrap().busy(), Some(own));
    let marked = Queue::wrap(&rig.queue).unwrap();
    let traced = profile.track("program").unwrap();
    assert_eq!(traced.device(), marked.info().device());
}

/// All that a program can learn of a queue that it makes with no profiling.
fn observe(rig: &Rig) -> String {
    let mut buffer = buffer(rig);
    let listed = CommandQueue::create_default_with_properties(&rig.context, 0, 0).unwrap();
    let seen = [rig.queue_with(0), listed].map(|queue| {
        let hold = rig.hold(&queue);
        // SAFETY: the driver refuses the second range.
        let [event, refused] = [64, 65].map(|size| unsafe {
            (queue.enqueue_fill_buffer(&mut buffer, &[7], 0, size, &[])).map_err(|why| why.0)
        });
        let event = event.unwrap();
        let pending = event.reference_count().unwrap();
        drop(hold);
        queue.finish().unwrap();
        let stamp = event.profiling_command_end().unwrap_err().0;
        assert_eq!(stamp, CL_PROFILING_INFO_NOT_AVAILABLE);
        assert_eq!(refused.unwrap_err(), CL_INVALID_VALUE);
        (pending, queue.properties(), queue.properties_array())
    });
    let refused = CommandQueue::create_default(&rig.context, 1 << 40).unwrap_err();
    format!("{seen:?} {refused:?}")
}

fn the_program_sees_neither_the_profiling_nor_the_events(rig: Rig) {
    if !is_apart() {
        return;
    }
    let (untraced, seen) = (observe(&rig), Arc::new(Seen::default()));
    let tracer = timemark::opencl::trace(seen.clone()).unwrap();
    assert_eq!(observe(&rig), untraced);
    tracer.flush().unwrap();
    assert_eq!(seen.counts(), (2, 0));
}

fn an_earlier_queue_with_no_profiling_is_told_of_and_never_idle(rig: Rig) {
    if !is_apart() {
        return;
    }
    let (spinner, early, profiler) = (rig.spinner(), rig.queue_with(0), Profiler::new());
    let track = profiler.track("program", &Queue::all());
    track.time("work", || spinner.spin(&early, WORK).wait().unwrap());
    let profile = profiler.finish();
    assert_eq!(profile.region("work").unwrap().total(), None);
    assert!(profile.to_string().contains("CL_QUEUE_PROFILING_ENABLE"));
}

fn a_held_command_holds_back_no_other_and_is_given_up_once(rig: Rig) {
    if !is_apart() {
        return;
    }
    let seen = Arc::new(Seen::default());
    let tracer = timemark::opencl::trace(seen.clone()).unwrap();
    let (held, mut memory) = (rig.queue_with(0), buffer(&rig));
    let hold = rig.hold(&held);
    // SAFETY: the range is the buffer.
    unsafe { held.enqueue_fill_buffer(&mut memory, &[7], 0, 64, &[]) }.unwrap();
    let after_held = Moment::now();
    thread::scope(|scope| {
        for properties in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
            let (queue, buffer) = (rig.queue_with(properties), buffer(&rig));
            scope.spawn(move || {
                for _ in 0..1_000 {
                    // SAFETY: the range is the buffer.
                    unsafe { queue.enqueue_read_buffer(&buffer, 1, 0, &mut [0; 64], &[]) }.unwrap();
                }
                queue.finish().unwrap();
            });
        }
    });
    assert!(seen.counts().0 >= 1_000, "nothing came without a flush");
    tracer.flush().unwrap();
    assert_eq!(seen.counts(), (2_000, 0));
    assert!(*seen.complete.lock().unwrap() < after_held);
    tracer.force_flush().unwrap();
    assert!(*seen.complete.lock().unwrap() > after_held);
    drop(hold);
    held.finish().unwrap();
    tracer.flush().unwrap();
    assert_eq!(seen.counts(), (2_000, 1));
}

/// A panic of its own would be caught, so it keeps each breach of the contract.
#[derive(Default)]
struct Seen {
    activities: Mutex<Vec<Activity>>,
    complete: Mutex<Moment>,
    breaches: Mutex<Vec<String>>,
}

impl Seen {
    /// Of the activities with a time, and of those with none.
    fn counts(&self) -> (usize, usize) {
        assert_eq!(*self.breaches.lock().unwrap(), [""; 0]);
        let all = self.activities.lock().unwrap();
        let timed = all.iter().filter(|one| one.time_ns.is_some()).count();
        (timed, all.len() - timed)
    }
}

impl TraceSink for Seen {
    fn add(&self, activities: &[Activity]) {
        let complete = *self.complete.lock().unwrap();
        let breaches = activities.iter().filter(
            |Activity {
                 launch, time_ns, ..
             }| {
                launch.moment < complete
                    || time_ns
                        .as_ref()
                        .is_some_and(|it| it.start < launch.moment.ns)
            },
        );
        (self.breaches.lock().unwrap()).extend(breaches.map(|one| format!("{one:?}")));
        self.activities
            .lock()
            .unwrap()
            .extend_from_slice(activities);
    }

    fn complete_before(&self, moment: Moment) {
        *self.complete.lock().unwrap() = moment;
    }

    fn lose(&self, why: Error) {
        self.breaches.lock().unwrap().push(why.to_string());
    }
}
