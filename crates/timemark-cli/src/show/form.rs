use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::format::Format;

/// What `show` prints: a table in any of its forms, or metrics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Table(Format),
    Prometheus,
}

impl ValueEnum for Form {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Table(Format::Table),
            Self::Table(Format::Markdown),
            Self::Table(Format::Csv),
            Self::Table(Format::Json),
            Self::Table(Format::Html),
            Self::Prometheus,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Table(format) => format.to_possible_value(),
            Self::Prometheus => Some(PossibleValue::new("prometheus")),
        }
    }
}
