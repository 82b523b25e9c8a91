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
        output::print(self.text(table))
    }

    pub(crate) fn text(self, table: &Table) -> String {
        match self {
            Self::Table => table.to_string(),
            Self::Markdown => table.to_markdown(),
            Self::Csv => table.to_csv(),
            Self::Json => table.to_json(),
            Self::Html => html::page("timemark", None, table).to_string(),
        }
    }
}
