//! How true traced regions and kernel times are, and what they cost. It prints the tables of
//! docs/figures.md, and needs an NVIDIA GPU. Arguments choose among `cost`, `spans` and `truth`.
//! `volume` needs no GPU, and measures memory on the stand-in driver.

#![expect(clippy::unwrap_used, reason = "a failure here ends the benchmark")]

mod cost;
mod spans;
mod truth;
mod volume;

use std::time::Duration;

use timemark::{Profile, Profiler};
use timemark_tests::cuda::Gpu;

const US: Duration = Duration::from_micros(1);
const MS: Duration = Duration::from_millis(1);

fn main() {
    let named = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    if named == ["volume"] {
        return volume::print();
    }
    // The cost is first, since CUPTI cannot be unloaded after the others' graphs.
    let parts = [
        ("cost", cost::print as fn(&Gpu)),
        ("spans", spans::print),
        ("truth", truth::print),
    ];
    let is_part = |word: &String| parts.iter().any(|(name, _)| name == word);
    assert!(
        named.iter().all(is_part),
        "name cost, spans or truth, or volume alone"
    );
    let gpu = Gpu::open(0);
    println!("{}", gpu.queue().info().device());
    for (name, print) in parts {
        if named.is_empty() || named.iter().any(|word| word == name) {
            print(&gpu);
        }
    }
}

fn finished(profiler: &Profiler) -> Profile {
    let profile = profiler.finish();
    assert_eq!(profile.errors().count(), 0, "{profile}");
    profile
}

fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn ms(time: Option<Duration>) -> f64 {
    time.unwrap().as_secs_f64() * 1e3
}

/// How far `figure` is above `reference`.
fn error(figure: f64, reference: f64) -> String {
    format!("{:+.2}%", (figure / reference - 1.0) * 100.0)
}
