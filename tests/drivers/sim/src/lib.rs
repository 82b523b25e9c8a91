//! The simulated device behind the stand-in drivers.
//!
//! A stand-in adds one vendor's names, status codes and rules. This crate gives it [`Queue`]s
//! that finish their work against the real clock, [`Handles`] that refuse what they never issued,
//! and a ledger of counts.
//!
//! # Steering
//!
//! A setting is a number. `NAME` is read from the variable `SIM_NAME`, until the exported
//! `sim_set` overrides it. A stand-in may add its own.
//!
//! | Setting | Effect |
//! |---|---|
//! | `FAIL_FROM` | The n-th call fails, counting from 1, and so does every later one. |
//! | `FAIL_<call>` | The same, but counting and failing only that call. |
//! | `CLOCK_RATE` | Multiplies every time that the device reports. |
//! | `REPORT` | Prints each count to stderr at exit, as `sim: <name>=<count>`. |
//!
//! # Counts
//!
//! The exported `sim_count` reads them while the process runs. A stand-in may add its own, and
//! must [`declare`] those that a test may find at 0.
//!
//! | Count | Meaning |
//! |---|---|
//! | `calls`, `calls.<call>` | Calls made. |
//! | `live`, `live.<kind>` | Handles created and not yet destroyed. |
//! | `violations` | Bad handles and other broken rules, each also described on stderr. |

mod clock;
mod exports;
mod handles;
mod ledger;
mod queue;
mod settings;

pub use clock::{now, reading};
pub use handles::Handles;
pub use ledger::{add, count, declare, fails, violation};
pub use queue::{Queue, Stamp, Times};
pub use settings::setting;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. A panic in a driver call aborts the process, so poison never matters.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
