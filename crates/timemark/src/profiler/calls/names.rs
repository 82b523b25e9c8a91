//! Every track name and region path that a profiler has seen, numbered in order of first use.
//!
//! They form a forest. A root stands for the tracks of one name on one device, and each node below
//! it is a row.

use std::sync::{Arc, RwLock};

use rustc_hash::FxHashMap;
use timemark_report::raw::{Role, TrackData, push_name};

use crate::lock::{read, write};
use crate::profiler::limits::Limits;
use crate::profiler::problems::{Limit, Problems};

/// The name of the row, or the track, that takes what passes a limit.
pub(crate) const OTHER: &str = "(other)";

/// Each name of a traced track accounts for every activity, so later ones share one account.
const TRACED_ROOTS: usize = 64;

/// A row, or a root.
pub(crate) type RowId = u32;

pub(crate) struct Names {
    pub(super) limits: Limits,
    pub(super) problems: Arc<Problems>,
    forest: RwLock<Forest>,
}

#[derive(Default)]
struct Forest {
    nodes: Vec<Node>,
    roots: FxHashMap<(usize, Box<str>), RowId>,
    tracks: FxHashMap<RowId, TrackData>,
    /// How many roots are traced, by their device.
    traced_roots: FxHashMap<usize, usize>,
}

struct Node {
    name: Box<str>,
    root: RowId,
    /// A root is its own.
    parent: RowId,
    children: FxHashMap<Box<str>, RowId>,
    role: Role,
    is_other: bool,
    /// The first window that has yet to see a call of it.
    uncalled_from: u32,
}

/// Where a row stands.
pub(crate) struct RowName {
    pub(crate) name: String,
    pub(crate) root: RowId,
    pub(crate) parent: Option<RowId>,
    pub(crate) role: Role,
}

impl Names {
    pub(crate) fn new(limits: Limits, problems: Arc<Problems>) -> Self {
        Self {
            limits,
            problems,
            forest: RwLock::default(),
        }
    }

