//! What the subscriber hears: launches, and the lives of contexts and graphs.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use timemark_core::lock::lock;
use timemark_cuda_sys::cupti::{
    self as sys, CallbackData, Cupti, EndCaptureParameters, GraphLaunchParameters,
    InstantiateParameters, ResourceData,
};
use timemark_cuda_sys::{CUDA_SUCCESS, CUgraphExec, CUresult, CUstream};

use super::calls::{Action, Call};
use super::graphs::StreamName;
use super::hub::{Hub, Library, guarded};
use super::log::Replayed;
use super::{leaving, queue_number, switch};

/// What [`on_resource`] must hear.
pub(super) const RESOURCES: [u32; 9] = [
    sys::CUPTI_CBID_RESOURCE_CU_INIT_FINISHED,
    sys::CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
    sys::CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    sys::CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
    sys::CUPTI_CBID_RESOURCE_GRAPH_CREATED,
    sys::CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING,
    sys::CUPTI_CBID_RESOURCE_GRAPHNODE_CREATE_STARTING,
    sys::CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
    sys::CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING,
];

static ON_REQUEST: OnceLock<fn(bool)> = OnceLock::new();

/// While a tracer exists, calls `listener` after each `cudaProfilerStart` with `true`, and after each
/// `cudaProfilerStop` with `false`. It is for `timemark run`, and is not public API.
#[doc(hidden)]
pub fn on_profiler_request(listener: fn(bool)) {
    ON_REQUEST.get_or_init(|| listener);
}

pub(super) fn awaits_requests() -> bool {
    ON_REQUEST.get().is_some()
}

/// # Safety
///
/// CUPTI calls it, with the data of `domain`.
pub(super) unsafe extern "system" fn on_event(
    _user: *mut c_void,
    domain: u32,
    id: u32,
    data: *const c_void,
) {
    guarded(
        |hub, library| match (domain, library.calls.get(id as usize)) {
            // SAFETY: the caller's promise.
            (sys::CUPTI_CB_DOMAIN_DRIVER_API, Some(&Some(call))) => unsafe {
                on_call(hub, library.cupti, call, &*data.cast());
            },
            // SAFETY: the caller's promise.
            (sys::CUPTI_CB_DOMAIN_RESOURCE, _) => unsafe {
                on_resource(hub, library, id, &*data.cast())
            },
            _ => {}
        },
    );
}

/// # Safety
///
/// `data` is of an entry or an exit of `call`.
#[inline]
unsafe fn on_call(hub: &Hub, cupti: &Cupti, call: Call, data: &CallbackData) {
    // SAFETY: an exit has a status.
    let status = (data.site != sys::CUPTI_API_ENTER).then(|| unsafe { *data.status });
    if let Action::Request(on) = call.action {
        status
            .and(ON_REQUEST.get())
            .inspect(|listener| listener(on));
        return;
    }
    if !matches!(call.action, Action::Kernel | Action::Other | Action::Replay) {
        // SAFETY: the caller's promise.
        return unsafe { on_graph_call(hub, cupti, call, data, status) };
    }
    if status.is_none() && call.action == Action::Replay && !may_replay(hub) {
        return;
    }
    // SAFETY: it is ours while the call lasts. It says whether the entry was logged.
    let note = unsafe { &mut *data.note };
    let Some(status) = status else {
        leaving::note_launch(hub, data.context);
        // A capture's replays are counted even with no records.
        let is_counted = || call.action == Action::Replay && !hub.awaits_driver.load(SeqCst);
        let is_logged = hub.is_logging.load(SeqCst) || is_counted();
        *note = is_logged.into();
        if is_logged {
            // SAFETY: the caller's promise.
            unsafe { enter(hub, cupti, call, data) };
        }
        return;
    };
    if *note != 0
        && hub
            .log
            .lock()
            .exit(data.correlation, status == CUDA_SUCCESS)
    {
        hub.flush(cupti, false).unwrap_or_else(|why| hub.lose(&why));
    }
    if hub.wants_to_leave.load(Relaxed) && *note != 0 && status == CUDA_SUCCESS {
        leaving::after_launch(hub, cupti, data.context);
    }
}

/// Notes a replay's entry. False if CUPTI was left meanwhile, so that its data are gone.
fn may_replay(hub: &Hub) -> bool {
    if !is_still_heard(hub) {
        return false;
    }
    if !hub.is_logging.load(SeqCst) {
        lock(&hub.hazards).replay_unrecorded();
    }
    true
}

fn is_still_heard(hub: &Hub) -> bool {
    let detachments = hub.detachments.load(SeqCst);
    leaving::before_graph(hub);
    hub.detachments.load(SeqCst) == detachments
}

/// # Safety
///
/// `data` is of an entry of `call`, which launches work.
#[inline]
unsafe fn enter(hub: &Hub, cupti: &Cupti, call: Call, data: &CallbackData) {
    hub.describe_devices();
    let (mut queue, mut replayed) = (0, None);
    if call.action == Action::Replay {
        // SAFETY: the caller's promise.
        let launch = unsafe { &*data.parameters.cast::<GraphLaunchParameters>() };
        let capture = lock(&hub.graphs).replayed_by(launch.executable.addr());
        let mut device = 0;
        // SAFETY: the context is the thread's, or null, and the pointer is to a local.
        _ = unsafe { cupti.cuptiGetDeviceId(data.context, &mut device) };
        replayed = capture.map(|capture| Replayed {
            capture,
            executable: launch.executable.addr(),
            device,
        });
        // SAFETY: the program is launching on them.
        match unsafe { queue_number::ask(cupti, data.context, launch.stream, call.per_thread) } {
            Ok(number) => queue = number,
            Err(why) => hub.lose(&why),
        }
    }
    hub.log
        .lock()
        .enter(data.correlation, call.action, queue, replayed);
}

