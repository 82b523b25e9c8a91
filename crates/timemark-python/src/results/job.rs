//! `ranks`, which sets the profiles of a job side by side.

use std::path::PathBuf;

use pyo3::prelude::*;
use timemark::{ByRank, Ranks, Saved};

use super::profile::VIEWS;
use super::{Table, saved};
use crate::arguments::choice;
use crate::error::misuse;

/// The table of a job, as `timemark show` gives it: each region's slowest rank and imbalance.
///
/// `job` is a folder, or a list of profiles, files or folders. The views are those of
/// `Profile.table`, and `by_rank`, which gives each rank's time. With `fold`, the tracks that have
/// a path share one row.
#[pyfunction]
#[pyo3(signature = (job, view="regions", *, fold=false))]
pub(crate) fn ranks(job: &Bound<'_, PyAny>, view: &str, fold: bool) -> PyResult<Table> {
    let views = VIEWS.map(|(name, view)| (name, Some(view)));
    let view = choice("view", view, &[&views[..], &[("by_rank", None)]].concat())?;
    let new_grid = if fold { ByRank::folded } else { ByRank::new };
    let (mut ranks, mut grid) = (Ranks::new(), new_grid());
    let members = saved::listed(job)?;
    if members.is_empty() {
        return Err(misuse("the job is empty; give at least one profile"));
    }
    for member in members {
        let Some(Saved::Profile(profile)) = saved::from_python(&member)? else {
            return Err(misuse(
                "ranks takes profiles, their files or a folder of them; benchmarks have no ranks",
            ));
        };
        match (view, member.extract::<PathBuf>()) {
            (Some(_), Ok(path)) => ranks.add_file(&path, &profile),
            (Some(_), Err(_)) => ranks.add(&profile),
            (None, Ok(path)) => grid.add_file(&path, &profile),
            (None, Err(_)) => grid.add(&profile),
        }
    }
    Ok(Table(match view {
        Some(view) if fold => ranks.folded_view(view),
        Some(view) => ranks.view(view),
        None => grid.table(),
    }))
}
