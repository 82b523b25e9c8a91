//! What a lane gives to its device.

use std::sync::Arc;

use timemark_core::DeviceInfo;
use timemark_report::raw::{KernelSlice, SpanData};

use super::row_stats::RowStats;
use crate::profiler::calls::{Call, RowId};

/// Some time on a lane, by the host's clock.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub(crate) start_ns: i64,
    pub(crate) end_ns: i64,
    pub(crate) lane: u64,
    /// `None` where calls that sampling skipped may have run.
    pub(crate) row: Option<RowId>,
}

/// The places of finished calls. Their rows and times are still the profiler's own.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) stretches: Vec<Stretch>,
    pub(crate) spans: Vec<SpanData>,
    pub(crate) kernels: Vec<KernelSlice>,
}

/// All else that a lane has counted.
#[derive(Default)]
pub(crate) struct Handover {
    pub(crate) rows: Vec<(RowId, RowStats)>,
    /// The calls that are not over, each with its window and step, and whether it is open.
    pub(crate) unfinished: Vec<(RowId, u32, u64, bool)>,
    /// The spans with no place in time, and their total.
    pub(crate) unplaced: (u64, u64),
    pub(crate) cost_ns: u64,
    /// What a tracer has cost besides. Each traced lane sees all of it.
    pub(crate) tracer_ns: u64,
    pub(crate) alignment_error_ns: Option<i64>,
    /// Those on which a tracer has seen work.
    pub(crate) devices: Vec<Arc<DeviceInfo>>,
}

impl Batch {
    pub(crate) fn append(&mut self, other: &mut Self) {
        self.stretches.append(&mut other.stretches);
        self.spans.append(&mut other.spans);
        self.kernels.append(&mut other.kernels);
    }
}

impl Handover {
    pub(crate) fn add_pending(&mut self, call: &Call) {
        let (row, step) = (call.own.row, call.own.choice.step);
        if !call.is_cancelled {
            self.unfinished.push((row, call.window, step, false));
        }
    }

    pub(crate) fn add_alignment_error(&mut self, error_ns: Option<i64>) {
        self.alignment_error_ns = self.alignment_error_ns.max(error_ns);
    }
}
