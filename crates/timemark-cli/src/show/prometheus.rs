//! Profiles in the text format that a node exporter's collector reads.
//!
//! All are gauges, since an estimate may fall and a `reset` starts again. An unknown value has no line.

use std::error::Error;
use std::fmt::Write;
use std::time::Duration;

use timemark::{Profile, RegionStats, Role};

use super::Args;
use crate::{inputs, output};

/// A name after `timemark_`, its meaning, and how to read it.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_PROFILES: [Metric<Profile>; 7] = [
    ("wall_seconds", "The profile's length.", |it| {
        seconds(Some(it.wall()))
    }),
    ("steps", "The steps that have ended.", |it| {
        Some(it.steps() as f64)
    }),
    ("running", "1 until the run has ended.", |it| {
        Some(u8::from(it.is_interim()).into())
    }),
    ("failed", "1 if the run ended in a failure.", |it| {
        Some(u8::from(it.failure().is_some()).into())
    }),
    ("errors", "The profiler's distinct errors.", |it| {
        Some(it.errors().count() as f64)
    }),
    (
        "cost_seconds",
        "By how much timing has made the run longer.",
        |it| seconds(it.cost()),
    ),
    (
        "stalls",
        "Steps between bursts that took far longer than usual.",
        |it| it.budget().map(|_| it.stalls().0 as f64),
    ),
];

const OF_REGIONS: [Metric<RegionStats>; 6] = [
    ("region_calls", "A region's calls.", |it| {
        (it.role() == Role::Region).then(|| it.calls() as f64)
    }),
    ("region_seconds", "Their time together.", |it| {
        signed(it, it.total())
    }),
    (
        "region_busy_seconds",
        "The part in which the device ran their work.",
        |it| signed(it, it.busy()),
    ),
    (
        "region_host_seconds",
        "The host's own time in them.",
        |it| seconds(it.host()),
    ),
    ("region_median_seconds", "The median call.", |it| {
        seconds(it.median())
    }),
    (
        "region_p99_seconds",
        "What 99% of the calls did not exceed.",
        |it| seconds(it.p99()),
    ),
];

fn seconds(time: Option<Duration>) -> Option<f64> {
    time.map(|time| time.as_secs_f64())
}

/// The overlap is negative, so that the top rows can be summed.
fn signed(row: &RegionStats, time: Option<Duration>) -> Option<f64> {
    seconds(time).map(|time| {
        if row.role() == Role::Overlap {
            -time
        } else {
            time
        }
    })
}

pub(super) fn run(args: &Args) -> Result<(), Box<dyn Error>> {
    if args.kernels || args.by_rank || args.over_time || args.fold || args.spread {
        return Err("--format prometheus has one layout, which only --depth changes".into());
    }
    let (mut whole, mut regions) = (headers(&OF_PROFILES), headers(&OF_REGIONS));
    for file in inputs::files(&args.files)? {
        let profile = Profile::load(&file)?;
        let mut own = vec![label("file", &file.to_string_lossy())];
        own.extend(
            ["host", "rank"]
                .map(|key| Some(label(key, profile.label(key)?)))
                .into_iter()
                .flatten(),
        );
        let own = own.join(",");
        add(&mut whole, &OF_PROFILES, &own, &profile);
        for track in profile.tracks() {
            let place = [
                label("device", track.device().id()),
                label("track", track.name()),
            ]
            .join(",");
            let rows = track.regions().into_iter().chain(track.remainders());
            for row in rows.filter(|row| row.depth() < args.levels()) {
                // A region may be named as a remainder is.
                let name = if row.role() == Role::Region {
                    "region"
                } else {
                    "remainder"
                };
                let labels = format!("{own},{place},{}", label(name, row.path()));
                add(&mut regions, &OF_REGIONS, &labels, &row);
            }
        }
    }
    whole.append(&mut regions);
    Ok(output::print(whole.join("\n"))?)
}

/// The format wants all the lines of a metric together.
fn headers<T>(metrics: &[Metric<T>]) -> Vec<String> {
    let header = |(name, help, _): &Metric<T>| {
        format!("# HELP timemark_{name} {help}\n# TYPE timemark_{name} gauge")
    };
    metrics.iter().map(header).collect()
}

fn add<T>(texts: &mut [String], metrics: &[Metric<T>], labels: &str, source: &T) {
    for (text, (name, _, read)) in texts.iter_mut().zip(metrics) {
        if let Some(value) = read(source) {
            _ = write!(text, "\ntimemark_{name}{{{labels}}} {value}");
        }
    }
}

fn label(key: &str, value: &str) -> String {
    let mut text = format!("{key}=\"");
    for character in value.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            '\n' => text.push_str("\\n"),
            // The format has no escape for these, and a terminal would act on them.
            _ if character.is_control() => _ = write!(text, "\\\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text + "\""
}
