use std::ffi::CString;
use std::sync::OnceLock;

use timemark::Suite;

use crate::bench_result::timemark_bench_result;
use crate::guard::{act, act_on, free, given, given_path, make, read};
use crate::status::timemark_status;
use crate::text::{Text, c_string};

/// Benchmark results that belong together, for one table and one file.
#[derive(Default)]
pub(crate) struct timemark_suite {
    suite: Suite,
    table: OnceLock<CString>,
}

impl timemark_suite {
    fn change(&mut self) -> &mut Suite {
        self.table.take();
        &mut self.suite
    }
}

#[unsafe(no_mangle)]
extern "C" fn timemark_suite_new() -> Option<Box<timemark_suite>> {
    make(|| Ok(timemark_suite::default()))
}

/// Adds a copy of `result`.
#[unsafe(no_mangle)]
extern "C" fn timemark_suite_push(
    suite: Option<&mut timemark_suite>,
    result: Option<&timemark_bench_result>,
) -> timemark_status {
    act(|| {
        let result = given(result)?.result.clone();
        given(suite)?.change().push(result);
        Ok(())
    })
}

/// Sets a label, such as a commit.
#[unsafe(no_mangle)]
extern "C" fn timemark_suite_set_label(
    suite: Option<&mut timemark_suite>,
    key: Text<'_>,
    value: Text<'_>,
) -> timemark_status {
    act_on(suite, |suite| {
        suite.change().set_label(&key.lossy(), value.lossy())
    })
}

/// The table, with no line end after it.
#[unsafe(no_mangle)]
extern "C" fn timemark_suite_table(suite: Option<&timemark_suite>) -> Text<'_> {
    read(suite, |this| {
        Some(this.table.get_or_init(|| c_string(&this.suite)).into())
    })
}

/// Writes the suite as `timemark_profile_save` does a profile.
#[unsafe(no_mangle)]
extern "C" fn timemark_suite_save(
    suite: Option<&timemark_suite>,
    path: Text<'_>,
) -> timemark_status {
    act(|| Ok(_ = given(suite)?.suite.save(given_path(path)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_suite_free(suite: Option<Box<timemark_suite>>) {
    free(suite);
}
