//! Where the time goes, as bars.

use std::time::Duration;

use maud::{Markup, html};
use timemark::Role;

use super::sweeps::Case;
use super::{Group, Region, key, largest, left_out_note, length, name, time};

/// The most bars of one track.
const MOST_BARS: usize = 60;

struct Bar<'a> {
    region: &'a Region,
    /// Where it begins, in seconds: children lie side by side from their parent's start.
    start: f64,
    /// Its time or that of its longest descendant, so that no child is kept without its parent.
    size: Duration,
}

impl Bar<'_> {
    fn end(&self) -> f64 {
        self.start + self.region.seconds()
    }
}

fn lay_out(regions: &[Region]) -> Vec<Bar<'_>> {
    let mut bars: Vec<Bar<'_>> = Vec::new();
    // The ancestors of the next region, each with where its next child begins.
    let mut open: Vec<(usize, f64)> = Vec::new();
    for region in regions {
        open.truncate(region.stats.depth());
        let size = region.total.unwrap_or_default();
        for &(ancestor, _) in &open {
            bars[ancestor].size = bars[ancestor].size.max(size);
        }
        let start = open.last().map_or(0.0, |&(_, next)| next);
        let bar = Bar {
            region,
            start,
            size,
        };
        if let Some((_, next)) = open.last_mut() {
            *next = bar.end();
        }
        open.push((bars.len(), start));
        bars.push(bar);
    }
    bars
}

/// A bar for each region, under its parent's. All are on one scale.
pub(super) fn regions(groups: &[Group], steps: u64) -> Markup {
    let groups = groups.iter().filter(|group| !group.regions.is_empty());
    let groups = Vec::from_iter(groups.map(|group| {
        (
            &group.heading,
            largest(lay_out(&group.regions), MOST_BARS, |bar| bar.size),
        )
    }));
    let bars = || groups.iter().flat_map(|(_, (bars, _))| bars);
    let scale = bars().map(Bar::end).fold(f64::MIN_POSITIVE, f64::max);
    let is_sampled = bars().any(|bar| bar.region.stats.is_estimate());
    let has_overlap = bars().any(|bar| bar.region.stats.role() == Role::Overlap);
    html! {
        @if !groups.is_empty() {
            h2 { "Where the time goes" }
            p .hint {
                @if steps > 0 { "Time in a step." } @else { "Time in all." }
                " Children lie under their parent."
                @if is_sampled { " ~ is an estimate from the steps that were timed." }
                @if has_overlap { " (overlap) is counted in several bars, and is taken off their sum." }
            }
            (key(bars().map(|bar| bar.region)))
            div .rows {
                @for (heading, (bars, left_out)) in &groups {
                    @if let Some(heading) = heading { h3 { (heading) } }
                    @for bar in bars { (region_row(bar, scale, steps)) }
                    (left_out_note(*left_out))
                }
            }
        }
    }
}

fn region_row(bar: &Bar<'_>, scale: f64, steps: u64) -> Markup {
    let stats = &bar.region.stats;
    let (x, width) = (bar.start / scale, (bar.end() - bar.start) / scale);
    let mark = if stats.is_estimate() || stats.is_partial() {
        "~"
    } else {
        ""
    };
    let is_overlap = stats.role() == Role::Overlap;
    html! {
        (name(stats))
        svg .bar {
            @if let Some(idle) = stats.idle() {
                rect .idle x=(length(x)) width=(length(width)) height="100%" {}
                rect .busy x=(length(x)) width=(length(width * (1.0 - idle))) height="100%" {}
            } @else {
                rect .span x=(length(x)) width=(length(width)) height="100%" {}
            }
        }
        div .value {
            @if let Some(total) = bar.region.total {
                (mark) @if is_overlap { "-" } (time(total.div_f64(steps.max(1) as f64)))
            } @else if stats.calls() > 0 { "?" }
            @if let Some(idle) = stats.idle().filter(|_| !is_overlap) {
                small { (format!("{:.0}% idle", 100.0 * idle)) }
            }
        }
    }
}

/// A bar for each benchmark.
pub(super) fn cases(cases: &[Case<'_>]) -> Markup {
    let shown = &cases[..cases.len().min(MOST_BARS)];
    let longest = shown.iter().map(|case| case.result.time()).max();
    html! {
        @if let Some(longest) = longest {
            h2 { "Times" }
            div .rows {
                @for case in shown {
                    @let share = case.result.time().div_duration_f64(longest.max(Duration::from_nanos(1)));
                    div .name { (case.result.name()) " " small { (case.label(None)) } }
                    svg .bar { rect .span width=(length(share)) height="100%" {} }
                    div .value {
                        (time(case.result.time()))
                        @if !case.result.warnings().is_empty() { small .changed { "see notes" } }
                    }
                }
                (left_out_note(cases.len() - shown.len()))
            }
        }
    }
}
