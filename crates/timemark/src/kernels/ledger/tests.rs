use std::sync::Arc;

use timemark_core::{Launch, Moment};
use timemark_report::raw::Kernels;

use super::*;

fn activity(queue: u64, order: u64, time_ns: Option<Range<i64>>) -> Activity {
    Activity {
        name: Arc::from("k"),
        device: Arc::new(crate::host::device()),
        launch: Launch {
            moment: Moment { order, ns: 0 },
            queue,
            ..Launch::default()
        },
        time_ns,
        node: None,
    }
}

fn watching(pairs: &[(u64, u64)]) -> Ledger {
    let mut ledger = Ledger::default();
    for &(start, end) in pairs {
        assert!(ledger.open(1, start, 0));
        ledger.close(start, end);
    }
    ledger
}

fn busy_ns(ledger: &mut Ledger, start: u64) -> Poll<Option<u64>> {
    (ledger.take(start)).map(|result| result.ok().flatten().map(|executed| executed.busy_ns))
}

#[test]
fn any_order_of_arrival_gives_the_union_of_each_pairs_own_activities() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        // Marks stand at each tenth order. Between two, launches overlap as they like.
        let mut all = Vec::new();
        for order in (0..100).filter(|order| order % 10 != 0) {
            for _ in 0..random.usize(..3) {
                let start_ns = order as i64 / 10 * 100 + random.i64(0..70);
                let time_ns = start_ns..start_ns + random.i64(0..30);
                all.push(activity(random.u64(1..3), order, Some(time_ns)));
            }
        }
        let pairs = Vec::from_iter((0..5).map(|at| (at * 10, random.u64(5..=10) * 10)));
        let mut ledger = watching(&pairs);

        let mut owed = all.clone();
        random.shuffle(&mut owed);
        while let Some(next) = owed.pop() {
            ledger.add([next]);
            ledger.complete_before(owed.iter().map(order_of).min().unwrap_or(100) / 10 * 10);
        }

        for (start, end) in pairs {
            let inside = all.iter().filter(|it| (start..end).contains(&order_of(it)));
            let (own, others): (Vec<_>, Vec<_>) = inside.partition(|it| it.launch.queue == 1);
            let runs_at = |ns: &i64| {
                own.iter()
                    .any(|it| it.time_ns.clone().unwrap().contains(ns))
            };
            let expected = [(0..1000).filter(runs_at).count(), own.len(), others.len()];

            let Poll::Ready(Ok(Some(executed))) = ledger.take(start) else {
                panic!("seed {seed} gave no result");
            };
            let mut kernels = Kernels::default();
            (executed.kernels).add_to(&mut kernels, &mut Kernels::default());
            let calls = kernels.named.values().map(|runs| runs.calls).sum();
            let found = [executed.busy_ns, calls, executed.elsewhere.calls];
            assert_eq!(found, expected.map(|count| count as u64), "seed {seed}");
        }
    }
}

#[test]
fn a_pair_gives_nothing_until_its_last_activity_is_sure_to_have_come() {
    let mut ledger = watching(&[(1, 4)]);
    ledger.add([activity(1, 2, Some(0..10))]);
    ledger.complete_before(3);
    assert_eq!(busy_ns(&mut ledger, 1), Poll::Pending);
    // It began while the first, which is settled, still ran.
    ledger.add([activity(1, 3, Some(5..20))]);
    ledger.complete_before(4);
    assert_eq!(busy_ns(&mut ledger, 1), Poll::Ready(Some(20)));
}

#[test]
fn an_activity_with_no_time_spoils_only_the_pairs_around_it() {
    let mut ledger = watching(&[(0, 5), (1, 3), (3, 5)]);
    ledger.add([activity(1, 2, Some(0..10)), activity(1, 4, None)]);
    ledger.complete_before(5);
    let found = [0, 1, 3].map(|start| busy_ns(&mut ledger, start));
    assert_eq!(found, [None, Some(10), None].map(Poll::Ready));
}

#[test]
fn activities_that_wait_for_a_missing_one_are_bounded_and_all_count() {
    let last = 2 * MOST_HELD as u64;
    let (mut ledger, first) = (watching(&[(0, last + 1)]), activity(1, 1, Some(5..8)));
    for order in 2..=last {
        let mut next = first.clone();
        next.launch.moment.order = order;
        next.time_ns = Some(order as i64 * 5..order as i64 * 5 + 3);
        ledger.add([next]);
        assert!(ledger.held.len() <= MOST_HELD);
    }
    ledger.add([first]);
    ledger.complete_before(last + 1);
    assert_eq!(busy_ns(&mut ledger, 0), Poll::Ready(Some(3 * last)));
}
