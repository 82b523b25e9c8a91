//! One table, in five forms: text, Markdown and HTML for people, CSV and JSON for programs.

mod abridged;
mod for_people;
mod for_programs;

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

pub use abridged::abridged;
pub(crate) use for_people::printable;
use serde_json::Value;

use crate::tree;
use crate::units::millis;

/// A result laid out in rows. It displays as aligned text, without a final newline.
///
/// Names stay text in every form: none can hold a terminal's escapes, a spreadsheet's formula or
/// markup.
#[derive(Clone, Debug)]
pub struct Table {
    /// The lines above the rows.
    pub(crate) title: Vec<String>,
    /// The columns for people.
    headings: Vec<String>,
    /// The columns for programs, separated by spaces.
    fields: &'static str,
    pub(crate) rows: Vec<Row>,
    /// The sentences below the rows.
    pub(crate) notes: Vec<String>,
    /// What the title says, for programs.
    pub(crate) about: Record,
}

/// An order for the rows of a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sort {
    /// By name, rising.
    Name,
    /// The longest time first.
    Time,
    /// The most calls or samples first.
    Calls,
}

/// Values by the name of their field. A field that is left out is unknown.
pub(crate) type Record = Vec<(&'static str, Value)>;

/// A time as a field whose name ends in `_ms`.
pub(crate) fn ms(time: impl Into<Option<Duration>>) -> Value {
    time.into().map(millis).into()
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// What people see, which may stop before the last heading. With none, they do not see it.
    cells: Vec<String>,
    /// What programs see. If it is empty, they do not see the row.
    record: Record,
    /// How many regions it lies within.
    pub(crate) depth: usize,
    /// How many headings it lies under.
    indent: usize,
    /// What it is sorted by. Rows with no key keep their order, after the others.
    key: Option<(String, Option<Duration>, u64)>,
}

impl Row {
    pub(crate) fn new(
        cells: Vec<String>,
        record: Record,
        time: Option<Duration>,
        calls: u64,
    ) -> Self {
        let key = Some((cells.first().cloned().unwrap_or_default(), time, calls));
        Self {
            cells,
            record,
            key,
            ..Self::default()
        }
    }

    /// A row that only names the rows under it.
    pub(crate) fn heading(name: String) -> Self {
        Self::remainder(vec![name])
    }

    /// A row for people that stays after its siblings.
    pub(crate) fn remainder(cells: Vec<String>) -> Self {
        Self {
            cells,
            ..Self::default()
        }
    }

    /// A row for programs that stays after its siblings.
    pub(crate) fn record(record: Record) -> Self {
        Self {
            record,
            ..Self::default()
        }
    }

    /// The same row, after its siblings in any order of the table.
    pub(crate) fn last(self) -> Self {
        Self { key: None, ..self }
    }

    pub(crate) fn nested(self, depth: usize, indent: usize) -> Self {
        Self {
            depth,
            indent,
            ..self
        }
    }

    /// The same row, for programs only.
    pub(crate) fn unseen(self) -> Self {
        Self {
            cells: Vec::new(),
            ..self
        }
    }

    fn level(&self) -> usize {
        self.depth + self.indent
    }
}

impl Table {
    pub(crate) fn new(
        headings: impl IntoIterator<Item = impl Into<String>>,
        fields: &'static str,
    ) -> Self {
        Self {
            title: Vec::new(),
            headings: headings.into_iter().map(Into::into).collect(),
            fields,
            rows: Vec::new(),
            notes: Vec::new(),
            about: Vec::new(),
        }
    }

    /// Sorts the rows. Children stay under their parents, and tracks keep their order.
    #[must_use]
    pub fn sorted(mut self, sort: Sort) -> Self {
        let parents = tree::parents(self.rows.iter().map(Row::level));
        let mut nodes = Vec::from_iter(parents.into_iter().enumerate());
        nodes.sort_by_key(|&(index, _)| {
            let key = self.rows[index].key.as_ref();
            let rank = key.map(|(name, time, calls)| match sort {
                Sort::Name => (name.as_str(), Reverse(None)),
                Sort::Time => ("", Reverse(time.map(|time| time.as_nanos()))),
                Sort::Calls => ("", Reverse(Some(u128::from(*calls)))),
            });
            (key.is_none(), rank)
        });
        let order = tree::depth_first(nodes.into_iter()).into_iter();
        self.rows = order
            .map(|index| std::mem::take(&mut self.rows[index]))
            .collect();
        self
    }

    /// Keeps `levels` levels of regions: 1 keeps those that have no parent.
    #[must_use]
    pub fn with_depth(mut self, levels: usize) -> Self {
        self.rows.retain(|row| row.depth < levels);
        self
    }

    /// Adds a column after the first time, with a cell from each row's record.
    pub(crate) fn insert_column(&mut self, heading: &str, cell: impl Fn(&Record) -> String) {
        let index = self.headings.len().min(3);
        self.headings.insert(index, heading.to_owned());
        for row in self.rows.iter_mut().filter(|row| row.cells.len() >= index) {
            row.cells.insert(index, cell(&row.record));
        }
    }

    /// The table in GitHub's Markdown.
    pub fn to_markdown(&self) -> String {
        for_people::markdown(self)
    }

    /// The table as a fragment of HTML, for a notebook or a page. It has no script and fetches
    /// nothing.
    pub fn to_html(&self) -> String {
        for_people::html(self)
    }

    /// The names of the fields of [`to_csv`](Self::to_csv) and of JSON's `rows`, in order.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.fields.split_whitespace()
    }

    /// A header and one record for each region or case, with more columns than the text has.
    /// An unknown value is an empty field.
    pub fn to_csv(&self) -> String {
        for_programs::csv(self)
    }

    /// The records of [`to_csv`](Self::to_csv) as `rows`, beside the title's facts and the `notes`.
    /// An unknown value is `null`.
    pub fn to_json(&self) -> String {
        for_programs::json(self)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&for_people::text(self))
    }
}
