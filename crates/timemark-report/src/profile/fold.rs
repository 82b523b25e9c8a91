//! Turns a profile's rows into regions. Rows are always given by rising index.

use std::collections::HashMap;

use timemark_core::DeviceKind;

use super::estimate::Estimate;
use super::history::Course;
use super::{Profile, RegionStats};
use crate::raw::Sum;
use crate::{path, tree};

impl Profile {
    /// Sorts the rows into `groups` lists, by the group of their track.
    pub(crate) fn group_rows(
        &self,
        groups: usize,
        group_of: impl Fn(usize) -> usize,
    ) -> Vec<Vec<usize>> {
        let mut rows = vec![Vec::new(); groups];
        for (index, row) in self.data.rows.iter().enumerate() {
            rows[group_of(row.track)].push(index);
        }
        rows
    }

    /// The rows of each track name, whatever its devices, in the order of the tracks.
    pub(crate) fn rows_by_track_name(&self) -> Vec<(&str, Vec<usize>)> {
        let tracks = &self.data.tracks;
        let mut first = HashMap::new();
        for (index, track) in tracks.iter().enumerate() {
            first.entry(&track.name).or_insert(index);
        }
        let rows = self.group_rows(tracks.len(), |track| first[&tracks[track].name]);
        let named = tracks.iter().map(|track| track.name.as_str()).zip(rows);
        named.filter(|(_, rows)| !rows.is_empty()).collect()
    }

    /// One region for each path among `rows`, depth first.
    pub(crate) fn fold(&self, rows: impl Iterator<Item = usize>) -> Vec<RegionStats> {
        let mut by_path: HashMap<&str, usize> = HashMap::new();
        let mut regions: Vec<Option<RegionStats>> = Vec::new();
        let mut parents = Vec::new();
        for row in rows {
            let stats = self.row_stats(row);
            let index = *by_path.entry(&self.paths[row]).or_insert(regions.len());
            if let Some(Some(region)) = regions.get_mut(index) {
                region.merge(&stats);
            } else {
                let parent = self.data.rows[row].parent;
                parents.push(parent.and_then(|parent| by_path.get(&*self.paths[parent]).copied()));
                regions.push(Some(stats));
            }
        }
        let order = tree::depth_first(parents.into_iter().enumerate());
        order
            .into_iter()
            .filter_map(|index| regions[index].take())
            .collect()
    }

    /// The region that `wanted` names among `rows`.
    pub(super) fn find(
        &self,
        rows: impl Iterator<Item = usize> + Clone,
        wanted: &str,
    ) -> Option<RegionStats> {
        let path = path::resolve(rows.clone().map(|row| self.paths[row].as_str()), wanted)?;
        self.sum(rows.filter(|&row| self.paths[row] == path))
    }

    /// The calls of `rows` together. They must share a path.
    pub(crate) fn sum(&self, rows: impl Iterator<Item = usize>) -> Option<RegionStats> {
        rows.map(|row| self.row_stats(row))
            .reduce(|mut sum, stats| {
                sum.merge(&stats);
                sum
            })
    }

    pub(crate) fn depth_of(&self, row: usize) -> usize {
        let rows = &self.data.rows;
        std::iter::successors(rows[row].parent, |&parent| rows[parent].parent).count()
    }

    fn row_stats(&self, index: usize) -> RegionStats {
        let row = &self.data.rows[index];
        let device = &self.data.devices[self.data.tracks[row.track].device];
        let tally = &row.tally;
        let busy = Sum {
            ns: tally.busy_ns,
            calls: tally.busy_calls,
        };
        let lack_busy = tally.timed().without(busy).calls;
        let has_history = !row.history.blocks.is_empty() || tally.timed().calls == 0;
        RegionStats {
            path: self.paths[index].clone(),
            name: row.name.clone(),
            depth: self.depth_of(index),
            tally: tally.clone(),
            total: Estimate::new(tally.timed(), tally.apart, tally.unsampled),
            host: Estimate::new(tally.host, tally.host_apart, tally.unsampled),
            busy: Estimate::new(
                busy,
                tally.busy_apart,
                lack_busy.saturating_add(tally.unsampled),
            ),
            course: has_history.then(|| Course::new(row.history.clone(), self.window())),
            steps: row.steps.clone(),
            window_steps: self.steps(),
            clock: Some(device.clock),
            queued: device.info.kind() != DeviceKind::Host,
        }
    }
}
