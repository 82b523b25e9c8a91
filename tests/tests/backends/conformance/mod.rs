//! The one suite that every backend runs.
//!
//! A vendor implements [`Machine`], and names in `conformance!` the groups that its queues can run.

pub(crate) mod bench;
pub(crate) mod exact;
pub(crate) mod faults;
pub(crate) mod gates;
pub(crate) mod marks;
pub(crate) mod regions;
pub(crate) mod simulated;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use timemark::backend::QueueBackend;
use timemark::check::{self, Verdict};
use timemark::{BenchMethod, BenchResult, Profile, Queue, Result};
use timemark_tests::{ATTEMPTS, Hold};

pub(crate) const US: Duration = Duration::from_micros(1);
pub(crate) const MS: Duration = Duration::from_millis(1);

/// Makes a test of each case in the groups. `$run` gives a case its machine, and `$attribute`, such
/// as `ignore`, goes on each test.
macro_rules! conformance {
    ($run:path: $($group:ident),+) => {
        conformance!(#[cfg(test)] $run: $($group),+);
    };
    (#[$attribute:meta] $run:path: $($group:ident),+) => {
        $(conformance!(@$group $attribute, $run);)+
    };
    (@marks $($rest:tt)*) => { conformance!(@tests $($rest)*, marks:
        a_device_opens_by_any_spelling,
        a_span_holds_its_kernel_and_no_more_than_the_host_saw,
        marks_in_the_wrong_order_are_refused,
        marks_outlive_their_queue_and_another_thread_reads_and_drops_them,
        a_timer_counts_each_span_once,
        scratch_memory_is_filled,
        the_check_finds_it_sound
    ); };
    (@regions $($rest:tt)*) => { conformance!(@tests $($rest)*, regions:
        nested_regions_hold_their_work_and_name_their_clock,
        threads_share_a_profiler_and_lose_no_call,
        a_benchmark_is_gated_where_the_queue_has_a_gate
    ); };
    (@gates $($rest:tt)*) => { conformance!(@tests $($rest)*, gates:
        a_gate_holds_its_queue_and_not_a_sibling_until_it_is_opened_or_dropped,
        a_timer_behind_held_work_is_pending_and_then_counts_its_span_once,
        of_many_marks_only_those_ahead_of_held_work_have_times,
        recording_behind_held_work_does_not_wait
    ); };
    (@bench $($rest:tt)*) => { conformance!(@tests $($rest)*, bench:
        a_sleep_before_the_launch_is_hidden_by_the_gate_and_seen_without_it,
        work_that_synchronizes_is_measured_ungated_and_says_so,
        an_error_behind_the_gate_comes_back,
        a_panic_behind_the_gate_opens_it,
        ten_thousand_launches_finish_and_no_sample_holds_the_gates_timeout
    ); };
    (@exact $($rest:tt)*) => { conformance!(@tests $($rest)*, exact:
        a_kernel_loaded_on_the_twentieth_call_has_its_load_in_no_sample,
        a_device_that_starts_slow_reads_its_steady_time_or_warns,
        a_cold_read_is_slower_and_the_flush_is_not_timed
    ); };
    (@faults $($rest:tt)*) => { conformance!(@tests $($rest)*, faults:
        marks_and_timers_report_a_fault_at_any_call,
        the_profiler_accounts_for_every_region_after_a_fault_at_any_call,
        a_whole_benchmark_reports_a_fault_at_any_call,
        the_gate_the_scratch_and_the_empty_kernel_report_a_fault_at_any_call,
        the_check_cannot_tell_after_a_fault_at_any_early_call,
        a_fault_under_three_open_regions_keeps_the_earlier_results
    ); };
    (@steered $($rest:tt)*) => { conformance!(@tests $($rest)*, faults:
        a_clock_at_a_wrong_rate_fails_the_check,
        a_profiler_that_is_off_makes_no_driver_call
    ); };
    (@tests $attribute:meta, $run:path, $file:ident: $($case:ident),*) => {$(
        #[test]
        #[$attribute]
        fn $case() {
            $run(crate::conformance::$file::$case);
        }
    )*};
}

/// A program's own device and kernel.
pub(crate) trait Machine {
    type Backend: QueueBackend;

    /// A queue that the machine can launch on, with nothing in it.
    fn queue(&self) -> Result<Queue>;

    /// Enqueues `time` of work.
    fn spin(&self, queue: &Queue, time: Duration) -> Result<()>;

    /// Blocks until `queue` is empty.
    fn synchronize(&self, queue: &Queue) -> Result<()>;

    /// The most that the device adds to one spin between two marks, or `None` where it shares the
    /// host's cores, so that a spin's time is rough.
    fn slack(&self) -> Option<Duration>;

    /// The backend behind one of its queues.
    fn backend<'a>(&self, queue: &'a Queue) -> &'a Self::Backend {
        queue.backend().expect("a queue of another backend")
    }

    /// Holds what is enqueued on `queue` from now on.
    fn hold(&self, queue: &Queue) -> Hold {
        Hold::new(self.backend(queue))
    }

    /// The least that a span around a spin of `time` can read.
    fn least(&self, time: Duration) -> Duration {
        time.mul_f64(if self.slack().is_some() { 0.999 } else { 0.1 })
    }

    /// Panics unless `time` is that of one spin, which was enqueued with its marks behind a hold.
    #[track_caller]
    fn assert_spun(&self, time: impl Into<Option<Duration>>, spin: Duration) {
        let time = time.into().expect("there is no time");
        let most = (self.slack()).map_or(Duration::MAX, |slack| spin.mul_f64(1.001) + slack);
        let bounds = self.least(spin)..most;
        assert!(bounds.contains(&time), "{time:?} for a spin of {spin:?}");
    }

    /// Panics unless marks on `queue` time a kernel truly.
    #[track_caller]
    fn assert_times_a_kernel(&self, queue: &Queue) {
        let hold = self.hold(queue);
        let start = queue.mark().unwrap();
        self.spin(queue, 2 * MS).unwrap();
        let end = queue.mark().unwrap();
        assert_eq!(end.try_since(&start), Ok(None));
        hold.run();
        self.assert_spun(end.since(&start).unwrap(), 2 * MS);
    }
}

/// Keeps other tests off the real device, whose spans grow by the time that another user has it.
pub(crate) fn alone() -> MutexGuard<'static, ()> {
    static DEVICE: Mutex<()> = Mutex::new(());
    DEVICE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[track_caller]
pub(crate) fn assert_no_errors(profile: &Profile) {
    assert_eq!(profile.errors().next(), None, "{profile}");
}

/// The check's report once it can tell, which on a loaded machine may take some attempts.
pub(crate) fn checked(queue: &Queue) -> check::Report {
    let mut reports = (1..ATTEMPTS).map(|_| check::run(queue));
    let told = reports.find(|report| report.verdict() != Verdict::CannotTell);
    told.unwrap_or_else(|| check::run(queue))
}

#[track_caller]
pub(crate) fn assert_passes_the_check(queue: &Queue) {
    let report = checked(queue);
    assert_eq!(report.verdict(), Verdict::Sound, "{report}");
}

/// The first run of `bench` that the watchdog left alone. It opens the gate on a host that stalls,
/// which a loaded one may do at any time.
pub(crate) fn unstalled(mut bench: impl FnMut() -> BenchResult) -> BenchResult {
    let mut results = (1..ATTEMPTS).map(|_| bench());
    let left_alone = results.find(|result| result.method() != BenchMethod::GateBlocked);
    left_alone.unwrap_or_else(bench)
}
