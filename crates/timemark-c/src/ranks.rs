use std::ffi::CString;
use std::sync::OnceLock;

use timemark::Ranks;

use crate::guard::{act, free, given, make, read};
use crate::profile::timemark_profile;
use crate::status::timemark_status;
use crate::text::{Text, c_string};

/// The profiles of a job's processes, taken together. timemark_mpi.h fills one for you.
#[derive(Default)]
pub(crate) struct timemark_ranks {
    ranks: Ranks,
    table: OnceLock<CString>,
}

#[unsafe(no_mangle)]
extern "C" fn timemark_ranks_new() -> Option<Box<timemark_ranks>> {
    make(|| Ok(timemark_ranks::default()))
}

/// Adds the profile of one process, named by its label "rank". The profile is not kept.
#[unsafe(no_mangle)]
extern "C" fn timemark_ranks_add(
    ranks: Option<&mut timemark_ranks>,
    profile: Option<&timemark_profile>,
) -> timemark_status {
    act(|| {
        let this = given(ranks)?;
        this.ranks.add(&given(profile)?.profile);
        this.table.take();
        Ok(())
    })
}

/// The table, with no line end after it.
#[unsafe(no_mangle)]
extern "C" fn timemark_ranks_table(ranks: Option<&timemark_ranks>) -> Text<'_> {
    read(ranks, |this| {
        Some(this.table.get_or_init(|| c_string(&this.ranks)).into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn timemark_ranks_free(ranks: Option<Box<timemark_ranks>>) {
    free(ranks);
}
