//! Benchmarks of one name as curves over a parameter.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use maud::html;
use timemark::{BenchResult, Suite};

use super::plot::{self, Axis, COLOURS, Curve, Plot};
use super::{Charts, left_out_note};

const MOST_SWEEPS: usize = 24;

/// What a chart can show of a result: its name, its value, and the labels of its ticks.
type Measure = (
    &'static str,
    fn(&BenchResult) -> Option<f64>,
    fn(f64) -> String,
);

const MEASURES: [Measure; 3] = [
    (
        "time",
        |result| Some(result.time().as_secs_f64()),
        plot::seconds,
    ),
    (
        "bytes a second",
        BenchResult::bytes_per_second,
        plot::number,
    ),
    ("FLOP a second", BenchResult::flops_per_second, plot::number),
];

#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) result: &'a BenchResult,
    /// The name of its suite, if there are several.
    suite: Option<&'a str>,
    /// Whether its cache's state tells it from others.
    names_cache: bool,
}

impl Case<'_> {
    /// What tells it from the other cases of its name, but for the parameter `swept`.
    pub(super) fn label(&self, swept: Option<&str>) -> String {
        let params = self
            .result
            .params()
            .filter(|&(name, _)| Some(name) != swept);
        let mut parts = Vec::from_iter(params.map(|(name, value)| format!("{name}={value}")));
        parts.extend(self.names_cache.then(|| self.result.cache().to_string()));
        parts.extend(self.suite.map(str::to_owned));
        parts.join(" ")
    }

    /// The value of a parameter, if it is a number that an axis can hold.
    fn number(&self, param: &str) -> Option<f64> {
        let (_, value) = self.result.params().find(|&(name, _)| name == param)?;
        let number: f64 = value.trim().parse().ok()?;
        (number == 0.0 || (1e-20..1e20).contains(&number.abs())).then_some(number)
    }
}

pub(super) struct Sweep<'a> {
    param: &'a str,
    cases: Vec<Case<'a>>,
}

/// `items` in groups of one key, in the order met.
fn grouped<T, K: Eq + Hash>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut index_of) = (Vec::new(), HashMap::new());
    for item in items {
        let index = *index_of.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(item);
    }
    groups
}

/// The sweeps, each over the numeric parameter that takes most values, and the other cases.
pub(super) fn find<'a>(suites: &[(&'a str, &'a Suite)]) -> (Vec<Sweep<'a>>, Vec<Case<'a>>) {
    let results = || suites.iter().flat_map(|(_, suite)| suite.results());
    let names_cache = results()
        .zip(results().skip(1))
        .any(|(a, b)| a.cache() != b.cache());
    let cases = suites.iter().flat_map(|&(name, suite)| {
        let suite_name = (suites.len() > 1).then_some(name);
        suite.results().iter().map(move |result| Case {
            result,
            suite: suite_name,
            names_cache,
        })
    });
    let (mut sweeps, mut single) = (Vec::new(), Vec::new());
    for cases in grouped(cases, |case| case.result.name()) {
        let counted = cases[0].result.params().filter_map(|(param, _)| {
            let values = cases
                .iter()
                .map(|case| case.number(param).map(f64::to_bits));
            Some((values.collect::<Option<BTreeSet<_>>>()?.len(), param))
        });
        match counted.max() {
            Some((2.., param)) => sweeps.push(Sweep { param, cases }),
            _ => single.extend(cases),
        }
    }
    (sweeps, single)
}

pub(super) fn charts(sweeps: &[Sweep<'_>]) -> Charts {
    let series = Vec::from_iter(sweeps.iter().map(|sweep| {
        let series = grouped(sweep.cases.iter(), |case| case.label(Some(sweep.param)));
        (sweep.param, series)
    }));
    // A chart has as many curves as there are colours.
    let parts = series
        .iter()
        .flat_map(|(param, series)| series.chunks(COLOURS.len()).map(move |part| (param, part)));
    let left_out = parts.clone().count().saturating_sub(MOST_SWEEPS);
    Ok(html! {
        @if !sweeps.is_empty() {
            h2 { "Sweeps" }
            div .charts {
                @for (param, series) in parts.take(MOST_SWEEPS) {
                    @for measure in MEASURES { (chart(param, series, measure)?) }
                }
            }
            (left_out_note(left_out))
        }
    })
}

fn chart(param: &str, series: &[Vec<&Case<'_>>], (what, value, label): Measure) -> Charts {
    let curves = Vec::from_iter(series.iter().enumerate().map(|(colour, cases)| {
        let points = cases
            .iter()
            .filter_map(|case| case.number(param).zip(value(case.result)));
        let mut points = Vec::from_iter(points);
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Curve { colour, points }
    }));
    let points = || curves.iter().flat_map(|curve| &curve.points);
    if points().next().is_none() {
        return Ok(html! {});
    }
    let plot = Plot {
        x: Axis::around(points().map(|point| point.0), plot::number),
        y: Axis::around(points().map(|point| point.1), label),
        curves,
        dots: true,
    };
    let labels = series.iter().map(|cases| cases[0].label(Some(param)));
    Ok(html! {
        figure {
            figcaption {
                b { (series[0][0].result.name()) } " " small { (what) " against " (param) }
                div .hint {
                    @for (label, colour) in labels.zip(COLOURS).filter(|(label, _)| !label.is_empty()) {
                        span .key style=(format!("--fill:rgb({} {} {})", colour.0, colour.1, colour.2)) { (label) }
                    }
                }
            }
            (plot.svg()?)
        }
    })
}
