//! The tables of benchmark results.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::time::Duration;

use serde_json::json;
use timemark_core::Conditions;

use crate::file::Named;
use crate::table::{Record, Row, Table, ms};
use crate::units::{Scaled, counted, grouped, or_unknown, time_text};
use crate::{BenchResult, KernelStats, Suite, labels};

const HEADINGS: [&str; 15] = [
    "benchmark",
    "time",
    "+-",
    "raw",
    "busy",
    "host",
    "bandwidth",
    "compute",
    "samples",
    "cores",
    "device",
    "method",
    "cache",
    "stopped",
    "notes",
];
const BUSY_COLUMN: usize = 4;
const KERNELS_SHOWN: usize = 5;

const FIELDS: &str = "benchmark name params suite device device_name clock time_ms error_ms raw_ms \
    floor_ms busy_ms min_ms p10_ms p90_ms p99_ms max_ms samples invalid_samples bytes_per_second \
    flops_per_second method cache stop warnings mean_ms sustained clock_mhz throttles \
    other_processes host_ms all_queues";

/// How a result was measured: its device, its method and its cache.
fn setting(result: &BenchResult) -> [String; 3] {
    [
        format!("{}   {} clock", result.device(), result.clock()),
        result.method_text(),
        format!("{} cache", result.cache()),
    ]
}

fn of(suite: &Suite) -> Table {
    let results = suite.results();
    let mut table = Table::new(HEADINGS, FIELDS);
    // A part that all share stands in the title, and one that differs gets a column.
    let all = Vec::from_iter(results.iter().map(setting));
    let shared = [0, 1, 2].map(|at| all.windows(2).all(|pair| pair[0][at] == pair[1][at]));
    if let Some(first) = all.first() {
        let parts = Vec::from_iter((0..3).filter(|&at| shared[at]).map(|at| first[at].as_str()));
        table
            .title
            .extend((!parts.is_empty()).then(|| parts.join("   ")));
    }
    table.title.extend(labels::summary(&suite.labels));
    table.about = vec![("labels", json!(suite.labels))];
    for result in results {
        let mut cells = vec![result.title()];
        cells.extend([Some(result.time()), result.error_bar(), Some(result.raw())].map(time_text));
        cells.push(
            result
                .busy()
                .map_or_else(String::new, |busy| Scaled(busy).to_string()),
        );
        let host_time = result.host_time().filter(|time| !time.is_zero());
        cells.push(host_time.map_or_else(String::new, |time| Scaled(time).to_string()));
        for (given, rate) in [
            (result.bytes(), result.bandwidth_text()),
            (result.flops(), result.compute_text()),
        ] {
            cells.push(given.map_or_else(String::new, |_| or_unknown(rate)));
        }
        cells.push(grouped(result.samples()));
        cells.push(result.clock_text().unwrap_or_default());
        let own = [
            format!("{} ({})", result.device(), result.clock()),
            result.method_text(),
            result.cache().to_string(),
        ];
        cells.extend(
            own.into_iter()
                .zip(shared)
                .map(|(cell, shared)| if shared { String::new() } else { cell }),
        );
        cells.push(result.stop_text());
        cells.push(brief_warnings(result));
        table.rows.push(Row::new(
            cells,
            record(result),
            Some(result.time()),
            result.samples(),
        ));
        table.rows.extend(kernel_rows(result));
    }
    table.notes = explanations(results.iter());
    if results.is_empty() {
        table.notes.push("The suite has no results.".to_owned());
    }
    table
}

/// The longest kernels of one run and then the rest as one, with their times under `busy`.
fn kernel_rows(result: &BenchResult) -> Vec<Row> {
    let row = |name: String, total: Duration| {
        let mut cells = vec![String::new(); BUSY_COLUMN + 1];
        (cells[0], cells[BUSY_COLUMN]) = (format!("> {name}"), Scaled(total).to_string());
        Row::remainder(cells).nested(1, 0)
    };
    let kernels = result.kernels();
    let (shown, rest) = kernels.split_at(kernels.len().min(KERNELS_SHOWN));
    let mut rows = Vec::from_iter(shown.iter().map(|kernel| {
        let name = format!("{} x {}", grouped(kernel.calls()), kernel.short_name());
        row(name, kernel.total())
    }));
    let rest_total = rest.iter().map(KernelStats::total);
    let rest_total = rest_total.reduce(Duration::saturating_add);
    rows.extend(rest_total.map(|total| row(counted(rest.len() as u64, "other kernel"), total)));
    rows
}

