use std::sync::Arc;

use timemark_report::raw::Kernels;

use super::*;

fn at(order: u64) -> Position {
    Position::new(1, order)
}

fn record(position: Position, time_ns: Range<u64>) -> KernelRecord {
    KernelRecord::new(Arc::from("k"), position, Some(time_ns))
}

fn watch(ledger: &mut Ledger<u64>, start: u64, end: u64) {
    let number = ledger.open(at(start)).unwrap();
    ledger.close(number, Some(at(end)));
    ledger.finish(number, start);
    ledger.release(number);
}

fn busy_times(ledger: &mut Ledger<u64>) -> Vec<(u64, u64)> {
    let results = ledger.results.drain(..);
    results.map(|(tag, done)| (tag, done.busy_ns)).collect()
}

#[test]
fn any_order_of_arrival_gives_the_union_of_each_pairs_own_records() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut ledger = Ledger::new();
        // Marks stand at each tenth order. Between two, launches overlap as they like.
        let mut records = Vec::new();
        for order in (0..100).filter(|order| order % 10 != 0) {
            for _ in 0..random.usize(..3) {
                let start_ns = order / 10 * 100 + random.u64(..70);
                let position = Position::new(random.u64(1..3), order);
                records.push(record(position, start_ns..start_ns + random.u64(..30)));
            }
        }
        let pair = |_| (random.u64(..5) * 10, random.u64(5..=10) * 10);
        let pairs: Vec<_> = (0..5).map(pair).collect();
        (pairs.iter()).for_each(|&(start, end)| watch(&mut ledger, start, end));

        let mut owed = records.clone();
        random.shuffle(&mut owed);
        while let Some(next) = owed.pop() {
            ledger.add(&[next]);
            ledger.complete_before(owed.iter().map(order_of).min().unwrap_or(100) / 10 * 10);
        }

        assert_eq!(ledger.results.len(), pairs.len());
        let mut expected: Vec<_> = (pairs.iter().map(|&(start, end)| {
            let inside = |record: &&KernelRecord| (start..end).contains(&order_of(record));
            let is_own = |record: &&KernelRecord| record.position().queue() == 1;
            let (own, others): (Vec<_>, Vec<_>) = records.iter().filter(inside).partition(is_own);
            let runs_at = |ns: &u64| own.iter().any(|it| it.time_ns().unwrap().contains(ns));
            let busy_ns = (0..1000).filter(runs_at).count() as u64;
            (start, busy_ns, own.len() as u64, others.len() as u64)
        }))
        .collect();
        let mut found: Vec<_> = (ledger.results.iter().map(|(start, executed)| {
            let mut kernels = Kernels::default();
            executed.add_to(&mut kernels);
            let calls = kernels.named.values().map(|runs| runs.calls).sum();
            (*start, executed.busy_ns, calls, executed.elsewhere.calls)
        }))
        .collect();
        expected.sort_unstable();
        found.sort_unstable();
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn a_pair_gives_nothing_until_its_last_record_is_sure_to_have_come() {
    let mut ledger = Ledger::new();
    watch(&mut ledger, 1, 4);
    ledger.add(&[record(at(2), 0..10)]);
    ledger.complete_before(3);
    assert_eq!((busy_times(&mut ledger), ledger.waiting()), (vec![], 1));
    // It began while the first, which is settled, still ran.
    ledger.add(&[record(at(3), 5..20)]);
    ledger.complete_before(4);
    assert_eq!(busy_times(&mut ledger), [(1, 20)]);
}

#[test]
fn a_record_with_no_time_spoils_only_the_pairs_around_it() {
    let mut ledger = Ledger::new();
    for (start, end) in [(0, 5), (1, 3), (3, 5)] {
        watch(&mut ledger, start, end);
    }
    let timeless = KernelRecord::new(Arc::from("k"), at(4), None);
    ledger.add(&[record(at(2), 0..10), timeless]);
    ledger.complete_before(5);
    assert_eq!(busy_times(&mut ledger), [(1, 10)]);
    assert!(ledger.error.is_some());
}

#[test]
fn a_mark_that_the_records_have_overtaken_gives_no_result() {
    let mut ledger = Ledger::new();
    let number = ledger.open(at(1)).unwrap();
    ledger.add(&[record(at(3), 0..10)]);
    ledger.complete_before(4);
    assert_eq!(ledger.open(at(2)), None);
    ledger.close(number, Some(at(2)));
    ledger.finish(number, 1);
    ledger.complete_before(5);
    assert_eq!(busy_times(&mut ledger), []);
}

#[test]
fn records_that_wait_for_a_missing_one_are_bounded_and_all_count() {
    let mut ledger = Ledger::new();
    let (name, last) = (Arc::<str>::from("k"), 2 * MOST_HELD as u64);
    watch(&mut ledger, 0, last + 1);
    let run =
        |order: u64| KernelRecord::new(name.clone(), at(order), Some(order * 5..order * 5 + 3));
    for order in 2..=last {
        ledger.add(&[run(order)]);
        assert!(ledger.held.len() <= MOST_HELD);
    }
    ledger.add(&[run(1)]);
    ledger.complete_before(last + 1);
    assert_eq!(busy_times(&mut ledger), [(0, 3 * last)]);
}
