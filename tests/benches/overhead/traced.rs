//! What tracing adds to a model's step, against what CUPTI alone does.

use std::time::{Duration, Instant};

use timemark::{Profiler, Queue, TracingLayer};
use timemark_tests::cupti;
use tracing::subscriber::with_default;
use tracing_subscriber::layer::{Identity, SubscriberExt};
use tracing_subscriber::registry;

use crate::rounds::{Rounds, at_most, finish, verdict};

const TURNS: usize = 60;
/// It holds several buffers, which are part of the cost. As much again comes before it, in which a
/// new tracer first touches its memory.
const TURN: Duration = Duration::from_millis(130);

/// `load` makes a model with its spans, and `step` runs it and waits for it.
pub(crate) fn compare<M>(title: &str, load: impl Fn() -> M, step: impl Fn(&M)) {
    let plain = with_default(registry().with(Identity::new()), &load);
    let (plain_step, mut told, mut regions) = (|| step(&plain), Vec::new(), 0);
    let turn = || {
        turn_ms(plain_step);
        turn_ms(plain_step)
    };
    let rounds = Rounds::take(TURNS, 3, |rival| {
        cupti::unload(plain_step).unwrap();
        match rival {
            0 => turn(),
            1 => {
                let mut ms = f64::NAN;
                assert!(!cupti::bare_records(|| ms = turn()).unwrap().is_empty());
                ms
            }
            _ => {
                let profiler = Profiler::new();
                let layer = TracingLayer::new(&profiler.track("program", &Queue::all()));
                let model = with_default(registry().with(layer), &load);
                let step = || (step(&model), profiler.step()).1;
                turn_ms(step);
                profiler.reset();
                let (ms, profile) = (turn_ms(step), finish(&profiler));
                let (rows, steps) = (profile.regions(), profile.steps());
                assert!(rows.iter().all(|it| it.timed() == it.calls()), "{profile}");
                regions = rows.iter().map(|row| row.calls()).sum::<u64>() / steps;
                told.push(profile.cost().unwrap().as_secs_f64() * 1e3 / steps as f64);
                ms
            }
        }
    });
    let ms = rounds.median(|round| round[0]);
    let [bare, added] = [1, 2].map(|rival| rounds.median(|round| round[rival] - round[0]));
    let [low, ratio, high] = rounds.quartiles(|it| (it[2] - it[0]) / (it[1] - it[0]));
    let verdict = at_most(ratio, Some(1.15));
    println!(
        "\n### {title}, traced\n\nTo a step of {ms:.3} ms and {regions} regions CUPTI alone adds {bare:.3}, and \
         timemark {added:.3}: {ratio:.2} times, with quartiles {low:.2} and {high:.2}; {verdict}"
    );
    let told = told.iter().sum::<f64>() / told.len() as f64;
    println!("The table tells {told:.3} ms; {}", is_near(told, added));
}

/// The mean step of a turn, in milliseconds.
fn turn_ms(step: impl Fn()) -> f64 {
    let (started, mut steps) = (Instant::now(), 0.0);
    while started.elapsed() < TURN {
        step();
        steps += 1.0;
    }
    started.elapsed().as_secs_f64() * 1e3 / steps
}

pub(crate) fn is_near(told: f64, measured: f64) -> String {
    let is_near = (1.0 / 1.5..=1.5).contains(&(told / measured));
    verdict(is_near, "within a factor of 1.5")
}
