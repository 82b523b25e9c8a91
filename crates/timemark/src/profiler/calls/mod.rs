//! What the host knows of a call, with no device in sight: its name, its parent and its step.

mod budget;
mod call;
mod choice;
mod names;
mod rows;
mod sampling;
mod stepper;

pub use self::call::Parent;
pub(super) use self::call::{Call, Ids, Origin, Source};
pub(super) use self::choice::Phase;
pub(super) use self::names::{Names, OTHER, RowId};
pub(super) use self::rows::Rows;
pub(super) use self::sampling::Sampler;
pub(super) use self::stepper::Stepper;
