//! With a fixed count every process runs the work equally often, whatever it meets there.

use std::collections::BTreeSet;

use timemark::mock::{BadStamp, MockQueue};
use timemark::{Bench, Queue};

use crate::reduced::Reduced;
use crate::{machine, us};

/// What one process meets: it runs before the n-th call of the work.
type Fate = fn(&MockQueue, usize);

const FATES: [Fate; 6] = [
    |_, _| (),
    |stream, _| stream.launch(us(50_000)),
    |stream, _| stream.synchronize(),
    |stream, call| {
        if call == 12 {
            stream.synchronize();
        }
    },
    |stream, call| {
        if call > 15 {
            stream.synchronize();
        }
    },
    |stream, call| {
        if call == 9 {
            stream.spoil_next_mark(BadStamp::Reversed);
        }
    },
];

/// The variants that each process called, in order, without repeats of a whole sequence.
fn sequences(measure: impl Fn(&Bench, &mut dyn FnMut(usize))) -> BTreeSet<Vec<usize>> {
    let processes = FATES.iter().enumerate().map(|(rank, fate)| {
        let (_, stream, bench) = machine();
        let bench = match rank % 3 {
            0 => bench,
            // It has no room to warm up with.
            1 => Bench::new(&Queue::from_backend(Reduced::of(&stream))),
            _ => bench.warm_up(us(0)),
        };
        let mut calls = Vec::new();
        measure(&bench.samples(20, 20), &mut |variant| {
            calls.push(variant);
            fate(&stream, calls.len());
            stream.launch(us([10, 30, 900][(variant + rank) % 3]));
        });
        calls
    });
    processes.collect()
}

#[test]
fn a_case_calls_its_work_equally_often() {
    let plain = sequences(|bench, work| _ = bench.run("sum", || work(0)).unwrap());
    assert_eq!(Vec::from_iter(plain.iter().map(Vec::len)), [25]);
    let sustained = sequences(|bench, work| _ = bench.sustained().run("sum", || work(0)).unwrap());
    assert_eq!(sustained.len(), 1);
}

#[test]
fn a_race_calls_its_variants_in_one_order() {
    let orders = sequences(|bench, work| {
        let race = bench.race("sums", &[0, 1, 2], |&variant| work(variant));
        assert!(race.unwrap().results().iter().all(Result::is_ok));
    });
    assert_eq!(orders.len(), 1);
}