/// # Safety
///
/// `data` is of `call`, and `status` is that of its exit.
#[cold]
unsafe fn on_graph_call(
    hub: &Hub,
    cupti: &Cupti,
    call: Call,
    data: &CallbackData,
    status: Option<CUresult>,
) {
    // SAFETY: the first parameter of each is a handle or a pointer.
    let first = unsafe { *data.parameters.cast::<*mut c_void>() };
    let (stream, executable): (CUstream, CUgraphExec) = (first, first);
    let name = StreamName::new(stream.addr(), call.per_thread);
    match (call.action, status) {
        (Action::BeginCapture, None) if is_still_heard(hub) => {
            // SAFETY: the program is about to use them. It is asked before the stream captures.
            let queue = unsafe { queue_number::ask(cupti, data.context, stream, call.per_thread) };
            lock(&hub.graphs).begin(data.context.addr(), name, queue.unwrap_or_default());
        }
        (Action::BeginCapture, Some(status)) if status != CUDA_SUCCESS => {
            lock(&hub.graphs).cancel(name);
        }
        (Action::EndCapture, Some(status)) => {
            lock(&hub.hazards).has_stray_capture = false;
            // SAFETY: the caller's promise.
            let graph = unsafe { &*data.parameters.cast::<EndCaptureParameters>() }.graph;
            let is_written = status == CUDA_SUCCESS && !graph.is_null();
            // SAFETY: the driver has written through it.
            let graph = is_written.then(|| unsafe { *graph });
            hub.change_graphs(|graphs| graphs.end(name, graph.map(|graph| graph.addr())));
            // Lets the sinks forget dropped captures, in a program that launches nothing.
            hub.settle(cupti);
        }
        (Action::Instantiate, Some(CUDA_SUCCESS)) => {
            // SAFETY: the caller's promise.
            let made = unsafe { &*data.parameters.cast::<InstantiateParameters>() };
            // SAFETY: the driver has written through it.
            let executable = unsafe { *made.executable };
            hub.change_graphs(|graphs| graphs.instantiate(executable.addr(), made.graph.addr()));
        }
        // An update matches nodes by their edges, which need not be by their indices.
        (Action::Update, Some(CUDA_SUCCESS)) | (Action::DestroyExecutable, None) => {
            hub.change_graphs(|graphs| graphs.forget_executable(executable.addr()));
        }
        _ => {}
    }
}

/// # Safety
///
/// `data` is of the event `id`.
unsafe fn on_resource(hub: &Hub, library: &Library, id: u32, data: &ResourceData) {
    let cupti = library.cupti;
    // SAFETY: only the events of graphs and nodes call it, and they have these data.
    let graph = || unsafe { &*data.graph };
    match id {
        // The second is for a tracer that started while another thread was in `cuInit`.
        sys::CUPTI_CBID_RESOURCE_CU_INIT_FINISHED | sys::CUPTI_CBID_RESOURCE_CONTEXT_CREATED => {
            switch::on_driver_start(hub, library);
        }
        sys::CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING => {
            _ = (hub.context).compare_exchange(data.context.addr(), 0, SeqCst, SeqCst);
            hub.change_graphs(|graphs| graphs.forget_context(data.context.addr()));
        }
        sys::CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING => {
            crate::borrowed::end(data.stream);
            hub.change_graphs(|graphs| {
                graphs.end(StreamName::new(data.stream.addr(), false), None)
            });
        }
        sys::CUPTI_CBID_RESOURCE_GRAPH_CREATED
        | sys::CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING => {
            hub.change_graphs(|graphs| graphs.reset_graph(graph().graph.addr()));
        }
        // Only this event has the node's type. An inner graph's records are numbered after the others.
        sys::CUPTI_CBID_RESOURCE_GRAPHNODE_CREATE_STARTING => {
            if let sys::CU_GRAPH_NODE_TYPE_GRAPH | sys::CU_GRAPH_NODE_TYPE_CONDITIONAL =
                graph().node_type
            {
                hub.change_graphs(|graphs| graphs.doubt(graph().graph.addr()));
            }
        }
        sys::CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED => {
            let mut node = 0;
            // SAFETY: the node is alive, and the pointer is to a local.
            let is_known = unsafe { cupti.cuptiGetGraphNodeId(graph().node, &mut node) }.is_ok();
            let index = is_known.then_some(node as u32);
            hub.change_graphs(|graphs| graphs.add_node(graph().graph.addr(), index));
            let is_captured = hub.log.lock().captured();
            if is_captured && !lock(&hub.graphs).is_capturing() {
                let mut hazards = lock(&hub.hazards);
                hazards.has_stray_capture = true;
                hazards.use_graph();
            }
        }
        sys::CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING => {
            hub.change_graphs(|graphs| graphs.doubt(graph().graph.addr()));
        }
        _ => {}
    }
}
