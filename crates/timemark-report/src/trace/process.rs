//! One profile as one process of a trace.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};

use serde_json::{Value, json};
use timemark_core::DeviceKind;

use super::events::Events;
use super::lanes::{Layout, Pool, Slack, Slice};
use crate::Profile;
use crate::kernel::short_names;
use crate::raw::{DeviceData, SpanData, TimelineData, TrackData};

/// Bounds on how far a device's span may move to clear a neighbour. Below the first lies the
/// rounding of the driver's readings; above the second, true overlap would be hidden.
const SLACK_NS: (u64, u64) = (1_000, 20_000);

/// The numbers that must be unique in the whole trace.
#[derive(Default)]
pub(super) struct Numbers {
    /// Processes and lanes count together, as Perfetto takes both for one system's thread ids.
    threads: u64,
    links: u64,
}

impl Numbers {
    fn take_threads(&mut self, count: usize) -> u64 {
        self.threads += count as u64;
        self.threads + 1 - count as u64
    }
}

pub(super) struct Process<'a> {
    pub(super) name: &'a str,
    pub(super) profile: &'a Profile,
    pub(super) timeline: &'a TimelineData,
    /// What to add to the profile's times. It leaves none negative.
    pub(super) offset_ns: i128,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// When the host opened and closed a region.
    Enqueue,
    /// When the device ran it.
    Device,
}

impl Side {
    /// Work cannot begin before it is enqueued. Perfetto drops a link that says so, or whose ends
    /// begin together, so the host's side is drawn 1 ns early.
    fn interval_ns(self, span: &SpanData) -> Option<(i64, i64)> {
        if self == Self::Enqueue {
            let (opened, closed) = span.enqueued_ns?;
            return Some((
                opened.saturating_sub(1),
                closed.max(opened).saturating_sub(1),
            ));
        }
        let opened = span.enqueued_ns.map_or(i64::MIN, |(opened, _)| opened);
        let start_ns = span.start_ns.max(opened);
        Some((start_ns, start_ns.saturating_add_unsigned(span.duration_ns)))
    }

    fn slack(self, device: &DeviceData) -> Slack {
        if self == Self::Enqueue || device.info.kind() == DeviceKind::Host {
            return Slack::default();
        }
        let error_ns = device.alignment_error_ns.unwrap_or(0);
        // Neighbours may be off in opposite directions.
        let both_ns = error_ns.saturating_mul(2).max(SLACK_NS.0);
        Slack {
            any_ns: error_ns.clamp(SLACK_NS.0, SLACK_NS.1) as i64,
            known_ns: both_ns.try_into().unwrap_or(i64::MAX),
        }
    }

    /// The thread or the queue whose lanes a span is drawn in.
    fn group(self, span: &SpanData) -> Option<u64> {
        match self {
            Self::Enqueue => span.thread,
            Self::Device => span.lane,
        }
    }
}

/// Makes the lanes of one kind that a track has, and numbers them from the second on.
struct Lanes {
    pid: u64,
    name: String,
    count: usize,
}

impl Lanes {
    fn new(pid: u64, track: &TrackData, kind: &str, device: &DeviceData) -> Self {
        let name = format!("{}{kind} ({})", track.name, device.info.id());
        Self {
            pid,
            name,
            count: 0,
        }
    }

