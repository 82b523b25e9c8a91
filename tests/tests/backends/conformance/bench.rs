//! `Bench` on a queue that has a gate, with work that misbehaves.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::{Duration, Instant};

use timemark::{Bench, BenchError, BenchMethod, BenchResult, Queue};
use timemark_tests::Sim;

use super::{MS, Machine, US, unstalled};

/// What a scenario may take on a GPU that has no other user.
pub(crate) const DEADLINE: Duration = Duration::from_secs(2);

/// Runs `scenario`, and then shows that the queue and the gate still work.
pub(crate) fn survive<T>(
    machine: &impl Machine,
    queue: &Queue,
    scenario: impl FnOnce(&Bench) -> T,
) -> T {
    let (bench, began) = (Bench::new(queue), Instant::now());
    let outcome = scenario(&bench);
    machine.synchronize(queue).unwrap();
    let took = began.elapsed();
    println!("took {took:?}");
    let shares_the_hosts_cores = machine.slack().is_none() || Sim::is_given();
    assert!(shares_the_hosts_cores || took < DEADLINE);

    let mut benches = std::iter::once(bench).chain(std::iter::repeat_with(|| Bench::new(queue)));
    let next = unstalled(|| {
        let bench = benches.next().unwrap().samples(5, 5);
        bench.run("next", || machine.spin(queue, 100 * US)).unwrap()
    });
    assert!(next.gated() && next.raw() > 20 * US, "{next}");
    outcome
}

pub(crate) fn shown(result: Result<BenchResult, BenchError>) -> BenchResult {
    let result = result.unwrap();
    println!("{result}, longest {:?}", result.quantile(1.0));
    result
}

pub(crate) fn a_sleep_before_the_launch_is_hidden_by_the_gate_and_seen_without_it(
    machine: &impl Machine,
) {
    const SLEEP: Duration = Duration::from_millis(20);
    let queue = machine.queue().unwrap();
    let late = || {
        thread::sleep(SLEEP);
        machine.spin(&queue, 10 * US).unwrap();
    };
    let bench = || Bench::new(&queue).warm_up(MS).samples(9, 9);
    // The shortest sample, since on a device that shares the host's cores load adds to any.
    let gated = unstalled(|| shown(bench().run("late", late)));
    assert!(gated.gated() && gated.quantile(0.0) < SLEEP / 2);
    assert!(shown(bench().ungated().run("late", late)).quantile(1.0) > SLEEP / 2);
}

pub(crate) fn work_that_synchronizes_is_measured_ungated_and_says_so(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    let waits = || {
        machine.spin(&queue, 100 * US).unwrap();
        machine.synchronize(&queue).unwrap();
    };
    let result = survive(machine, &queue, |bench| shown(bench.run("waits", waits)));
    assert_eq!(result.method(), BenchMethod::GateBlocked);
    assert!(result.quantile(0.0) < 50 * MS);
}

pub(crate) fn an_error_behind_the_gate_comes_back(machine: &impl Machine) {
    let (queue, mut calls) = (machine.queue().unwrap(), 0);
    let fails = || {
        calls += 1;
        machine.spin(&queue, 10 * US).unwrap();
        if calls == 5 { Err(calls) } else { Ok(()) }
    };
    let result = survive(machine, &queue, |bench| {
        bench.samples(9, 9).run("fails", fails)
    });
    assert_eq!(result, Err(BenchError::Work(5)));
}

pub(crate) fn a_panic_behind_the_gate_opens_it(machine: &impl Machine) {
    let (queue, mut calls) = (machine.queue().unwrap(), 0);
    let panics = || {
        calls += 1;
        machine.spin(&queue, 10 * US).unwrap();
        assert!(calls < 5, "the work panics");
    };
    let unwound = survive(machine, &queue, |bench| {
        catch_unwind(AssertUnwindSafe(|| {
            bench.samples(9, 9).run("panics", panics)
        }))
    });
    assert!(unwound.is_err());
}

pub(crate) fn ten_thousand_launches_finish_and_no_sample_holds_the_gates_timeout(
    machine: &impl Machine,
) {
    let (queue, mut host_times) = (machine.queue().unwrap(), Vec::new());
    let many = || {
        let began = Instant::now();
        (0..10_000).for_each(|_| machine.spin(&queue, US).unwrap());
        host_times.push(began.elapsed());
    };
    let result = survive(machine, &queue, |bench| {
        shown(bench.samples(3, 3).run("many", many))
    });
    println!("on the host: {host_times:?}");
    assert_eq!(result.samples(), 3);
    match result.method() {
        // The driver took them all, so the device ran them without a wait for the host.
        BenchMethod::Gated => {}
        // Where the device shares the host's cores, a slow host blocks the gate too.
        BenchMethod::GateBlocked if machine.slack().is_none() || Sim::is_given() => {}
        // Its queue filled up, and the two longest calls are those that waited for the watchdog.
        BenchMethod::GateBlocked => {
            host_times.sort_unstable();
            assert!(result.quantile(1.0) < host_times[host_times.len() - 2]);
        }
        other => panic!("{other}"),
    }
}
