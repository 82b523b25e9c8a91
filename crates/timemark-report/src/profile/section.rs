//! The regions that a table lays out under one heading.

use super::cells::Scale;
use super::{RegionStats, for_role};
use crate::raw::Named;
use crate::table::{Record, Row};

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