    /// Returns the thread id of the first.
    fn add(
        &mut self,
        count: usize,
        events: &mut Events<impl Write>,
        numbers: &mut Numbers,
    ) -> io::Result<u64> {
        let first_tid = numbers.take_threads(count);
        for tid in (first_tid..).take(count) {
            self.count += 1;
            match self.count {
                1 => events.name_lane(self.pid, tid, &self.name)?,
                nth => events.name_lane(self.pid, tid, &format!("{} #{nth}", self.name))?,
            }
        }
        Ok(first_tid)
    }
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The window's start, or the first moment on the timeline if that is earlier.
pub(super) fn earliest_ns(timeline: &TimelineData) -> i64 {
    let sides = |span| [Side::Enqueue, Side::Device].map(|side| side.interval_ns(span));
    let starts = timeline
        .spans
        .iter()
        .flat_map(sides)
        .flatten()
        .map(|(start_ns, _)| start_ns);
    let steps = timeline.step_ends.iter().map(|&(_, end_ns)| end_ns);
    let kernels = timeline.kernels.iter().map(|kernel| kernel.start_ns);
    starts.chain(steps).chain(kernels).fold(0, i64::min)
}

impl Process<'_> {
    pub(super) fn write(
        &self,
        events: &mut Events<impl Write>,
        numbers: &mut Numbers,
    ) -> io::Result<()> {
        let data = &self.profile.data;
        let pid = numbers.take_threads(1);
        self.write_heading(events, pid)?;

        let depths = Vec::from_iter((0..data.rows.len()).map(|row| self.profile.depth_of(row)));
        let mut has_children = vec![false; data.rows.len()];
        for parent in data.rows.iter().filter_map(|row| row.parent) {
            has_children[parent] = true;
        }
        let names = data.rows.iter().zip(&self.profile.paths);
        let names = Vec::from_iter(names.map(|(row, path)| {
            let whole = if row.parent.is_some() {
                path
            } else {
                &row.name
            };
            [quoted(whole), quoted(&row.name)]
        }));
        let spans = &self.timeline.spans;
        for (side, kind) in [(Side::Enqueue, " enqueue"), (Side::Device, "")] {
            let mut tracks = vec![BTreeMap::<_, Vec<Slice>>::new(); data.tracks.len()];
            for (index, span) in spans.iter().enumerate() {
                if let Some(interval_ns) = side.interval_ns(span) {
                    let group = tracks[data.rows[span.row].track].entry(side.group(span));
                    group.or_default().push(Slice::new(index, interval_ns));
                }
            }
            for (track, groups) in data.tracks.iter().zip(tracks) {
                let device = &data.devices[track.device];
                let mut lanes = Lanes::new(pid, track, kind, device);
                let layout = Layout {
                    spans,
                    rows: &data.rows,
                    depths: &depths,
                    has_children: &has_children,
                    slack: side.slack(device),
                };
                for mut slices in groups.into_values() {
                    let first_tid = lanes.add(layout.lay_out(&mut slices), events, numbers)?;
                    for slice in &slices {
                        // Outside its parent, only its path tells what it is.
                        let name = &names[spans[slice.span].row][usize::from(slice.nested)];
                        let event = events.begin("X", pid, first_tid + slice.lane as u64)?;
                        event.raw(r#","name":"#).raw(name);
                        self.write_slice(event, slice, side, numbers.links);
                    }
                }
            }
        }
        numbers.links += spans.len() as u64;
        self.write_kernels(events, numbers, pid)
    }

    /// Kernels have lanes of their own, since a graph's branches run side by side in one region.
    fn write_kernels(
        &self,
        events: &mut Events<impl Write>,
        numbers: &mut Numbers,
        pid: u64,
    ) -> io::Result<()> {
        let (data, kernels) = (&self.profile.data, &self.timeline.kernels);
        let mut tracks = vec![BTreeMap::<_, Vec<Slice>>::new(); data.tracks.len()];
        for (index, kernel) in kernels.iter().enumerate() {
            let end_ns = kernel.start_ns.saturating_add_unsigned(kernel.duration_ns);
            let queue = tracks[data.rows[kernel.row].track].entry(kernel.lane);
            queue
                .or_default()
                .push(Slice::new(index, (kernel.start_ns, end_ns)));
        }
        let paths = Vec::from_iter(self.profile.paths.iter().map(|path| quoted(path)));
        let full = Vec::from_iter(BTreeSet::from_iter(
            kernels.iter().map(|kernel| &*kernel.name),
        ));
        let names = full.iter().zip(short_names(&full));
        let names = names.map(|(&full, short)| (full, [quoted(&short), quoted(full)]));
        let names: HashMap<_, _> = names.collect();
        for (track, queues) in data.tracks.iter().zip(tracks) {
            let mut lanes = Lanes::new(pid, track, " kernels", &data.devices[track.device]);
            for mut slices in queues.into_values() {
                slices.sort_by_key(|slice| (slice.start_ns, slice.end_ns));
                let (mut pool, mut count) = (Pool::default(), 0);
                for slice in &mut slices {
                    pool.place(slice, &mut count, |_| 0);
                }
                let first_tid = lanes.add(count, events, numbers)?;
                for slice in &slices {
                    let kernel = &kernels[slice.span];
                    let [short, full] = &names[&*kernel.name];
                    let event = events.begin("X", pid, first_tid + slice.lane as u64)?;
                    event.raw(r#","cat":"kernel","name":"#).raw(short);
                    self.write_interval(event, slice);
                    event.raw(r#","args":{"region":"#).raw(&paths[kernel.row]);
                    if short != full {
                        event.raw(r#","kernel":"#).raw(full);
                    }
                    event.raw("}");
                }
            }
        }
        Ok(())
    }

    /// The process's name and the marks of its steps, which lie in its main thread.
    fn write_heading(&self, events: &mut Events<impl Write>, pid: u64) -> io::Result<()> {
        events.describe(pid, pid, "process_name", &json!({ "name": self.name }))?;
        events.describe(
            pid,
            pid,
            "process_sort_index",
            &json!({ "sort_index": pid }),
        )?;
        let devices = self.profile.data.devices.iter();
        let mut labels = Vec::from_iter(devices.map(|device| device.info.to_string()));
        // A device has a second entry for its traced tracks.
        let mut seen = BTreeSet::new();
        labels.retain(|label| seen.insert(label.clone()));
        let labels = labels.join(", ");
        events.describe(pid, pid, "process_labels", &json!({ "labels": labels }))?;
        events.name_lane(pid, pid, "steps")?;
        for &(step, end_ns) in &self.timeline.step_ends {
            let event = events.begin("i", pid, pid)?;
            event.raw(r#","s":"t","name":"end of step "#).number(step);
            event.raw(r#"","ts":"#).micros(self.since_origin_ns(end_ns));
        }
        Ok(())
    }

    fn write_interval(&self, event: &mut Events<impl Write>, slice: &Slice) {
        event
            .raw(r#","ts":"#)
            .micros(self.since_origin_ns(slice.start_ns));
        event
            .raw(r#","dur":"#)
            .micros(slice.end_ns.abs_diff(slice.start_ns));
    }

    fn write_slice(&self, event: &mut Events<impl Write>, slice: &Slice, side: Side, links: u64) {
        let span = &self.timeline.spans[slice.span];
        let drawn_ns = slice.end_ns.abs_diff(slice.start_ns);
        self.write_interval(event, slice);
        if span.enqueued_ns.is_some() {
            event
                .raw(r#","bind_id":"#)
                .number(links + slice.span as u64 + 1);
            event.raw(match side {
                Side::Enqueue => r#","flow_out":true"#,
                Side::Device => r#","flow_in":true"#,
            });
        }
        if side == Side::Enqueue {
            return;
        }
        let clipped = (drawn_ns != span.duration_ns).then_some(span.duration_ns);
        let args = [
            ("step", span.step),
            ("tag", span.tag),
            ("id", span.id),
            ("parent", span.parent),
            ("thread", span.thread),
            ("duration_ns", clipped),
        ];
        let mut any = false;
        for (name, value) in args {
            if let Some(value) = value {
                event.raw(if any { r#",""# } else { r#","args":{""# });
                event.raw(name).raw(r#"":"#).number(value);
                any = true;
            }
        }
        event.raw(if any { "}" } else { "" });
    }

    fn since_origin_ns(&self, ns: i64) -> u64 {
        u64::try_from(i128::from(ns) + self.offset_ns).unwrap_or(u64::MAX)
    }
}
