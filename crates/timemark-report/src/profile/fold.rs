//! Turns a profile's rows into regions. Rows are always given by rising index.

use std::collections::HashMap;

use super::history::Course;
use super::sampling::Estimates;
use super::{Profile, RegionMethod, RegionStats};
use crate::{Role, path, tree};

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

    /// One region for each path among `rows`, depth first, and then the remainders.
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
        let regions = order.into_iter().filter_map(|index| regions[index].take());
        let mut regions = Vec::from_iter(regions.filter(RegionStats::is_listed));
        regions.sort_by_key(RegionStats::role);
        regions
    }

    pub(super) fn remainders_among(&self, rows: impl Iterator<Item = usize>) -> Vec<RegionStats> {
        self.fold(rows.filter(|&row| self.data.rows[row].role != Role::Region))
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
        let track = &self.data.tracks[row.track];
        let device = &self.data.devices[track.device];
        let tally = row.tally_for_role();
        let Estimates { total, busy, host } = self.fits[row.track].apply(&tally, row.role);
        let has_history = !row.history.blocks.is_empty() || tally.timed().calls == 0;
        let method = RegionMethod::of(&tally, track, device);
        RegionStats {
            path: self.paths[index].clone(),
            name: row.name.clone(),
            depth: self.depth_of(index),
            role: row.role,
            method: Some(method),
            tally,
            total,
            host,
            busy,
            course: has_history.then(|| Course::new(row.history.clone(), self.window())),
            steps: row.steps.clone(),
            window_steps: self.steps(),
            clock: Some(device.clock),
            marked: matches!(method, RegionMethod::Marks | RegionMethod::Stamps),
            knows_own_kernels: self.knows_own_kernels,
        }
    }
}
