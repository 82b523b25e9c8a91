use std::io;

use timemark::Table;

use crate::{html, output};

/// The forms in which a table is printed.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    #[value(alias = "text")]
    Table,
    #[value(alias = "md")]
    Markdown,
    Csv,
    Json,
    Html,
}

impl Format {
    pub(crate) fn print(self, table: &Table) -> io::Result<()> {
        match self {
            Self::Table => output::print(table),
            Self::Markdown => output::print(table.to_markdown()),
            Self::Csv => output::print(table.to_csv()),
            Self::Json => output::print(table.to_json()),
            Self::Html => output::print(html::page("timemark", None, table)),
        }
    }
}
