//! Where a call goes after our function, by the way that we came in.

use std::sync::OnceLock;

use super::drivers;
use super::table::{Handle, Table, list};

/// What comes after us as a layer. A second loader's objects go there too: it asks each object.
pub(super) static AFTER_LAYER: OnceLock<Table> = OnceLock::new();

/// Whether no call has a way to the tracer yet, so that it holds back no activity. It takes no lock.
pub fn is_dormant() -> bool {
    AFTER_LAYER.get().is_none() && drivers::entered().next().is_none()
}

/// The functions that come after ours, for an `object` that a loader has passed to us.
#[inline]
pub(super) fn next(object: Handle) -> &'static Table {
    AFTER_LAYER
        .get()
        .unwrap_or_else(|| drivers::table_of(object))
}

/// In the loader's order.
pub(super) fn platforms() -> Vec<(Handle, &'static Table)> {
    let all = match AFTER_LAYER.get() {
        Some(Table(after)) => {
            // SAFETY: `list` passes room for `most`.
            list(|most, out, count| unsafe { Some((after.clGetPlatformIDs?)(most, out, count)) })
        }
        None => drivers::platforms(),
    };
    all.into_iter().map(|it| (it, next(it))).collect()
}
