use std::fmt;
use std::time::Duration;

use crate::DeviceInfo;

/// What a time measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clock {
    /// The device's clock between two marks, idle gaps and time lost to other queues included.
    Span,
    /// Only the time spent executing between two marks of one queue.
    Busy,
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Span => "span",
            Self::Busy => "busy",
        })
    }
}

/// A description of one queue, which does not change while the queue lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueInfo {
    device: DeviceInfo,
    context: u64,
    id: Option<u64>,
    clock: Clock,
    has_busy: bool,
    tick: Option<Duration>,
    dry_delay: Duration,
    per_thread: bool,
    ordered_by_marks: bool,
}

impl QueueInfo {
    /// An in-order queue on `device`, whose marks measure spans.
    pub fn new(device: DeviceInfo) -> Self {
        Self {
            device,
            context: 0,
            id: None,
            clock: Clock::Span,
            has_busy: false,
            tick: None,
            dry_delay: Duration::from_micros(15),
            per_thread: false,
            ordered_by_marks: false,
        }
    }

    /// Sets [`context`](Self::context).
    #[must_use]
    pub fn with_context(self, context: u64) -> Self {
        Self { context, ..self }
    }

    /// Sets [`id`](Self::id).
    #[must_use]
    pub fn with_id(self, id: Option<u64>) -> Self {
        Self { id, ..self }
    }

    /// Sets [`clock`](Self::clock).
    #[must_use]
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets [`has_busy`](Self::has_busy).
    #[must_use]
    pub fn with_busy(self, has_busy: bool) -> Self {
        Self { has_busy, ..self }
    }

    /// Sets [`tick`](Self::tick).
    #[must_use]
    pub fn with_tick(self, tick: Option<Duration>) -> Self {
        Self { tick, ..self }
    }

    /// Sets [`dry_delay`](Self::dry_delay).
    #[must_use]
    pub fn with_dry_delay(self, dry_delay: Duration) -> Self {
        Self { dry_delay, ..self }
    }

    /// Sets [`is_per_thread`](Self::is_per_thread).
    #[must_use]
    pub fn with_per_thread(self, per_thread: bool) -> Self {
        Self { per_thread, ..self }
    }

    /// Sets [`is_ordered_by_marks`](Self::is_ordered_by_marks).
    #[must_use]
    pub fn with_ordered_by_marks(self, ordered_by_marks: bool) -> Self {
        Self {
            ordered_by_marks,
            ..self
        }
    }

    /// The device that the queue feeds.
    pub fn device(&self) -> &DeviceInfo {
        &self.device
    }

    /// Tells apart the contexts of one device. Marks can be paired only within a context.
    pub fn context(&self) -> u64 {
        self.context
    }

    /// A number that every handle of this queue has, and that its context gives to no other queue,
    /// not even a later one. Where the vendor has none, queues go by their raw handles.
    pub fn id(&self) -> Option<u64> {
        self.id
    }

    /// What the time between two marks measures.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// Whether two marks give a busy time beside their span.
    pub fn has_busy(&self) -> bool {
        self.has_busy
    }

    /// The step of the device's clock, where the vendor tells.
    pub fn tick(&self) -> Option<Duration> {
        self.tick
    }

    /// A mark that runs within this time of being placed found the queue empty. 15 us by default.
    pub fn dry_delay(&self) -> Duration {
        self.dry_delay
    }

    /// Whether the handle means another queue on each thread, as CUDA's per-thread stream does.
    pub fn is_per_thread(&self) -> bool {
        self.per_thread
    }

    /// Whether each mark adds an order that the work did not have: on an out-of-order queue, or on
    /// a null stream, which waits for every blocking stream and holds it up.
    pub fn is_ordered_by_marks(&self) -> bool {
        self.ordered_by_marks
    }
}
