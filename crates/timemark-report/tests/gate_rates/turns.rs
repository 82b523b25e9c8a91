//! The same for two commands that take turns, with a look after each round.

use std::time::Duration;

use fastrand::Rng;
use timemark_report::raw::{Turn, Turns};
use timemark_report::{Compare, Comparison};

use super::{Host, Slower, normal, run};

const TRIALS: usize = if cfg!(debug_assertions) { 5 } else { 400 };
/// The command's default limit.
const MOST_ROUNDS: usize = 50;
const ROWS: usize = 5;
/// The chance of a false alarm that the manual states, for the wholes and the rows together.
const STATED: f64 = 1.5;

/// Takes turns as the command does. `turn` is told whether it is the new side's.
fn take_turns(compare: Compare, mut turn: impl FnMut(bool) -> Turn) -> Comparison {
    let mut turns = Turns::new(compare).expect("the options are sound");
    loop {
        turns.add([false, true].map(&mut turn)).expect("alike");
        if turns.rounds() == MOST_ROUNDS {
            return turns.finish().expect("alike");
        }
        if let Some(sure) = turns.if_sure().expect("alike") {
            return sure;
        }
    }
}

fn turn(rng: &mut Rng, host: Host, [untraced, traced]: [Slower; 2]) -> Turn {
    let profile = run(rng, ROWS, host, traced);
    Turn {
        untraced: run(rng, ROWS, host, untraced).wall(),
        traced: profile.wall(),
        profiles: vec![profile],
    }
}

#[test]
fn looking_after_each_round_keeps_the_false_alarms_and_finds_a_tenth() {
    use {Host::*, Slower::*};
    let (nothing, seldom, mostly) = ([Nothing; 2], 0.0..=STATED, 90.0..=100.0);
    let tenth = Everything(1.1);
    let scenarios = [
        ("No change", Steady, nothing, "5%", &seldom),
        (
            "No change, a drifting host",
            Drifting,
            nothing,
            "5%",
            &seldom,
        ),
        (
            "No change, a host of two speeds",
            TwoSpeeds,
            nothing,
            "5%",
            &seldom,
        ),
        ("No change, `--fail-above 0`", Steady, nothing, "0", &seldom),
        (
            "A device-bound row is 10% slower",
            Drifting,
            [DeviceRow(1.1); 2],
            "5%",
            &mostly,
        ),
        ("All is 10% slower", Steady, [tenth; 2], "5%", &mostly),
        (
            "Only the untraced runs are",
            Steady,
            [tenth, Nothing],
            "5%",
            &mostly,
        ),
        (
            "Only the traced runs are",
            Steady,
            [Nothing, tenth],
            "5%",
            &(0.0..=5.0),
        ),
    ];
    println!("| Runs | Exit 1 | Mean rounds |\n|---|--:|--:|");
    let (mut rng, mut missed) = (Rng::with_seed(1), Vec::new());
    for (name, host, slower, threshold, bounds) in scenarios {
        let (mut failed, mut rounds) = (0.0, 0.0);
        for _ in 0..TRIALS {
            let compare = Compare::new().fail_above_text(threshold).expect("sound");
            let comparison = take_turns(compare, |is_new| {
                turn(&mut rng, host, if is_new { slower } else { nothing })
            });
            failed += f64::from(comparison.failed() && comparison.undecided().is_none());
            rounds += comparison.old_runs() as f64;
        }
        let (percent, rounds) = (100.0 * failed / TRIALS as f64, rounds / TRIALS as f64);
        println!("| {name} | {percent:.1}% | {rounds:.0} |");
        // An unoptimised build allows for the chance of its few trials.
        let slack = if cfg!(debug_assertions) { 20.0 } else { 0.0 };
        let holds = (bounds.start() - slack..=bounds.end() + slack).contains(&percent);
        missed.extend((!holds).then_some(name));
    }
    assert_eq!(missed, [""; 0]);
}

/// Wall times alone are quick to judge, so even an unoptimised build can count rare alarms. With no
/// threshold to hide behind, a full chance at each look would give several times the bound.
#[test]
fn the_looks_share_one_chance_of_a_false_alarm() {
    let mut rng = Rng::with_seed(2);
    let alarms = (0..1_500).filter(|_| {
        let compare = Compare::new().fail_above_share(0.0);
        let comparison = take_turns(compare, |_| Turn {
            untraced: Duration::from_secs_f64((0.05 * normal(&mut rng)).exp()),
            ..Turn::default()
        });
        comparison.failed()
    });
    let alarms = alarms.count();
    assert!(alarms <= 7, "{alarms} in 1,500 is over 0.5%");
}

#[test]
fn a_drift_that_both_sides_share_hides_no_change() {
    let (mut rng, mut level) = (Rng::with_seed(3), 0.0);
    let comparison = take_turns(Compare::new(), |is_new| {
        level = if is_new {
            level
        } else {
            0.5 * normal(&mut rng)
        };
        let factor = if is_new { 1.1 } else { 1.0 };
        Turn {
            untraced: Duration::from_secs_f64(factor * (level + 0.01 * normal(&mut rng)).exp()),
            ..Turn::default()
        }
    });
    assert!(
        comparison.failed() && comparison.old_runs() < 10,
        "{comparison}"
    );
}
