//! A step as a flame graph: the top regions side by side, and each one's children under it.

use std::cmp::Reverse;

use maud::{Markup, html};
use timemark::Role;

use super::{Group, Region, key, length, time};

/// A narrower frame is less than a pixel or two.
const LEAST_WIDTH: f64 = 0.002;
const MOST_LEVELS: usize = 16;

/// A region, and where it lies in the graph's width of 1.
struct Frame<'a> {
    region: &'a Region,
    start: f64,
    width: f64,
}

/// Lays out `regions`, which are whole trees in depth-first order, within their parent's frame.
fn lay_out<'a>(
    regions: &'a [Region],
    (mut start, width, seconds): (f64, f64, f64),
    frames: &mut Vec<Frame<'a>>,
) {
    let depth = regions.first().map_or(0, |first| first.stats.depth());
    let mut trees = Vec::from_iter(regions.chunk_by(|_, next| next.stats.depth() > depth));
    trees.retain(|tree| tree[0].stats.role() != Role::Overlap && depth < MOST_LEVELS);
    // Rows keep the order of their first calls, which below the top says little of a step.
    trees.sort_by_key(|tree| Reverse(tree[0].total.filter(|_| depth > 0)));
    // Children that ran at once are narrowed to fit.
    let whole = seconds.max(trees.iter().map(|tree| tree[0].seconds()).sum());
    for tree in trees {
        let (region, seconds) = (&tree[0], tree[0].seconds());
        let width = width * seconds / whole;
        if width >= LEAST_WIDTH {
            frames.push(Frame {
                region,
                start,
                width,
            });
            lay_out(&tree[1..], (start, width, seconds), frames);
        }
        start += width;
    }
}

/// A graph for each group that has regions within regions.
pub(super) fn graphs(groups: &[Group], steps: u64) -> Markup {
    let graphs = groups.iter().filter_map(|group| {
        let mut frames = Vec::new();
        lay_out(&group.regions, (0.0, 1.0, 0.0), &mut frames);
        let deepest = frames.iter().map(|it| it.region.stats.depth()).max()?;
        (deepest > 0).then_some((&group.heading, frames, deepest + 1))
    });
    let graphs = Vec::from_iter(graphs);
    html! {
        @if !graphs.is_empty() {
            h2 { @if steps > 0 { "A step" } @else { "The run" } }
            p .hint {
                "A region is as wide as its time, and its children lie under it, the longest first. "
                "Point at one for its figures."
            }
            div .flames {
                (key(graphs.iter().flat_map(|it| &it.1).map(|frame| frame.region)))
                @for (heading, frames, levels) in &graphs {
                    @if let Some(heading) = heading.as_ref().filter(|_| groups.len() > 1) { h3 { (heading) } }
                    div .flame style={ "--levels:" (levels) } {
                        @for each in frames { (frame(each, steps)) }
                    }
                }
            }
        }
    }
}

fn frame(frame: &Frame<'_>, steps: u64) -> Markup {
    let stats = &frame.region.stats;
    let total = frame.region.total.unwrap_or_default();
    let is_inexact = stats.is_estimate() || stats.is_partial();
    let mark = if is_inexact { "~" } else { "" };
    let time = format!("{mark}{}", time(total.div_f64(steps.max(1) as f64)));
    let idle = stats.idle().map(|it| format!(", {:.0}% idle", 100.0 * it));
    let busy = stats
        .idle()
        .map(|it| format!(";--share:{}", length(1.0 - it)));
    let (left, width, depth) = (length(frame.start), length(frame.width), stats.depth());
    let style =
        format!("left:{left};width:{width};--depth:{depth}") + busy.as_deref().unwrap_or("");
    html! {
        div .span[busy.is_none()] style=(style) title={ (stats.path()) ": " (time) (idle.unwrap_or_default()) } {
            span { (stats.name()) " " small { (time) } }
        }
    }
}
