//! Times a call by the host's own clock, so it is finished as soon as it closes.

use super::finished::Timed;

#[inline]
pub(crate) fn finished(opened_ns: i64, closed_ns: i64) -> Timed {
    Timed {
        ns: closed_ns - opened_ns,
        end_ns: Some(closed_ns),
        host_ns: Some((opened_ns, closed_ns)),
        ..Timed::default()
    }
}
