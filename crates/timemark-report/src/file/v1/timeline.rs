use serde::{Deserialize, Serialize};

use super::{Checked, ensure};
use crate::raw::{SpanData, TimelineData};

#[derive(Serialize, Deserialize)]
pub(super) struct Timeline {
    dropped: u64,
    step_ends: Vec<(u64, i64)>,
    spans: Vec<Span>,
}

/// Row, start, duration, the host's open and close, step and tag. A list, as there may be millions.
#[derive(Serialize, Deserialize)]
struct Span(
    usize,
    i64,
    u64,
    Option<(i64, i64)>,
    Option<u64>,
    Option<u64>,
);

impl From<&TimelineData> for Timeline {
    fn from(timeline: &TimelineData) -> Self {
        let spans = timeline.spans.iter().map(|span| {
            Span(
                span.row,
                span.start_ns,
                span.duration_ns,
                span.enqueued_ns,
                span.step,
                span.tag,
            )
        });
        Self {
            dropped: timeline.dropped,
            step_ends: timeline.step_ends.clone(),
            spans: spans.collect(),
        }
    }
}

impl Timeline {
    pub(super) fn read(self, rows: usize) -> Checked<TimelineData> {
        let spans = self.spans.into_iter().map(
            |Span(row, start_ns, duration_ns, enqueued_ns, step, tag)| {
                ensure(row < rows, || {
                    format!("a span is of row {row}, and there are {rows} rows")
                })?;
                Ok(SpanData {
                    row,
                    start_ns,
                    duration_ns,
                    enqueued_ns,
                    step,
                    tag,
                    ..SpanData::default()
                })
            },
        );
        Ok(TimelineData {
            spans: spans.collect::<Checked<_>>()?,
            step_ends: self.step_ends,
            dropped: self.dropped,
            kernels: Vec::new(),
        })
    }
}
