//! What a framework tells us that CUPTI cannot.

use std::sync::atomic::Ordering::SeqCst;

use timemark_core::Notice;
use timemark_core::lock::lock;
use timemark_cuda_sys::cupti::Cupti;

use super::hub::{Hub, LIBRARY};
use super::{attachment, leaving, switch};
use crate::context;

/// Tells this process's tracers. It is for the hooks in a framework, and is not public API.
#[doc(hidden)]
pub fn notify(notice: Notice) {
    let Some(library) = LIBRARY.get() else {
        return;
    };
    let (hub, cupti) = (Hub::current(), library.cupti);
    let users = &mut *lock(&hub.users);
    if users.tracers == 0 {
        users.is_aside = false;
        return;
    }
    match notice {
        Notice::CaptureBegins => {
            let mut hazards = lock(&hub.hazards);
            hazards.announced += 1;
            hazards.use_graph();
        }
        Notice::CaptureEnded => {
            let mut hazards = lock(&hub.hazards);
            hazards.announced = hazards.announced.saturating_sub(1);
        }
        Notice::ToolBegins => {
            users.is_aside = true;
            // What has finished is still ours.
            _ = hub.flush(cupti, false);
            _ = switch::update(hub, library, users);
            switch::let_go(hub, cupti, users);
        }
        Notice::ToolEnded if std::mem::take(&mut users.is_aside) => clear_after_tool(hub, cupti),
        Notice::ToolEnded => {}
    }
    switch::update(hub, library, users).unwrap_or_else(|why| hub.lose(&why));
}

/// Says whether a call from inside `cuInit` is yet to come. It is for `timemark run`, and is not
/// public API. A child that is forked before then inherits no CUPTI, which it could not restart there.
#[doc(hidden)]
pub fn await_injection(is_awaited: bool) {
    attachment::AWAITS_INJECTION.store(is_awaited, SeqCst);
    if let Some(library) = LIBRARY.get() {
        let hub = Hub::current();
        switch::update(hub, library, &mut lock(&hub.users)).unwrap_or_else(|why| hub.lose(&why));
    }
}

/// torch.profiler keeps its subscription and its clock when it ends, until CUPTI is finalized. We
/// have heard nothing meanwhile, so that is done only in a program with no graphs, and no other
/// thread that may be launching.
fn clear_after_tool(hub: &Hub, cupti: &Cupti) {
    // CUPTI may borrow one after the last flush, which would hold up all later launches.
    hub.log.lock().give_up_buffers();
    let is_safe = lock(&hub.hazards).allow_clearing();
    let current = timemark_cuda_sys::driver().ok().map(context::current);
    let is_heard =
        |address: usize| address != 0 && [0, address].contains(&hub.context.load(SeqCst));
    if let Some(Ok(context)) = current
        && is_safe
        && is_heard(context.addr())
        && leaving::catches_up(context) == Ok(true)
    {
        _ = leaving::finalize(hub, cupti);
    }
}
