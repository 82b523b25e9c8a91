//! Every kernel of every benchmark.

use crate::table::{Record, Row, Table, ms};
use crate::units::{grouped, percent, time_text};
use crate::{BenchResult, Suite};

const HEADINGS: [&str; 5] = ["benchmark", "calls", "time", "busy", "of busy"];
const FIELDS: &str = "benchmark suite cache kernel calls total_ms busy_share";

impl Suite {
    /// A table of the kernels in one run of each case of each named suite, with a record for each
    /// kernel.
    pub fn kernel_table<'a>(suites: impl IntoIterator<Item = (&'a str, &'a Self)>) -> Table {
        let mut table = Table::new(HEADINGS, FIELDS);
        for (name, suite) in suites {
            let mixed = suite.mixes_cache_modes();
            let results = suite.results().iter();
            let recorded = results.filter(|result| !result.kernels().is_empty());
            let rows = Vec::from_iter(recorded.flat_map(|result| rows(result, name, mixed)));
            if !rows.is_empty() {
                table.rows.push(Row::heading(name.to_owned()));
                table.rows.extend(rows);
            }
            let problems = suite
                .results()
                .iter()
                .filter_map(BenchResult::kernel_problem);
            table.notes.extend(problems.map(str::to_owned));
        }
        table.notes.dedup();
        if table.rows.is_empty() {
            let note = "No kernel was recorded. That takes CUDA, and the benchmark's option \
                        time_kernels.";
            table.notes.push(note.to_owned());
        }
        table
    }
}

fn rows(result: &BenchResult, suite: &str, names_cache: bool) -> Vec<Row> {
    let mut cells = vec![result.title_among(names_cache), String::new()];
    cells.extend([Some(result.time()), result.busy()].map(time_text));
    let case = Row::new(cells, Record::new(), Some(result.time()), result.samples());
    let busy = result.busy().filter(|busy| !busy.is_zero());
    let kernels = result.kernels().into_iter().map(|kernel| {
        let share = busy.map(|busy| kernel.total().div_duration_f64(busy));
        let cells = vec![
            format!("> {}", kernel.short_name()),
            grouped(kernel.calls()),
            String::new(),
            time_text(Some(kernel.total())),
            share.map(percent).unwrap_or_default(),
        ];
        let record = vec![
            ("benchmark", result.title().into()),
            ("suite", suite.into()),
            ("cache", result.cache().to_string().into()),
            ("kernel", kernel.name().into()),
            ("calls", kernel.calls().into()),
            ("total_ms", ms(kernel.total())),
            ("busy_share", share.into()),
        ];
        Row::new(cells, record, Some(kernel.total()), kernel.calls()).nested(0, 2)
    });
    [case.nested(0, 1)].into_iter().chain(kernels).collect()
}
