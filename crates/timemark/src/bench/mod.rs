//! The device time of one piece of work, without the host's launch delay.
//!
//! Each line uses only those below it:
//!
//! ```text
//! case  race               what a user runs
//! handle                   `Bench`: options, and a rig that its copies share
//! session                  one case or race, from its warm-up to its result
//! field                    the variants of a race, and which are behind
//! rig                      what is kept between them: gate, fence, flush, warm-up, calibrations
//! reach                    which queues the work uses
//! calibration  warm_up     what the marks themselves read; getting the device up to speed
//! kernels  conditions      what the work executes; the device's clock and other users
//! sampler                  takes samples behind the gate
//! blockage                 why a run blocked
//! series  work             the samples, and when there are enough; the user's closures
//! ```

mod blockage;
mod calibration;
mod case;
mod conditions;
mod field;
mod handle;
mod kernels;
mod options;
mod progress;
mod race;
mod reach;
mod rig;
mod sampler;
mod series;
mod session;
mod warm_up;
mod work;

pub use self::handle::Bench;
pub use self::race::Race;
pub use self::work::{BenchError, WorkResult};

const _: () = {
    const fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<(Bench, BenchError, Race)>();
};
