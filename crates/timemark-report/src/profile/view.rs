//! The ways to lay out regions, of one profile or of a job.

use super::section::{Section, regions};
use super::{footnotes, kernel_table, over_time};
use crate::table::Table;

/// What a table tells of each region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum View {
    /// Its calls and times, as `table` gives them.
    Regions,
    /// Every kernel that ran in it or its children, with a record for each.
    Kernels,
    /// Its time through the run, as a sparkline, with a record for each block of steps.
    OverTime,
}

impl View {
    /// The rows of `sections`, with the notes that explain them. `None` for [`Self::Regions`],
    /// whose columns for a job are not those for a profile.
    pub(crate) fn table(self, sections: &[Section<'_>]) -> Option<Table> {
        let mut table = match self {
            Self::Regions => return None,
            Self::Kernels => kernel_table::of(sections),
            Self::OverTime => over_time::of(sections),
        };
        if !table.rows.is_empty() {
            table.notes.extend(footnotes::marks(&regions(sections)));
        }
        Some(table)
    }
}
