use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::parts::{KernelNames, kernel_name};
use super::{Checked, ensure, is_default};
use crate::raw::{KernelSlice, SpanData, TimelineData};

#[derive(Serialize, Deserialize)]
pub(super) struct Timeline {
    dropped: u64,
    step_ends: Vec<(u64, i64)>,
    spans: Vec<Span>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    kernels: Vec<Kernel>,
}

/// Row, start, duration, the host's open and close, step, tag and origin. A list, as there may be
/// millions.
#[derive(Serialize, Deserialize)]
struct Span(
    usize,
    i64,
    u64,
    Option<(i64, i64)>,
    Option<u64>,
    Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")] Origin,
);

/// Id, parent, thread and lane.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Origin(Option<u64>, Option<u64>, Option<u64>, Option<u64>);

/// Row, start, duration, lane, and the index of its name.
#[derive(Serialize, Deserialize)]
struct Kernel(usize, i64, u64, u64, usize);

impl Timeline {
    pub(super) fn new(timeline: &TimelineData, names: &mut KernelNames) -> Self {
        let spans = timeline.spans.iter().map(|span| {
            Span(
                span.row,
                span.start_ns,
                span.duration_ns,
                span.enqueued_ns,
                span.step,
                span.tag,
                Origin(span.id, span.parent, span.thread, span.lane),
            )
        });
        let kernels = timeline.kernels.iter().map(|run| {
            let name = names.index(&run.name);
            Kernel(run.row, run.start_ns, run.duration_ns, run.lane, name)
        });
        Self {
            dropped: timeline.dropped,
            step_ends: timeline.step_ends.clone(),
            spans: spans.collect(),
            kernels: kernels.collect(),
        }
    }

    /// Drops the earliest entries, until their text comes to `bytes`. False if it had none.
    pub(super) fn shed(&mut self, bytes: usize) -> bool {
        self.spans.sort_by_key(|span| span.1);
        self.kernels.sort_by_key(|kernel| kernel.1);
        self.step_ends.sort_by_key(|end| end.1);
        let (mut spans, mut kernels, mut ends, mut shed) = (0, 0, 0, 0);
        let mut text = Vec::new();
        while shed < bytes {
            let starts = [
                self.spans.get(spans).map(|span| (span.1, 0)),
                self.kernels.get(kernels).map(|kernel| (kernel.1, 1)),
                self.step_ends.get(ends).map(|end| (end.1, 2)),
            ];
            let (written, count) = match starts.into_iter().flatten().min() {
                None => break,
                Some((_, 0)) => (
                    serde_json::to_writer(&mut text, &self.spans[spans]),
                    &mut spans,
                ),
                Some((_, 1)) => (
                    serde_json::to_writer(&mut text, &self.kernels[kernels]),
                    &mut kernels,
                ),
                Some(_) => (
                    serde_json::to_writer(&mut text, &self.step_ends[ends]),
                    &mut ends,
                ),
            };
            written.expect("integers always encode");
            *count += 1;
            shed += text.len() + ",".len();
            text.clear();
        }
        self.spans.drain(..spans);
        self.kernels.drain(..kernels);
        self.step_ends.drain(..ends);
        self.dropped = self.dropped.saturating_add(spans as u64);
        shed > 0
    }

    pub(super) fn read(self, rows: usize, names: &[Arc<str>]) -> Checked<TimelineData> {
        let known = |row: usize| {
            ensure(row < rows, || {
                format!("a span is of row {row}, and there are {rows} rows")
            })
            .map(|()| row)
        };
        let mut spans = Vec::with_capacity(self.spans.len());
        for Span(row, start_ns, duration_ns, enqueued_ns, step, tag, origin) in self.spans {
            let Origin(id, parent, thread, lane) = origin;
            spans.push(SpanData {
                row: known(row)?,
                start_ns,
                duration_ns,
                enqueued_ns,
                step,
                tag,
                id,
                parent,
                thread,
                lane,
            });
        }
        let kernels = self.kernels.into_iter();
        let kernels = kernels.map(|Kernel(row, start_ns, duration_ns, lane, name)| {
            Ok(KernelSlice {
                name: kernel_name(names, name)?,
                row: known(row)?,
                lane,
                start_ns,
                duration_ns,
            })
        });
        Ok(TimelineData {
            spans,
            kernels: kernels.collect::<Checked<_>>()?,
            step_ends: self.step_ends,
            dropped: self.dropped,
        })
    }
}