fn side_by_side(suites: &[(&str, &Suite)]) -> Table {
    let names = suites.iter().map(|&(name, _)| name);
    let mut table = Table::new(
        ["benchmark"].into_iter().chain(names).chain(["notes"]),
        FIELDS,
    );
    let mut lines: Vec<Vec<(usize, &BenchResult)>> = Vec::new();
    let mut line_of = HashMap::new();
    // A warm file may stand beside a cold one, but within a file the mode tells cases apart.
    let mixed = suites.iter().any(|(_, suite)| suite.mixes_cache_modes());
    for (column, (name, suite)) in suites.iter().enumerate() {
        let used = BTreeSet::from_iter(
            suite
                .results()
                .iter()
                .map(|result| setting(result).join("   ")),
        );
        table
            .title
            .extend(used.iter().map(|setting| format!("{name}: {setting}")));
        let mut repeats = HashMap::new();
        for result in suite.results() {
            let repeat = repeats
                .entry(result.title_among(mixed))
                .and_modify(|count| *count += 1)
                .or_insert(0);
            let line = *line_of
                .entry((result.title_among(mixed), *repeat))
                .or_insert(lines.len());
            lines.resize_with(lines.len().max(line + 1), Vec::new);
            lines[line].push((column, result));
        }
    }
    for line in &lines {
        let first = line[0].1;
        let mut cells = vec!["-".to_owned(); suites.len() + 1];
        cells[0] = first.title_among(mixed);
        for &(column, result) in line {
            cells[column + 1] = result.time_text();
            let mut record = record(result);
            record.push(("suite", suites[column].0.into()));
            table.rows.push(
                Row::new(
                    vec![result.title()],
                    record,
                    Some(result.time()),
                    result.samples(),
                )
                .unseen(),
            );
        }
        let warned = line
            .iter()
            .filter(|(_, result)| !result.brief_warnings().is_empty());
        let notes = warned
            .map(|&(column, result)| format!("{}: {}", suites[column].0, brief_warnings(result)));
        cells.push(Vec::from_iter(notes).join("; "));
        table.rows.push(Row::new(
            cells,
            Record::new(),
            Some(first.time()),
            first.samples(),
        ));
    }
    table.notes = explanations(suites.iter().flat_map(|(_, suite)| suite.results()));
    table
}

fn brief_warnings(result: &BenchResult) -> String {
    result.brief_warnings().join(", ")
}

fn explanations<'a>(results: impl Iterator<Item = &'a BenchResult>) -> Vec<String> {
    let warnings = BTreeSet::from_iter(results.flat_map(BenchResult::warnings));
    warnings
        .iter()
        .map(|warning| format!("{}: {warning}", warning.brief()))
        .collect()
}

fn record(result: &BenchResult) -> Record {
    let warnings = result.warnings().iter().map(|warning| warning.name());
    let unknown = result.unknown_warnings().iter().map(String::as_str);
    let conditions = result.conditions();
    let throttles =
        conditions.map(|seen| Vec::from_iter(seen.throttles().iter().map(|why| why.name())));
    vec![
        ("benchmark", result.title().into()),
        ("name", result.name().into()),
        ("params", result.params().collect()),
        ("device", result.device().id().into()),
        ("device_name", result.device().name().into()),
        ("clock", result.clock().name().into()),
        ("time_ms", ms(result.time())),
        ("error_ms", ms(result.error_bar())),
        ("raw_ms", ms(result.raw())),
        ("floor_ms", ms(result.floor())),
        ("busy_ms", ms(result.busy())),
        ("min_ms", ms(result.quantile(0.0))),
        ("p10_ms", ms(result.quantile(0.1))),
        ("p90_ms", ms(result.quantile(0.9))),
        ("p99_ms", ms(result.quantile(0.99))),
        ("max_ms", ms(result.quantile(1.0))),
        ("samples", result.samples().into()),
        ("invalid_samples", result.invalid_samples().into()),
        ("bytes_per_second", result.bytes_per_second().into()),
        ("flops_per_second", result.flops_per_second().into()),
        ("method", result.method().name().into()),
        ("cache", result.cache().name().into()),
        ("stop", result.stop_name().into()),
        (
            "warnings",
            warnings.map(|name| name as &str).chain(unknown).collect(),
        ),
        ("mean_ms", ms(result.mean())),
        ("sustained", result.sustained().into()),
        (
            "clock_mhz",
            conditions.and_then(Conditions::clock_mhz).into(),
        ),
        ("throttles", throttles.into()),
        (
            "other_processes",
            conditions.and_then(Conditions::other_processes).into(),
        ),
        ("host_ms", ms(result.host_time())),
        ("all_queues", result.all_queues().into()),
    ]
}

impl Suite {
    /// The table, with a row for each result.
    pub fn table(&self) -> Table {
        of(self)
    }

    /// A table with a row for each case, and a column of times for each named suite.
    pub fn side_by_side<'a>(suites: impl IntoIterator<Item = (&'a str, &'a Self)>) -> Table {
        side_by_side(&Vec::from_iter(suites))
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}
