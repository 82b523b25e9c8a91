//! Each device's lanes, and what takes all of them to know: overlap, coverage and the timeline.

mod coverage;
mod device;
mod lane;
mod lanes;
mod ledger;
mod overlap;
mod recorder;

pub(super) use self::device::{Device, Devices, Gathered, Reading};
pub(super) use self::lane::{Lane, Ready};
