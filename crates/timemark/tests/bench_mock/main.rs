//! `Bench` on the mock's clock, where times are exact.

mod blocking;
mod conditions;
mod doubts;
mod fixed;
mod kernels;
mod measuring;
mod racing;
mod reduced;

use std::time::Duration;

use timemark::mock::{Mock, MockQueue};
use timemark::{Bench, Queue};

const MARK_COST: Duration = us(2);

const fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

/// A machine whose marks have a cost, its one queue, and a benchmark on that.
fn machine() -> (Mock, MockQueue, Bench) {
    let mock = Mock::new();
    mock.set_mark_cost(MARK_COST);
    let stream = mock.new_queue();
    let bench = Bench::new(&Queue::from_backend(stream.clone()));
    (mock, stream, bench)
}
