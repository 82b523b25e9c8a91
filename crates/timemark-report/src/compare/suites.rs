//! Reads a suite for a comparison.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use timemark_core::DeviceKind;

use super::estimate::Estimate;
use super::names::forget_addresses;
use super::reading::{Figures, Process, Reading, Setting, kernel_shares};
use crate::jobs::Identity;
use crate::labels::Member;
use crate::raw::Histogram;
use crate::{BenchMethod, BenchResult, BenchWarning, Suite};

/// About what the host adds to a sample that no gate holds back, where its file does not tell.
const LAUNCH_NS: f64 = 20_000.0;

pub(super) fn read(suite: &Suite, path: Option<&Path>, any_device: bool) -> Process {
    let (results, mixed) = (suite.results(), suite.mixes_cache_modes());
    let mut readings = Vec::from_iter(results.iter().map(|case| reading(case, mixed, any_device)));
    forget_addresses(&mut readings);

    // Only their times can match cases of one name in a way that their order does not change.
    let mut alike: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, reading) in readings.iter().enumerate() {
        alike
            .entry((&reading.key, &reading.setting))
            .or_default()
            .push(index);
    }
    for mut indices in Vec::from_iter(alike.into_values().filter(|indices| indices.len() > 1)) {
        indices.sort_by_key(|&index| results[index].raw());
        for (place, index) in indices.into_iter().enumerate() {
            readings[index].repeat = Some(place);
        }
    }
    Process {
        identity: Identity::new(&suite.labels, path),
        name: Member::of(&suite.labels).name,
        labels: suite.labels.clone(),
        devices: results.iter().map(BenchResult::device).cloned().collect(),
        readings,
        progress: None,
        error: None,
        failure: None,
    }
}

fn reading(result: &BenchResult, mixed: bool, any_device: bool) -> Reading {
    let params = result
        .params()
        .map(|(name, value)| format!("{name}={value}"));
    let key = [result.name().to_owned()].into_iter();
    let gate = if result.gated() { "gated" } else { "ungated" };
    let load = if result.sustained() {
        " and sustained"
    } else {
        ""
    };
    let warns = |warning| result.warnings().contains(&warning);
    Reading {
        name: result.title_among(mixed),
        key: key.chain(BTreeSet::from_iter(params)).collect(),
        setting: Setting::new(
            &[(result.device(), result.clock())],
            any_device,
            &result.cache().to_string(),
            &format!("{gate}{load}"),
        ),
        figures: figures(result),
        calls: 1,
        timed: result.samples(),
        lost: result.invalid_samples(),
        host_share: host_share(result),
        share_of_run: 1.0,
        kernels: kernel_shares(&result.data.kernels),
        no_work: warns(BenchWarning::NoWork),
        elsewhere: (warns(BenchWarning::OtherQueue) || warns(BenchWarning::Crowded)).then_some(1.0),
        clock_mhz: result.conditions().and_then(|seen| seen.clock_mhz()),
        shared: warns(BenchWarning::Shared),
        notes: result.brief_warnings(),
        ..Reading::default()
    }
}

fn host_share(result: &BenchResult) -> f64 {
    let raw_ns = (result.median.ns as f64).max(1.0);
    let share = match (result.method(), result.data.busy_ns) {
        _ if result.device().kind() == DeviceKind::Host => 1.0,
        (BenchMethod::Gated, _) => 0.0,
        (_, Some(busy_ns)) => 1.0 - busy_ns as f64 / raw_ns,
        (BenchMethod::GateBlocked, None) => 1.0,
        (_, None) => result.data.host_ns.map_or(LAUNCH_NS, |ns| ns as f64) / raw_ns,
    };
    share.clamp(0.0, 1.0)
}

fn figures(result: &BenchResult) -> Option<Figures> {
    let mut times = Histogram::default();
    result
        .data
        .samples_ns
        .iter()
        .for_each(|&ns| times.record(ns));
    let median = Estimate::of_median(result.median, result.samples(), result.tick_ns());
    Some(Figures {
        mean: Estimate::of_mean(&times, result.samples(), result.tick_ns())?,
        median,
        busy: result.data.busy_ns.map(|ns| median.moved_to(ns as f64)),
    })
}
