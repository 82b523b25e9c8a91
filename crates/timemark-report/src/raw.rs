//! How the `timemark` crate hands its measurements over. Not public API: it changes freely.

pub use crate::compare::{Turn, Turns};
pub use crate::file::{Claim, Named, at_home, files_of_run, has_a_key, results_in, unknown_key};
pub use crate::jobs::listed;
pub use crate::kernel::is_collective;
pub use crate::labels::{add_process, rank_among_others};
pub use crate::median::Median;
pub use crate::model::bench::*;
pub use crate::model::budget::BudgetData;
pub use crate::model::histogram::{Hints, Histogram};
pub use crate::model::history::*;
pub use crate::model::kernels::*;
pub use crate::model::profile::*;
pub use crate::model::role::Role;
pub use crate::model::step_totals::*;
pub use crate::model::sum::Sum;
pub use crate::model::tally::*;
pub use crate::model::timeline::*;
pub use crate::path::push_name;
pub use crate::profile::labelled_profile;
pub use crate::run::{ONE_RANK, Run};
pub use crate::table::abridged;
pub use crate::units::Scaled;
