//! timemark's results as data: statistics, tables, files, traces and comparisons.
//!
//! Programs use these types through the `timemark` crate, which measures and re-exports them.
//! Nothing here touches a device, so no call waits for one; only those that read or write a file
//! block. A time that is not known is `None`, never zero.
//!
//! ```no_run
//! use timemark_report::Profile;
//!
//! let profile = Profile::load("run-0.json")?;
//! println!("{profile}");
//! if let Some(prune) = profile.region("forces/prune") {
//!     println!("{} calls, {:?} in all", prune.calls(), prune.total());
//! }
//! # Ok::<(), timemark_core::Error>(())
//! ```

#![forbid(unsafe_code)]

mod bench;
mod compare;
mod file;
mod jobs;
mod kernel;
mod labels;
mod latest;
mod launcher;
mod median;
mod model;
mod path;
mod profile;
mod ranks;
#[doc(hidden)]
pub mod raw;
mod run;
mod student;
mod table;
mod trace;
mod tree;
mod units;

pub use bench::{BenchMethod, BenchResult, BenchStop, BenchWarning, CacheMode, Suite};
pub use compare::{Change, Compare, Comparison, Verdict};
pub use file::{Folder, Saved};
pub use jobs::{Job, Jobs};
pub use kernel::KernelStats;
#[doc(hidden)]
pub use latest::Progress;
pub use model::loss::Loss;
pub use model::role::Role;
pub use profile::{
    DeviceStats, LastingChange, Profile, RegionMethod, RegionStats, StepBlock, TimelineSpan,
    TrackStats, View,
};
pub use ranks::{ByRank, Ranks, Spread};
pub use table::{Sort, Table};
pub use trace::Trace;
