//! Regions through the run, each in a chart of its own.

use maud::html;
use timemark::StepBlock;

use super::plot::{self, Axis, Curve, Plot};
use super::{Charts, Group, Region, largest, time};

const MOST_CHARTS: usize = 12;
/// A first block that is so many times any other is a warm-up, and is cut off.
const WARM_UP_RATIO: f64 = 2.0;

/// A chart for the regions that changed, and for the longest others.
pub(super) fn charts(groups: &[Group]) -> Charts {
    let regions = groups.iter().flat_map(|group| {
        let heading = group.heading.as_deref().filter(|_| groups.len() > 1);
        group.regions.iter().map(move |region| (heading, region))
    });
    let has_course = |block: &&StepBlock| block.timed() > 0;
    let regions =
        regions.filter(|(_, region)| region.stats.history().iter().filter(has_course).count() > 1);
    let (regions, left_out) = largest(regions.collect(), MOST_CHARTS, |(_, region)| {
        (region.stats.lasting_change().is_some(), region.total)
    });
    Ok(html! {
        @if !regions.is_empty() {
            h2 { "Over time" }
            p .hint {
                "Time in a step, against the step's number."
                @if left_out > 0 { " " (left_out) " more regions are in " code { "show --over-time" } "." }
            }
            div .charts { @for (heading, region) in regions { (chart(heading, region)?) } }
        }
    })
}

/// Whether most blocks with calls have steps without. Their unequal calls would draw a comb.
fn is_rare(blocks: &[StepBlock], members: u32) -> bool {
    let called = blocks.iter().filter(|block| block.calls() > 0);
    let sparse = called.clone().filter(|block| {
        block.calls() / u64::from(members.max(1)) < block.steps().end - block.steps().start
    });
    2 * sparse.count() > called.count()
}

fn chart(heading: Option<&str>, region: &Region) -> Charts {
    let blocks = region.stats.history();
    let is_rare = is_rare(&blocks, region.members);
    let height = |block: &StepBlock| match is_rare {
        true => block.total()?.checked_div(block.calls().try_into().ok()?),
        false => block.per_step()?.checked_div(region.members),
    };
    let mut known = blocks.iter().filter_map(height);
    let (first, later) = (
        known.next().unwrap_or_default(),
        known.max().unwrap_or_default(),
    );
    let is_cut = first > later.mul_f64(WARM_UP_RATIO);
    let top = 1.15 * if is_cut { later } else { later.max(first) }.as_secs_f64();
    // Sampling leaves short blocks with no time, which the line passes over.
    let points = blocks.iter().filter_map(|block| {
        let (y, steps) = (height(block)?.as_secs_f64().min(top), block.steps());
        Some([(steps.start as f64, y), (steps.end as f64, y)])
    });
    let steps = blocks.first().zip(blocks.last());
    let steps = steps.map_or(0.0..0.0, |(first, last)| {
        first.steps().start as f64..last.steps().end as f64
    });
    let plot = Plot {
        curves: vec![Curve {
            colour: 0,
            points: points.flatten().collect(),
        }],
        x: Axis::linear(steps, |step| match step.fract() {
            0.0 => plot::number(step),
            _ => String::new(),
        }),
        y: Axis::linear(0.0..top, plot::seconds),
        dots: false,
    };
    Ok(html! {
        figure {
            figcaption {
                b { (region.stats.path()) }
                @if let Some(heading) = heading { " " small { (heading) } }
                @if let Some(change) = region.stats.lasting_change() { div .changed { (change) } }
                @if is_rare { div .hint { "time of a call, as few steps have one" } }
                @if is_cut { div .hint { "begins at " (time(first)) ", off the scale" } }
            }
            (plot.svg()?)
        }
    })
}
