//! The run that a profile is part of, which version 3 added.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::raw::RunData;

#[derive(Serialize, Deserialize)]
pub(crate) struct Run {
    id: String,
    began_us: u64,
    saved_us: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    replaced_us: Option<u64>,
    series: String,
    name: String,
}

impl From<RunData> for Run {
    fn from(run: RunData) -> Self {
        Self {
            id: run.id,
            began_us: run.began_us,
            saved_us: run.saved_us,
            replaced_us: run.replaced_us,
            series: run.series,
            name: run.name,
        }
    }
}

impl Run {
    pub(crate) fn read(self) -> RunData {
        RunData {
            id: self.id,
            began_us: self.began_us,
            saved_us: self.saved_us,
            replaced_us: self.replaced_us,
            series: self.series,
            name: self.name,
        }
    }
}