    #[inline]
    pub(crate) fn clip<'a>(&self, name: &'a str) -> &'a str {
        if name.len() <= self.limits.name_bytes {
            return name;
        }
        self.problems.pass(Limit::NameBytes, 1);
        &name[..name.floor_char_boundary(self.limits.name_bytes)]
    }

    /// The root of the tracks of that name and device, to whose description it may add.
    pub(crate) fn root(
        &self,
        name: &str,
        device: usize,
        add: impl FnOnce(&mut TrackData),
    ) -> RowId {
        let forest = &mut *write(&self.forest);
        let mut key = (device, Box::from(name));
        let limit = match forest.traced_roots.get(&device) {
            Some(&roots) if roots >= TRACED_ROOTS => Some(Limit::Tracks),
            _ => (forest.roots.len() >= self.limits.paths).then_some(Limit::Paths),
        };
        if let Some(limit) = limit.filter(|_| !forest.roots.contains_key(&key)) {
            self.problems.pass(limit, 1);
            key.1 = OTHER.into();
        }
        let next = forest.nodes.len() as RowId;
        let root = *forest.roots.entry(key.clone()).or_insert(next);
        if root == next {
            forest.nodes.push(Node::new(&key.1, root, root));
        }
        let track = forest.tracks.entry(root).or_insert_with(|| TrackData {
            name: key.1.into(),
            device,
            ..TrackData::default()
        });
        add(track);
        if root == next && track.traced {
            *forest.traced_roots.entry(device).or_default() += 1;
        }
        root
    }

    /// The row under `root` whose path is that of `parent` and then `name`, if it has room. The
    /// parent may be under another root, as when it ran on another device.
    pub(crate) fn row(&self, root: RowId, parent: RowId, name: &str) -> Option<RowId> {
        let forest = read(&self.forest);
        let above = &forest.nodes[parent as usize];
        // Once full it only needs reading, so that a flood of names does not serialize threads.
        if above.root == root && forest.rows() >= self.limits.paths {
            return above.children.get(name).copied();
        }
        let (mut parent, mut names) = (parent, Vec::new());
        if above.root != root {
            names.extend(forest.lineage(parent).map(|node| node.name.clone()));
            parent = root;
        }
        drop(forest);
        let mut forest = write(&self.forest);
        let mut names = names.iter().map(|name| &**name).chain([name]);
        names.try_fold(parent, |parent, name| {
            forest.child(parent, name, self.limits.paths)
        })
    }

    /// The row under `root` that takes what passes a limit.
    pub(crate) fn other(&self, root: RowId) -> RowId {
        let mut forest = write(&self.forest);
        let row = forest.child(root, OTHER, usize::MAX).unwrap_or(root);
        forest.nodes[row as usize].is_other = true;
        row
    }

    /// The row under `root` that is no region, and has that `role`.
    pub(crate) fn special(&self, root: RowId, role: Role) -> RowId {
        let (mut forest, name) = (write(&self.forest), role.row_name().unwrap_or(OTHER));
        let row = forest.child(root, name, usize::MAX).unwrap_or(root);
        forest.nodes[row as usize].role = role;
        row
    }

    pub(crate) fn is_other(&self, row: RowId) -> bool {
        read(&self.forest).nodes[row as usize].is_other
    }

    /// Notes a call of `row`, and returns whether it is the first since `window` began.
    pub(crate) fn note_call(&self, row: RowId, window: u32) -> bool {
        let uncalled_from = &mut write(&self.forest).nodes[row as usize].uncalled_from;
        std::mem::replace(uncalled_from, (window + 1).max(*uncalled_from)) <= window
    }

    /// Makes the next call of `row` a first one.
    pub(crate) fn forget_calls(&self, row: RowId) {
        write(&self.forest).nodes[row as usize].uncalled_from = 0;
    }

    pub(crate) fn of_row(&self, row: RowId) -> RowName {
        let node = &read(&self.forest).nodes[row as usize];
        RowName {
            name: node.name.to_string(),
            root: node.root,
            parent: (node.parent != node.root).then_some(node.parent),
            role: node.role,
        }
    }

    /// The track of a row or a root.
    pub(crate) fn track(&self, row: RowId) -> TrackData {
        let forest = read(&self.forest);
        forest.tracks[&forest.nodes[row as usize].root].clone()
    }

    /// The path of a row, as a profile writes it.
    pub(crate) fn path(&self, row: RowId) -> String {
        let mut path = String::new();
        for (depth, node) in read(&self.forest).lineage(row).enumerate() {
            push_name(&mut path, depth > 0, &node.name);
        }
        path
    }
}

impl Forest {
    fn rows(&self) -> usize {
        self.nodes.len() - self.roots.len()
    }

    fn child(&mut self, parent: RowId, name: &str, max_rows: usize) -> Option<RowId> {
        let (row, full) = (self.nodes.len() as RowId, self.rows() >= max_rows);
        let above = &mut self.nodes[parent as usize];
        let known = above.children.get(name).copied();
        if known.is_some() || full {
            return known;
        }
        above.children.insert(name.into(), row);
        let node = Node::new(name, above.root, parent);
        self.nodes.push(node);
        Some(row)
    }

    /// The ancestors of a row from the top down, and then the row.
    fn lineage(&self, row: RowId) -> impl Iterator<Item = &Node> {
        let rows = std::iter::successors(Some(row), |&row| Some(self.nodes[row as usize].parent));
        let rows = rows.take_while(|&row| row != self.nodes[row as usize].root);
        let nodes = Vec::from_iter(rows.map(|row| &self.nodes[row as usize]));
        nodes.into_iter().rev()
    }
}

impl Node {
    fn new(name: &str, root: RowId, parent: RowId) -> Self {
        Self {
            name: name.into(),
            root,
            parent,
            children: FxHashMap::default(),
            role: Role::Region,
            is_other: false,
            uncalled_from: 0,
        }
    }
}
