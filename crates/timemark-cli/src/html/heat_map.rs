//! Ranks against regions, coloured by how far each lies from the region's median.

use std::collections::HashMap;
use std::time::Duration;

use maud::{Markup, html};
use timemark::{ByRank, RegionStats};

use super::{Region, largest, left_out_note, length, name, time};

const MOST_REGIONS: usize = 100;
/// With more ranks, neighbours share a cell: a thinner one could not be seen.
const MOST_CELLS: usize = 100;
/// With more ranks, cells have no room for their figures.
const MOST_LABELLED: usize = 8;
/// The ratios to the median, either way, from which a cell takes each deeper shade.
const SHADES: [f64; 4] = [1.03, 1.1, 1.3, 2.0];

struct Line<'a> {
    track: Option<&'a str>,
    stats: &'a RegionStats,
    times: Vec<Option<Duration>>,
    median: Duration,
}

impl Line<'_> {
    fn ratio(&self, rank: usize) -> Option<f64> {
        let least = Duration::from_nanos(1);
        Some(
            self.times[rank]?
                .max(least)
                .div_duration_f64(self.median.max(least)),
        )
    }

    /// Of `ranks`, the one whose `distance` from the median is greatest, with its ratio.
    fn furthest(
        &self,
        ranks: impl Iterator<Item = usize>,
        distance: fn(f64) -> f64,
    ) -> Option<(usize, f64)> {
        let ratios = ranks.filter_map(|rank| Some((rank, self.ratio(rank)?)));
        ratios.max_by(|a, b| distance(a.1).total_cmp(&distance(b.1)))
    }
}

fn either_way(ratio: f64) -> f64 {
    ratio.max(ratio.recip())
}

fn class(ratio: f64) -> String {
    let shade = SHADES.partition_point(|&from| from <= either_way(ratio));
    format!("{} s{shade}", if ratio > 1.0 { "slow" } else { "fast" })
}

fn excess(ratio: f64) -> String {
    match (100.0 * (ratio - 1.0)).round() {
        0.0 => "0%".to_owned(),
        percent => format!("{percent:+}%"),
    }
}

/// The map of those regions of `grid` that are among `regions`.
pub(super) fn of(grid: &ByRank, regions: &[Region]) -> Markup {
    let ranks = Vec::from_iter(grid.ranks());
    let [first, .., last] = ranks[..] else {
        return html! {};
    };
    let wanted = regions
        .iter()
        .map(|region| (region.stats.path(), &region.stats));
    let wanted: HashMap<_, _> = wanted.collect();
    let lines = grid.times().filter_map(|(track, path, times)| {
        let stats = wanted.get(path)?;
        let mut known = Vec::from_iter(times.iter().flatten().copied());
        known.sort_unstable();
        let median = (*known.get(known.len() / 2)? + known[(known.len() - 1) / 2]) / 2;
        Some(Line {
            track,
            stats,
            times,
            median,
        })
    });
    let (lines, left_out) = largest(lines.collect(), MOST_REGIONS, |line| {
        line.times.iter().copied().max()
    });
    let in_cell = ranks.len().div_ceil(MOST_CELLS);
    let key = SHADES
        .iter()
        .rev()
        .map(|ratio| ratio.recip() - 1e-9)
        .chain([1.0])
        .chain(SHADES);
    html! {
        h2 { "Ranks" }
        p .hint {
            "Each rank against the region's median, with the slowest named."
            @if in_cell > 1 { " A cell is " (in_cell) " ranks, and shows the one furthest from it." }
            " A blank has no time."
        }
        p .hint.shades { @for ratio in key { span class={ "key " (class(ratio)) } { (excess(ratio)) } } }
        div .rows.heat {
            div .axis {
                @if ranks.len() <= MOST_LABELLED {
                    @for rank in &ranks { span .each title=(rank) { (rank) } }
                } @else {
                    span { (first) } span { (last) }
                }
            }
            @for track in lines.chunk_by(|a, b| a.track == b.track) {
                @if let Some(name) = track[0].track { h3 { (name) } }
                @for line in track { (row(line, &ranks, in_cell)) }
            }
            (left_out_note(left_out))
        }
        @for note in grid.change_notes() { p .changed { (note) } }
    }
}

fn row(line: &Line<'_>, ranks: &[&str], in_cell: usize) -> Markup {
    let place = |rank: f64| length(rank / ranks.len() as f64);
    let cells = (0..ranks.len()).step_by(in_cell).filter_map(|first| {
        let own = first..ranks.len().min(first + in_cell);
        let (rank, ratio) = line.furthest(own.clone(), either_way)?;
        Some((own, rank, ratio, line.times[rank]?))
    });
    let slowest = line.furthest(0..ranks.len(), |ratio| ratio);
    html! {
        (name(line.stats))
        svg .bar {
            @for (own, rank, ratio, taken) in cells {
                @let (x, width) = (own.start as f64, own.len() as f64);
                rect class=(class(ratio)) x=(place(x)) width=(place(width)) height="100%" {
                    title { (ranks[rank]) ": " (time(taken)) }
                }
                @if ranks.len() <= MOST_LABELLED {
                    text x=(place(x + 0.5)) y="50%" { (excess(ratio)) }
                }
            }
        }
        div .value {
            @if let Some((rank, ratio)) = slowest.filter(|&(_, ratio)| ratio >= SHADES[0]) {
                (ranks[rank]) small { (excess(ratio)) }
            }
        }
    }
}
