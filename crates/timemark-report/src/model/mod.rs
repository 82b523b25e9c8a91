//! The measurements as plain data, which every table, file and comparison is made from.

pub(crate) mod bench;
pub(crate) mod budget;
pub(crate) mod histogram;
pub(crate) mod history;
pub(crate) mod kernels;
pub(crate) mod loss;
pub(crate) mod profile;
pub(crate) mod role;
pub(crate) mod step_totals;
pub(crate) mod sum;
pub(crate) mod tally;
pub(crate) mod timeline;
