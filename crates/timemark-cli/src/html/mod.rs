//! Results as one page: charts above their table. It has no script, and fetches nothing.
//!
//! Bars and the heat map are laid out by the browser, so that their text keeps its size on any
//! screen. Users' text only ever passes through `maud` or `Table::to_html`, which escape it.

mod bars;
mod flame;
mod heat_map;
mod over_time;
mod plot;
mod sweeps;

use std::error::Error;
use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use timemark::{ByRank, Profile, Ranks, RegionStats, Suite, Table, View};

/// Charts, or why the plotting library could not draw them.
pub(crate) type Charts = Result<Markup, Box<dyn Error>>;

/// The regions of one track, or of all tracks folded, in depth-first order.
struct Group {
    heading: Option<String>,
    regions: Vec<Region>,
}

struct Region {
    stats: RegionStats,
    /// The ranks or devices that its calls are of.
    members: u32,
    /// The mean total of a member.
    total: Option<Duration>,
}

impl Region {
    fn seconds(&self) -> f64 {
        self.total.unwrap_or_default().as_secs_f64()
    }
}

/// The page of `table`, under `charts`.
pub(crate) fn page(title: &str, charts: Option<Markup>, table: &Table) -> String {
    let policy = "default-src 'none'; style-src 'unsafe-inline'";
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                @if let Some(charts) = charts {
                    (charts)
                    h2 { "Table" }
                }
                (PreEscaped(table.to_html()))
            }
        }
    };
    page.into_string()
}

/// The charts of one profile, down to `depth` levels of regions.
pub(crate) fn profile(profile: &Profile, fold: bool, depth: usize) -> Charts {
    let group = |heading, regions: Vec<RegionStats>| {
        let regions = regions.into_iter().filter(|stats| stats.depth() < depth);
        let regions = regions.map(|stats| Region {
            total: stats.total(),
            members: 1,
            stats,
        });
        Group {
            heading,
            regions: regions.collect(),
        }
    };
    let groups = match fold {
        true => vec![group(
            None,
            [profile.regions(), profile.remainders()].concat(),
        )],
        false => Vec::from_iter(profile.tracks().iter().map(|track| {
            let heading = format!("{} ({})", track.name(), track.device().id());
            group(
                Some(heading),
                [track.regions(), track.remainders()].concat(),
            )
        })),
    };
    let devices = profile
        .devices()
        .into_iter()
        .map(|device| device.info().to_string());
    let mut facts = Vec::from_iter(devices);
    facts.dedup();
    facts.extend((profile.steps() > 0).then(|| format!("{} steps", profile.steps())));
    facts.push(format!("wall {}", time(profile.wall())));
    facts.extend(
        profile
            .is_interim()
            .then(|| "the run had not ended".to_owned()),
    );
    let is_untraced = (profile.tracks().iter()).any(|track| track.untraced_because().is_some());
    facts.extend(is_untraced.then(|| "no device was traced".to_owned()));
    let has_kernels = groups
        .iter()
        .flat_map(|group| &group.regions)
        .any(|region| !region.stats.kernels().is_empty());
    Ok(html! {
        p .hint { (facts.join(", ")) }
        (flame::graphs(&groups, profile.steps()))
        (bars::regions(&groups, profile.steps()))
        (over_time::charts(&groups)?)
        @if has_kernels {
            details {
                summary { "Every kernel" }
                (PreEscaped(profile.view(View::Kernels).with_depth(depth).to_html()))
            }
        }
    })
}

/// The charts of a job, down to `depth` levels of regions.
pub(crate) fn job(ranks: &Ranks, grid: &ByRank, depth: usize) -> Charts {
    let spreads = ranks.regions().into_iter().chain(ranks.remainders());
    let regions = spreads
        .filter(|spread| spread.stats().depth() < depth)
        .map(|spread| Region {
            stats: spread.stats().clone(),
            members: spread.members().try_into().unwrap_or(u32::MAX),
            total: spread.mean(),
        });
    let heading = Some("the mean of the ranks".to_owned());
    let groups = [Group {
        heading,
        regions: regions.collect(),
    }];
    Ok(html! {
        p .hint {
            (grid.ranks().count()) " ranks"
            @if let Some(steps) = ranks.steps() { ", " (steps) " steps" }
        }
        (flame::graphs(&groups, ranks.steps().unwrap_or(0)))
        (bars::regions(&groups, ranks.steps().unwrap_or(0)))
        (heat_map::of(grid, &groups[0].regions))
        (over_time::charts(&groups)?)
    })
}

/// The charts of suites, each with its name.
pub(crate) fn suites(suites: &[(&str, &Suite)]) -> Charts {
    let (sweeps, single) = sweeps::find(suites);
    Ok(html! {
        (sweeps::charts(&sweeps)?)
        (bars::cases(&single))
    })
}

/// A time with three figures, written as tables write it.
fn time(time: Duration) -> String {
    let decimals = match time.as_nanos().checked_ilog10() {
        Some(power @ 3..12) => 2 - power as usize % 3,
        _ => 0,
    };
    let text = format!("{time:.decimals$?}").replace('\u{b5}', "u");
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    format!("{number} {unit}")
}

/// The `most` of `items` that have the greatest `size`, in their order, and how many were left out.
fn largest<T, K: Ord>(items: Vec<T>, most: usize, size: impl Fn(&T) -> K) -> (Vec<T>, usize) {
    let left_out = items.len().saturating_sub(most);
    let mut numbered = Vec::from_iter(items.into_iter().enumerate());
    numbered.sort_by_cached_key(|(_, item)| std::cmp::Reverse(size(item)));
    numbered.truncate(most);
    numbered.sort_by_key(|&(at, _)| at);
    (
        numbered.into_iter().map(|(_, item)| item).collect(),
        left_out,
    )
}

/// A region's name, indented under its parent's.
fn name(stats: &RegionStats) -> Markup {
    html! { div .name style={ "--depth:" (stats.depth().min(8)) } title=(stats.path()) { (stats.name()) } }
}

/// What the colours of `regions` mean, if they have several.
fn key<'a>(regions: impl Iterator<Item = &'a Region>) -> Markup {
    let regions = regions.filter(|region| region.seconds() > 0.0);
    let has_idle = Vec::from_iter(regions.map(|region| region.stats.idle().is_some()));
    html! {
        @if has_idle.contains(&true) {
            p .hint {
                span .key.busy { "busy" }
                span .key.idle { "idle" }
                @if has_idle.contains(&false) { span .key.span { "busy time unknown" } }
            }
        }
    }
}

fn left_out_note(count: usize) -> Markup {
    html! { @if count > 0 { p .hint { (count) " more are only in the table." } } }
}

/// A share from 0 to 1 as a length in SVG.
fn length(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}
