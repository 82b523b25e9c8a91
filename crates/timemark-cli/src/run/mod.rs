//! `timemark run`: starts a command with timemark-run's library injected.
//!
//! ```text
//! summary     prints what the processes saved
//! launch      starts a command and gathers its profiles, for `compare --run` too
//!   carried   unpacks the library
//!   signals   leaves them to the command
//! ```

mod args;

pub(crate) use self::args::{Args, Recording, time};

cfg_select! {
    all(feature = "run", target_os = "linux") => {
        mod carried;
        pub(crate) mod launch;
        pub(crate) mod signals;
        mod summary;

        pub(crate) use self::summary::run;
    }
    _ => {
        pub(crate) fn run(_: Args) -> crate::Outcome {
            Err(match cfg!(target_os = "linux") {
                true => "this command was built without `run`; install it with that feature".into(),
                false => "`timemark run` needs Linux; here, put regions in the program".into(),
            })
        }
    }
}
