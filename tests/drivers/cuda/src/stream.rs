use std::collections::HashMap;
use std::ffi::{c_int, c_uint};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use timemark_sim::{Handles, Queue, add, lock, setting};

use crate::capture::{self, Capture};
use crate::context::{self, Context};
use crate::status::{Fault, Handle, Result, exports, give};

const PER_THREAD: usize = 2;
const NON_BLOCKING: c_uint = 1;

/// Work that is enqueued at once, or kept in a graph and enqueued by each of its launches.
pub(crate) type Node = Arc<dyn Fn(&Queue) + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Null,
    Blocking,
    NonBlocking,
}

pub(crate) struct Stream {
    pub(crate) context: Arc<Context>,
    pub(crate) id: u32,
    pub(crate) kind: Kind,
    pub(crate) steps: Queue,
    pub(crate) capture: Mutex<Option<Capture>>,
}

/// A context's id, and the thread if the stream is a per-thread one.
type DefaultKey = (u64, Option<ThreadId>);

static STREAMS: Handles<Stream> = Handles::new("stream");
static DEFAULTS: LazyLock<Mutex<HashMap<DefaultKey, Arc<Stream>>>> = LazyLock::new(Mutex::default);

impl Stream {
    fn new(context: Arc<Context>, kind: Kind) -> Self {
        Self {
            context,
            id: add("streams", 1) as u32,
            kind,
            steps: Queue::default(),
            capture: Mutex::default(),
        }
    }

    pub(crate) fn get(handle: Handle) -> Result<Arc<Self>> {
        if handle.addr() > PER_THREAD {
            let stream = STREAMS.get(handle).ok_or(Fault::INVALID_HANDLE)?;
            return stream.context.require_alive().map(|()| stream);
        }
        let context = context::current()?;
        let thread = (handle.addr() == PER_THREAD).then(|| thread::current().id());
        let kind = thread.map_or(Kind::Null, |_| Kind::Blocking);
        let mut defaults = lock(&DEFAULTS);
        let entry = defaults.entry((context.id, thread));
        Ok(Arc::clone(
            entry.or_insert_with(|| Arc::new(Self::new(context, kind))),
        ))
    }

    /// Enqueues or captures `node`.
    pub(crate) fn submit(&self, node: impl Fn(&Queue) + Send + Sync + 'static) -> Result {
        capture::forbid_implicit(self)?;
        self.wait_for_room();
        match &mut *lock(&self.capture) {
            Some(capture) => crate::graph::add_work(capture.graph, Arc::new(node))?,
            None => {
                crate::cupti::launching(self);
                node(&self.steps);
            }
        }
        Ok(())
    }

    /// Blocks while the stream is full.
    pub(crate) fn wait_for_room(&self) {
        while setting("QUEUE_STEPS").is_some_and(|most| self.steps.pending() as f64 > most) {
            thread::sleep(Duration::from_micros(20));
        }
    }

    pub(crate) fn wait(&self) -> Result {
        capture::forbid_on(self, "waiting for it")?;
        blocking_call()?;
        capture::tied_to(self)
            .iter()
            .for_each(|other| other.steps.wait());
        self.steps.wait();
        Ok(())
    }
}

pub(crate) fn all() -> Vec<Arc<Stream>> {
    let mut streams = STREAMS.all();
    streams.extend(lock(&DEFAULTS).values().cloned());
    streams
}

pub(crate) fn all_of(context: &Context) -> Vec<Arc<Stream>> {
    let mut streams = all();
    streams.retain(|stream| std::ptr::eq(&*stream.context, context));
    streams
}

/// Fails once a kernel has faulted.
pub(crate) fn report_fault() -> Result {
    setting("KERNEL_FAULT").map_or(Ok(()), |_| Err(Fault::ILLEGAL_ADDRESS))
}

pub(crate) fn blocking_call() -> Result {
    add("waits", 1);
    report_fault()
}

fn create(out: Option<&mut Handle>, flags: c_uint) -> Result {
    let kind = match flags {
        NON_BLOCKING => Kind::NonBlocking,
        _ => Kind::Blocking,
    };
    give(out, STREAMS.insert(Stream::new(context::current()?, kind)))
}

exports! {
    fn cuStreamCreate(out: Option<&mut Handle>, flags: c_uint) {
        create(out, flags)
    }

    fn cuStreamCreateWithPriority(out: Option<&mut Handle>, flags: c_uint, _priority: c_int) {
        create(out, flags)
    }

    fn cuStreamDestroy_v2(handle: Handle) {
        crate::cupti::changed(crate::cupti::Change::StreamDestroyed, std::ptr::null_mut(), handle);
        STREAMS.remove(handle).ok_or(Fault::INVALID_HANDLE)?.context.require_alive()
    }

    fn cuStreamGetCtx(handle: Handle, out: Option<&mut Handle>) {
        // A fair question, so no violation.
        if handle.addr() <= PER_THREAD && context::top().is_none() {
            return Err(Fault::INVALID_CONTEXT);
        }
        if handle.addr() > PER_THREAD && setting("GREEN").is_some() {
            return Err(Fault::NOT_SUPPORTED);
        }
        give(out, Stream::get(handle)?.context.handle())
    }

    /// A green context's handle is 1 past that of the context that it converts to.
    #[cfg(feature = "recent")]
    fn cuStreamGetGreenCtx(handle: Handle, out: Option<&mut Handle>) {
        give(out, Stream::get(handle)?.context.handle().wrapping_byte_add(1))
    }

    #[cfg(feature = "recent")]
    fn cuCtxFromGreenCtx(out: Option<&mut Handle>, green: Handle) {
        give(out, Context::get(green.wrapping_byte_sub(1))?.handle())
    }

    #[cfg(feature = "recent")]
    fn cuStreamGetId(handle: Handle, out: Option<&mut u64>) {
        let stream = Stream::get(handle)?;
        capture::forbid_on(&stream, "asking for its id")?;
        give(out, stream.id.into())
    }

    fn cuStreamSynchronize(handle: Handle) {
        capture::forbid("cuStreamSynchronize")?;
        Stream::get(handle)?.wait()
    }
}
