use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_uint};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use timemark_sim::{Handles, add, lock};

use crate::cupti::{Change, changed};
use crate::status::{Fault, Handle, Result, exports, give};
use crate::{capture, device, stream};

pub(crate) struct Context {
    pub(crate) device: c_int,
    pub(crate) id: u64,
    address: OnceLock<usize>,
    destroyed: AtomicBool,
}

/// As in the real driver, a primary context keeps its handle through a reset or its last release.
struct Primary {
    context: Arc<Context>,
    retains: u32,
}

static CONTEXTS: Handles<Context> = Handles::new("context");
static PRIMARIES: Mutex<BTreeMap<c_int, Primary>> = Mutex::new(BTreeMap::new());
/// The handles of destroyed contexts, whose id may still be asked for.
static ENDED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

thread_local! {
    static STACK: RefCell<Vec<Arc<Context>>> = const { RefCell::new(Vec::new()) };
    /// Takes over once `STACK` is destroyed, since a driver still works in a C++ static destructor.
    static LATE_STACK: ManuallyDrop<RefCell<Vec<Arc<Context>>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn with_stack<T>(change: impl FnOnce(&mut Vec<Arc<Context>>) -> T) -> T {
    match STACK.try_with(|_| ()) {
        Ok(()) => STACK.with_borrow_mut(change),
        Err(_) => LATE_STACK.with(|stack| change(&mut stack.borrow_mut())),
    }
}

impl Context {
    fn create(device: c_int) -> Result<Arc<Self>> {
        let handle = CONTEXTS.insert(Self {
            device: device::check(device)?,
            id: add("contexts", 1) as u64,
            address: OnceLock::new(),
            destroyed: AtomicBool::new(false),
        });
        add(&format!("opened.{device}"), 1);
        let context = Self::get(handle)?;
        context.address.get_or_init(|| handle.addr());
        changed(Change::ContextCreated, handle, ptr::null_mut());
        Ok(context)
    }

    /// The next life of a primary context.
    fn restart(&self) -> Arc<Self> {
        changed(Change::ContextCreated, self.handle(), ptr::null_mut());
        add(&format!("opened.{}", self.device), 1);
        Arc::new(Self {
            device: self.device,
            id: add("contexts", 1) as u64,
            address: self.address.clone(),
            destroyed: AtomicBool::new(false),
        })
    }

    fn primary(handle: Handle) -> Option<Arc<Self>> {
        let primaries = lock(&PRIMARIES);
        let mut known = primaries.values().map(|primary| &primary.context);
        known.find(|context| context.handle() == handle).cloned()
    }

    pub(crate) fn get(handle: Handle) -> Result<Arc<Self>> {
        let context = Self::primary(handle).or_else(|| CONTEXTS.get(handle));
        context.ok_or(Fault::INVALID_CONTEXT)
    }

    fn is_destroyed(&self) -> bool {
        self.destroyed.load(SeqCst)
    }

    pub(crate) fn handle(&self) -> Handle {
        ptr::without_provenance_mut(self.address.get().copied().unwrap_or_default())
    }

    pub(crate) fn require_alive(&self) -> Result {
        if self.is_destroyed() {
            return Err(Fault::CONTEXT_IS_DESTROYED.blame("a destroyed context is used"));
        }
        Ok(())
    }

    /// The driver refuses to combine things of two contexts.
    pub(crate) fn require_same(&self, other: &Self) -> Result {
        if !ptr::eq(self, other) {
            return Err(Fault::INVALID_HANDLE.blame("handles of two contexts in one call"));
        }
        self.require_alive()
    }

    fn destroy(&self) {
        changed(Change::ContextDestroyed, self.handle(), ptr::null_mut());
        if !self.destroyed.swap(true, SeqCst) && lock(&ENDED).insert(self.handle().addr()) {
            CONTEXTS.remove(self.handle());
        }
    }
}

pub(crate) fn top() -> Option<Arc<Context>> {
    let top = with_stack(|stack| stack.last().cloned())?;
    Context::primary(top.handle()).or(Some(top))
}

/// The context that a call needs to be current.
pub(crate) fn current() -> Result<Arc<Context>> {
    let context = top().ok_or_else(|| Fault::INVALID_CONTEXT.blame("no context is current"))?;
    context.require_alive()?;
    Ok(context)
}

fn push(context: Arc<Context>) {
    with_stack(|stack| stack.push(context));
}

fn create_and_push(out: Option<&mut Handle>, device: c_int) -> Result {
    let context = Context::create(device)?;
    push(Arc::clone(&context));
    give(out, context.handle())
}

exports! {
    fn cuDevicePrimaryCtxRetain(out: Option<&mut Handle>, device: c_int) {
        static STARTING: Mutex<()> = Mutex::new(());
        let _starting = lock(&STARTING);
        if let Some(primary) = lock(&PRIMARIES).get_mut(&device) {
            if primary.context.is_destroyed() {
                primary.context = primary.context.restart();
            }
            primary.retains += 1;
            return give(out, primary.context.handle());
        }
        let context = Context::create(device)?;
        let handle = context.handle();
        lock(&PRIMARIES).insert(device, Primary { context, retains: 1 });
        give(out, handle)
    }

    fn cuDevicePrimaryCtxRelease_v2(device: c_int) {
        let mut primaries = lock(&PRIMARIES);
        let primary = primaries.get_mut(&device).filter(|found| found.retains > 0);
        let primary = primary.ok_or_else(|| Fault::INVALID_CONTEXT.blame("a release too many"))?;
        primary.retains -= 1;
        if primary.retains == 0 {
            primary.context.destroy();
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(
        device: c_int,
        flags: Option<&mut c_uint>,
        active: Option<&mut c_int>,
    ) {
        let primaries = lock(&PRIMARIES);
        let primary = primaries.get(&device::check(device)?);
        give(flags, 0)?;
        give(active, primary.is_some_and(|found| !found.context.is_destroyed()).into())
    }

    fn cuDevicePrimaryCtxReset_v2(device: c_int) {
        if let Some(primary) = lock(&PRIMARIES).get(&device::check(device)?) {
            primary.context.destroy();
        }
        Ok(())
    }

    #[cfg(feature = "recent")]
    fn cuCtxGetId(handle: Handle, out: Option<&mut u64>) {
        let has_ended = Context::primary(handle).map_or_else(
            || lock(&ENDED).contains(&handle.addr()),
            |primary| primary.is_destroyed(),
        );
        if has_ended {
            return Err(Fault::CONTEXT_IS_DESTROYED);
        }
        give(out, Context::get(handle)?.id)
    }

    fn cuDevicePrimaryCtxSetFlags_v2(device: c_int, _flags: c_uint) {
        device::check(device).map(drop)
    }

    fn cuCtxCreate_v2(out: Option<&mut Handle>, _flags: c_uint, device: c_int) {
        create_and_push(out, device)
    }

    fn cuCtxCreate_v3(
        out: Option<&mut Handle>,
        _affinities: Handle,
        _count: c_int,
        _flags: c_uint,
        device: c_int,
    ) {
        create_and_push(out, device)
    }

    fn cuCtxDestroy_v2(handle: Handle) {
        Context::get(handle)?.destroy();
        with_stack(|stack| stack.pop_if(|top| top.handle() == handle));
        Ok(())
    }

    fn cuCtxGetCurrent(out: Option<&mut Handle>) {
        give(out, top().map_or(ptr::null_mut(), |context| context.handle()))
    }

    fn cuCtxSetCurrent(handle: Handle) {
        let context = (!handle.is_null()).then(|| Context::get(handle)).transpose()?;
        with_stack(|stack| {
            stack.pop();
            stack.extend(context);
        });
        Ok(())
    }

    fn cuCtxPushCurrent_v2(handle: Handle) {
        let context = Context::get(handle)?;
        context.require_alive().map(|()| push(context))
    }

    fn cuCtxPopCurrent_v2(out: Option<&mut Handle>) {
        let popped = with_stack(Vec::pop);
        let popped = popped.ok_or_else(|| Fault::INVALID_CONTEXT.blame("a pop too many"))?;
        out.map_or(Ok(()), |out| give(Some(out), popped.handle()))
    }

    fn cuCtxGetDevice(out: Option<&mut c_int>) {
        // A fair question after a reset.
        give(out, top().ok_or_else(|| Fault::INVALID_CONTEXT.blame("no context is current"))?.device)
    }

    fn cuCtxSynchronize() {
        capture::forbid("cuCtxSynchronize")?;
        stream::all_of(&*current()?).iter().try_for_each(|stream| stream.wait())
    }
}
