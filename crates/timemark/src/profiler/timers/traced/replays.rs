//! The regions of captured graphs, which get a call at each replay.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};
use timemark_core::{Capture, Launch, Moment};

use super::history::Threads;
use super::tree::{Flaw, Tree};
use crate::profiler::calls::{Call, Parent, RowId, Rows, Source};
use crate::profiler::shared::Shared;

pub(super) struct Replays {
    graphs: FxHashMap<u64, Graph>,
    /// The captures that no launch after some moment replays.
    dropped: Vec<(Moment, u64)>,
    /// The last replay: its launch, and the id of its first call.
    latest: (Moment, u64),
    /// The calls of replays that are not over, in the order of their launches.
    pub(super) calls: VecDeque<u64>,
    root: RowId,
    rows: Rows,
    shared: Arc<Shared>,
}

struct Graph {
    /// Each with its name and the index of its parent, which comes before it.
    regions: Vec<(String, Option<usize>)>,
    /// For each node, the index of its innermost region.
    nodes: Vec<Option<u32>>,
}

impl Replays {
    pub(super) fn new(shared: Arc<Shared>, root: RowId) -> Self {
        Self {
            graphs: FxHashMap::default(),
            dropped: Vec::new(),
            latest: Default::default(),
            calls: VecDeque::new(),
            root,
            rows: Rows::default(),
            shared,
        }
    }

    /// Learns which regions hold a graph's nodes: those that opened and closed in its capture.
    pub(super) fn add(&mut self, capture: &Capture, tree: &mut Tree, threads: &mut Threads) {
        let owners = Vec::from_iter(capture.nodes.iter().map(|node| threads.owner(node)));
        let capturing = FxHashSet::from_iter(owners.iter().map(|&(_, thread)| thread));
        let mut inside = Vec::from_iter(tree.nodes.values_mut().filter(|node| {
            let is_within =
                |closed| capture.during.start < node.opened && closed < capture.during.end;
            node.call.source == Source::Region
                && capturing.contains(&node.call.thread)
                && node.closed.is_some_and(is_within)
        }));
        inside.sort_unstable_by_key(|node| node.call.own.id);
        let (mut regions, mut indices) = (Vec::new(), FxHashMap::default());
        for node in inside {
            node.flaw = Some(Flaw::Captured);
            let parent = node.call.parent_id.and_then(|id| indices.get(&id).copied());
            indices.insert(node.call.own.id, regions.len());
            regions.push((self.shared.names.of_row(node.call.own.row).name, parent));
        }
        if !regions.is_empty() {
            let index_of = |(owner, _): (Option<u64>, _)| Some(*indices.get(&owner?)? as u32);
            let nodes = owners.into_iter().map(index_of).collect();
            self.graphs.insert(capture.id, Graph { regions, nodes });
        }
    }

    /// The call that holds a `node` of a graph, which the call `around` launched. The activities of
    /// one replay come together.
    pub(super) fn owner(
        &mut self,
        (capture, node): (u64, u32),
        (launch, is_recorded): (&Launch, bool),
        around: Option<u64>,
        tree: &mut Tree,
    ) -> Option<u64> {
        if self.latest.0 != launch.moment {
            self.latest = (
                launch.moment,
                self.begin(capture, (launch, is_recorded), around, tree)?,
            );
        }
        let region = (*self.graphs.get(&capture)?.nodes.get(node as usize)?)?;
        Some(self.latest.1 + u64::from(region))
    }

    /// Makes a call of each of a graph's regions, and returns the first of their ids.
    fn begin(
        &mut self,
        capture: u64,
        (launch, is_recorded): (&Launch, bool),
        around: Option<u64>,
        tree: &mut Tree,
    ) -> Option<u64> {
        let regions = &self.graphs.get(&capture)?.regions;
        let outer = tree
            .nodes
            .get(&around.or(tree.rest.at(launch.moment).1)?)?
            .call;
        let first = (self.shared.next_call_id).fetch_add(regions.len() as u64, Relaxed);
        // It is of the step and window of its launch, which a long call around it is not.
        let step = tree
            .rest
            .at(launch.moment)
            .1
            .and_then(|id| tree.nodes.get(&id));
        let step = step.map_or(outer, |node| node.call);
        let mut choice = outer.own.choice;
        if choice.step != step.own.choice.step {
            choice = step.own.choice;
        }
        // Between bursts only some replays are heard of, so all untimed ones are estimated.
        if step.own.choice.between && !(is_recorded && choice.is_timed()) {
            return None;
        }
        for (id, (name, parent)) in (first..).zip(regions) {
            let parent = match parent {
                Some(index) => tree.nodes.get(&(first + *index as u64)),
                None => around.and_then(|id| tree.nodes.get(&id)),
            };
            let parent = parent.map(|node| node.call.own);
            let above = parent.unwrap_or(Parent {
                row: self.root,
                ..Parent::default()
            });
            let call = Call {
                own: Parent {
                    id,
                    row: self
                        .rows
                        .find(&self.shared.names, self.root, &above, name, None),
                    depth: above.depth + 1,
                    choice,
                    ..outer.own
                },
                parent_id: parent.map(|parent| parent.id),
                thread: launch.thread,
                window: step.window,
                source: Source::Replay,
                is_cancelled: step.is_cancelled,
                ..Call::default()
            };
            tree.insert(call, launch.moment, Some(launch.moment));
            self.calls.push_back(id);
        }
        Some(first)
    }

    pub(super) fn drop_after(&mut self, capture: u64, moment: Moment) {
        if self.graphs.contains_key(&capture) {
            self.dropped.push((moment, capture));
        }
    }

    /// Forgets the graphs whose last launch was before `moment`.
    pub(super) fn trim(&mut self, moment: Moment) {
        for (_, capture) in self.dropped.extract_if(.., |(last, _)| *last < moment) {
            self.graphs.remove(&capture);
        }
    }
}
