//! A strict stand-in for `libamdhip64.so` and `libhiprtc.so`. Cargo features choose its release.
//!
//! It shares no declaration with `timemark-hip-sys`, so that a slip there is not repeated here. Each
//! export has the safety contract of the HIP call of its name. Beside bad handles, these are
//! violations: `hipStreamLegacy`, an event of another device, a query or a wait for an event whose
//! stream is gone or capturing, any other call that spoils a capture or puts work into one, and
//! unloading code that is running. As in HIP, a wait holds its event's lock, elapsed time locks
//! both of its events, and `hipFree` waits for every stream of its device.
//!
//! It takes the settings of `timemark-sim`, and these:
//!
//! | Setting | Effect |
//! |---|---|
//! | `DEVICES` | How many devices there are. 2 by default. The second has no UUID. |
//! | `VERSION` | What `hipRuntimeGetVersion` gives. |
//! | `FAIL_CODE` | What a call returns when it is made to fail. 999 by default. |
//! | `NO_WAIT_ON_VALUE` | The devices cannot wait on a value. |
//! | `GFX` | The devices' architecture, such as 942. 908 by default. |
//! | `EARLY_US` | Taken off every time between two events, which may then be negative. |
//! | `LOCK_PAUSE_MS` | How long elapsed time holds its first lock before it takes the second. |
//!
//! It adds the counts `created_on.<device>`, `selections` of a device, and `fenced` events, which
//! flush the caches.
//!
//! The export `sim_launch(stream, us)` enqueues a kernel.

#[cfg(feature = "compiler")]
mod compiler;
#[cfg(feature = "runtime")]
mod runtime;

/// The code of a kernel is this, its name and a terminator.
#[cfg(any(feature = "compiler", feature = "runtime"))]
const CODE_PREFIX: &str = "stand-in code of ";
