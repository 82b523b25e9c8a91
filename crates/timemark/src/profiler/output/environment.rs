//! The variables that set up a profiler. Values ignore letter case and spaces, and an empty one is
//! as if it were not set.

use std::cmp::Reverse;
use std::env;
use std::path::{self, PathBuf};
use std::time::Duration;

use timemark_core::{Error, ErrorKind};
use timemark_report::raw;

use crate::process::{duration, share};

/// What follows `TIMEMARK_` in each variable that a program reads.
const NAMES: [&str; 11] = [
    "SAVE",
    "SAVE_EVERY",
    "PRINT",
    "KERNELS",
    "GRAPHS",
    "SAMPLE",
    "BUDGET",
    "TIMELINE",
    "DEPTH",
    "DEVICE",
    "RUN",
];
/// How the variables of `timemark run`, of builds and of tests begin.
const OF_TOOLS: [&str; 5] = ["RUN_", "TEST_", "CARGO_", "HARDWARE_", "RUSTC_"];
const SAVE_EVERY: Duration = Duration::from_secs(60);

/// The spans that `TIMEMARK_TIMELINE=on` keeps.
const TIMELINE_SPANS: usize = 100_000;

/// Reads variables, and keeps an error for each bad value.
#[derive(Default)]
pub(crate) struct Environment {
    pub(crate) errors: Vec<Error>,
}

impl Environment {
    pub(crate) fn switch(&mut self, name: &str) -> Option<bool> {
        self.read(name, "on or off", switch)
    }

    /// A number, or `off`, which stands for the one given.
    pub(crate) fn count(&mut self, name: &str, unit: &str, off: usize) -> Option<usize> {
        self.read(
            name,
            &format!("a whole number of {unit}, or off"),
            |value| {
                value
                    .parse()
                    .ok()
                    .or((switch(value) == Some(false)).then_some(off))
            },
        )
    }

    /// A share of the time, or `off`, which stands for all of it.
    pub(crate) fn share(&mut self, name: &str) -> Option<f64> {
        self.read(name, "a share such as 1% or 0.01, or off", |value| {
            share(value).or((switch(value) == Some(false)).then_some(1.0))
        })
    }

    pub(crate) fn timeline(&mut self, name: &str) -> Option<usize> {
        self.read(name, "a whole number of spans, on or off", |value| {
            let switched = switch(value).map(|on| usize::from(on) * TIMELINE_SPANS);
            switched.or(value.parse().ok())
        })
    }

    /// How often to save, or `None` for only at the end.
    pub(super) fn interval(&mut self, name: &str) -> Option<Duration> {
        let allowed = "a time such as 500ms, 60s, 5min or 2h, or off";
        let parse = |value: &str| {
            let is_off = switch(value) == Some(false);
            duration(value).map(Some).or(is_off.then_some(None))
        };
        self.read(name, allowed, parse).unwrap_or(Some(SAVE_EVERY))
    }

    /// It is made absolute at once, since a program may change its folder.
    pub(super) fn path(&mut self, name: &str) -> Option<PathBuf> {
        let value = env::var_os(name)?;
        let text = value.to_str().map(unquoted);
        if text.is_some_and(|text| text == "-" || switch(&text.to_lowercase()).is_some()) {
            let allowed = "the path of a file or a folder, such as out/run.json";
            return self.read(name, allowed, |value| {
                (switch(value) == Some(false)).then_some(None)
            })?;
        }
        let given = text.map_or(value.as_os_str(), AsRef::as_ref);
        let mut path = raw::at_home(Some(given).filter(|path| !path.is_empty())?.as_ref());
        if path.is_dir() || given.to_string_lossy().ends_with(path::is_separator) {
            path.push("run.json");
        }
        if let Some(key) = raw::unknown_key(&path) {
            self.refuse(format!(
                "{name} holds {key}, which stays as it is; a path may hold {{rank}}, {{host}} and \
                 {{pid}}"
            ));
        }
        Some(path::absolute(&path).unwrap_or(path))
    }

    /// Keeps an error for each variable that looks like one of ours, and is none.
    pub(crate) fn check_names(&mut self) {
        for (name, _) in env::vars_os() {
            let name = name.to_string_lossy();
            let upper = name.to_uppercase();
            let Some(rest) = upper.strip_prefix("TIMEMARK_") else {
                continue;
            };
            let is_ours = name == upper && NAMES.contains(&rest);
            if is_ours || OF_TOOLS.iter().any(|start| rest.starts_with(start)) {
                continue;
            }
            let likeness = |known: &&str| {
                let same = known.bytes().zip(rest.bytes()).take_while(|(a, b)| a == b);
                (same.count(), Reverse(known.len()))
            };
            let nearest = NAMES.into_iter().max_by_key(likeness);
            let cure = match nearest.filter(|known| likeness(known).0 >= 3) {
                Some(known) => format!("did you mean TIMEMARK_{known}?"),
                None => format!("after TIMEMARK_ may come {}", NAMES.join(", ")),
            };
            self.refuse(format!(
                "{name} is no variable of timemark's, so it is ignored; {cure}"
            ));
        }
    }

    fn refuse(&mut self, message: String) {
        self.errors.push(Error::new(ErrorKind::Misuse, message));
    }

    fn read<T>(
        &mut self,
        name: &str,
        allowed: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let value = env::var_os(name)?;
        let plain =
            String::from_iter(unquoted(&value.to_string_lossy()).split_whitespace()).to_lowercase();
        let parsed = parse(&plain);
        if parsed.is_none() && !plain.is_empty() {
            self.refuse(format!(
                "{name} is {value:?}, so it is ignored; set it to {allowed}"
            ));
        }
        parsed
    }
}

/// Docker's and Windows' ways to set a variable keep its quotes.
fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or(within('\'')).unwrap_or(value)
}

fn switch(value: &str) -> Option<bool> {
    match value {
        "off" | "0" | "false" | "no" | "none" => Some(false),
        "on" | "1" | "true" | "yes" => Some(true),
        _ => None,
    }
}
