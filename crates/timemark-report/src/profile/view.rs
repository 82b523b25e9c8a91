//! The ways to lay out regions, of one profile or of a job.

use super::cells::Scale;
use super::{RegionStats, footnotes, for_role, kernel_table, over_time};
use crate::raw::Named;
use crate::table::{Record, Row, Table};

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

/// The regions of one track, or of all tracks folded.
pub(crate) struct Section<'a> {
    pub(crate) heading: Option<String>,
    pub(crate) track: Option<&'a str>,
    pub(crate) device: Option<&'a str>,
    /// In depth-first order.
    pub(crate) regions: Vec<(&'a RegionStats, Scale)>,
}

/// The regions of all `sections`.
pub(super) fn regions<'a>(sections: &[Section<'a>]) -> Vec<&'a RegionStats> {
    let all = sections.iter().flat_map(|section| &section.regions);
    all.map(|&(region, _)| region).collect()
}

impl Section<'_> {
    /// How many headings its regions lie under.
    pub(super) fn indent(&self) -> usize {
        usize::from(self.heading.is_some())
    }

    pub(super) fn heading_row(&self) -> Option<Row> {
        self.heading.clone().map(Row::heading)
    }

    /// The fields that say which region a record is of.
    pub(super) fn record(&self, region: &RegionStats) -> Record {
        vec![
            ("region", region.path().into()),
            ("track", self.track.into()),
            ("device", self.device.into()),
            ("role", region.role.name().into()),
        ]
    }
}

impl Row {
    /// The row of `region`, which is sorted by its total.
    pub(crate) fn of(region: &RegionStats, cells: Vec<String>, record: Record) -> Self {
        let record = for_role(region.role, record);
        let row = Self::new(cells, record, region.total(), region.calls());
        if region.is_region() { row } else { row.last() }
    }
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
