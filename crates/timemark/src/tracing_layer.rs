use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id};
use tracing_core::{Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use crate::lock::{HotGuard, HotLock};
use crate::{Parent, Queue, Region, Track};

type Router = Box<dyn Fn(&mut SpanRoute<'_>) + Send + Sync>;

/// The spans whose names a layer keeps. A prime, so that every bit of an id counts.
const NAMES: usize = 1021;

/// A `tracing-subscriber` layer that turns spans into regions on a track. Feature `tracing`.
///
/// Each entry of a span is one call, named after the span. **Each poll of an instrumented future
/// is an entry, and so is its drop**: for async code see [`once_per_span`](Self::once_per_span).
/// Choose the spans with a filter. It never waits for the device.
///
/// Set the subscriber before the spans are made. A model may make them as it loads.
///
/// ```
/// use timemark::{Profiler, Queue, TracingLayer};
/// use tracing_subscriber::prelude::*;
///
/// let profiler = Profiler::new();
/// let layer = TracingLayer::new(&profiler.track("compute", &Queue::host())).route(|span| {
///     if let Some(index) = span.field("index") {
///         span.set_name(format!("{} {index}", span.metadata().name()));
///     }
/// });
/// let _subscriber = tracing_subscriber::registry().with(layer).set_default();
///
/// tracing::info_span!("layer", index = 31).in_scope(|| { /* launch */ });
/// assert_eq!(profiler.finish().region("layer 31").unwrap().calls(), 1);
/// ```
pub struct TracingLayer {
    track: Track,
    router: Option<Router>,
    once_per_span: bool,
    /// Tells it from other such layers of its subscriber.
    id: u64,
    /// The ids and names of recent spans. Asking the subscriber would be a third of a region's cost.
    names: Box<[HotLock<(u64, &'static str)>]>,
}

/// A new `tracing` span, for which [`TracingLayer::route`] chooses a name and a place.
#[derive(Debug)]
pub struct SpanRoute<'a> {
    attributes: &'a Attributes<'a>,
    target: Target,
}

#[derive(Debug)]
struct Target {
    name: Cow<'static, str>,
    track: Option<Track>,
    queue: Option<Queue>,
}

/// What the layers keep in a span.
#[derive(Default)]
struct Kept {
    targets: Vec<(u64, Arc<Target>)>,
    /// Those that last as long as the span.
    regions: Vec<(u64, Region)>,
}

impl TracingLayer {
    /// A layer whose regions go on `track`, the queue on which the spans' work is launched.
    pub fn new(track: &Track) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            track: track.clone(),
            router: None,
            once_per_span: false,
            id: NEXT.fetch_add(1, Relaxed),
            names: (0..NAMES).map(|_| HotLock::default()).collect(),
        }
    }

    /// Lets `choose` set each span's name, track or queue. It runs once, as the span is made.
    #[must_use]
    pub fn route(self, choose: impl Fn(&mut SpanRoute<'_>) + Send + Sync + 'static) -> Self {
        let router = Some(Box::new(choose) as Router);
        Self { router, ..self }
    }

    /// Makes each span one call, from its first entry until it is dropped, inside the span that is
    /// its parent in `tracing`. That suits futures, but not a span that is kept and entered on
    /// every step.
    #[must_use]
    pub fn once_per_span(self) -> Self {
        let once_per_span = true;
        Self {
            once_per_span,
            ..self
        }
    }

    #[inline(always)]
    fn name_of(&self, span: &Id) -> HotGuard<'_, (u64, &'static str)> {
        self.names[(span.into_u64() % NAMES as u64) as usize].lock()
    }

    /// Calls `open` with the track, the queue and the name that the span's regions have.
    fn with_target<'a, T>(
        &self,
        span: SpanRef<'a, impl LookupSpan<'a>>,
        open: impl FnOnce(&Track, Option<&Queue>, &str) -> T,
    ) -> T {
        let routed = |_| span.extensions().get::<Kept>()?.target(self.id);
        let (target, name) = (self.router.as_ref().and_then(routed), span.name());
        drop(span);
        match target {
            Some(target) => {
                let track = target.track.as_ref().unwrap_or(&self.track);
                open(track, target.queue.as_ref(), &target.name)
            }
            None => open(&self.track, None, name),
        }
    }

    /// `None` if the span has no region of this layer.
    fn as_parent<'a>(&self, span: &SpanRef<'a, impl LookupSpan<'a>>) -> Option<Option<Parent>> {
        let extensions = span.extensions();
        let mut regions = extensions.get::<Kept>()?.regions.iter();
        let (_, region) = regions.find(|(layer, _)| *layer == self.id)?;
        Some(region.as_parent())
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, span: &Id, context: Context<'_, S>) {
        *self.name_of(span) = (span.into_u64(), attributes.metadata().name());
        if let Some(router) = &self.router
            && let Some(span) = context.span(span)
        {
            let target = Target {
                name: span.name().into(),
                track: None,
                queue: None,
            };
            let mut route = SpanRoute { attributes, target };
            router(&mut route);
            edit(&span, |kept| {
                kept.targets.push((self.id, Arc::new(route.target)))
            });
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let key = Some(id.into_u64());
        if !self.once_per_span && self.router.is_none() {
            // Asked late, so that it counts as the profiler's cost, and is saved while that is off.
            let name = || {
                let (known, name) = *self.name_of(id);
                match known == id.into_u64() {
                    true => name,
                    false => context.metadata(id).map_or("", Metadata::name),
                }
            };
            return self.track.keep(key, None, name);
        }
        let Some(span) = context.span(id) else {
            return;
        };
        if !self.once_per_span {
            self.with_target(span, |track, queue, name| track.keep(key, queue, || name));
        } else if self.as_parent(&span).is_none() {
            let mut ancestors = span.scope().skip(1);
            let parent = ancestors.find_map(|above| self.as_parent(&above)).flatten();
            let region = self.with_target(span, |track, queue, name| {
                track.detached_under(parent, queue.unwrap_or(track.queue()), name)
            });
            if let Some(span) = context.span(id) {
                edit(&span, |kept| kept.regions.push((self.id, region)));
            }
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let end = |track: &Track| track.end_keyed(id.into_u64());
        match self.router.as_ref().and_then(|_| context.span(id)) {
            _ if self.once_per_span => {}
            Some(span) => self.with_target(span, |track, _, _| end(track)),
            None => end(&self.track),
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if let Some(span) = context.span(&id).filter(|_| self.once_per_span) {
            drop(edit(&span, |Kept { regions, .. }| {
                let at = regions.iter().position(|(layer, _)| *layer == self.id)?;
                Some(regions.remove(at))
            }));
        }
    }
}

impl Kept {
    fn target(&self, layer: u64) -> Option<Arc<Target>> {
        let found = self.targets.iter().find(|(id, _)| *id == layer);
        found.map(|(_, target)| target.clone())
    }
}

fn edit<'a, T>(span: &SpanRef<'a, impl LookupSpan<'a>>, job: impl FnOnce(&mut Kept) -> T) -> T {
    let mut extensions = span.extensions_mut();
    if let Some(kept) = extensions.get_mut() {
        return job(kept);
    }
    let mut kept = Kept::default();
    let result = job(&mut kept);
    extensions.insert(kept);
    result
}

impl SpanRoute<'_> {
    /// The span's own name, its target and its level.
    pub fn metadata(&self) -> &'static Metadata<'static> {
        self.attributes.metadata()
    }

    /// The value that the span was made with for a field, as text.
    pub fn field(&self, name: &str) -> Option<String> {
        let mut search = Search { name, value: None };
        self.attributes.record(&mut search);
        search.value
    }

    /// Names its regions. By default they have the span's own name.
    pub fn set_name(&mut self, name: impl Into<String>) {
        self.target.name = Cow::Owned(name.into());
    }

    /// Puts its regions on `track`, in place of the layer's.
    pub fn set_track(&mut self, track: &Track) {
        self.target.track = Some(track.clone());
    }

    /// Times its regions on `queue`, as [`Track::region_on`] does.
    pub fn set_queue(&mut self, queue: &Queue) {
        self.target.queue = Some(queue.clone());
    }
}

struct Search<'a> {
    name: &'a str,
    value: Option<String>,
}

impl Visit for Search<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == self.name {
            self.value = Some(format!("{value:?}"));
        }
    }
}

impl fmt::Debug for TracingLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TracingLayer")
            .field("track", &self.track)
            .field("once_per_span", &self.once_per_span)
            .finish_non_exhaustive()
    }
}
