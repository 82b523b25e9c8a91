//! The variables that set up a profiler. Values ignore letter case and spaces, and an empty one is
//! as if it were not set.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use timemark_core::{Error, ErrorKind};

/// The spans that `TIMEMARK_TIMELINE=on` keeps.
const TIMELINE_SPANS: usize = 100_000;

/// Reads variables, and keeps an error for each bad value.
#[derive(Default)]
pub(super) struct Environment {
    pub(super) errors: Vec<Error>,
}

impl Environment {
    pub(super) fn switch(&mut self, name: &str) -> Option<bool> {
        self.read(name, "on or off", switch)
    }

    /// A number, or `off`, which stands for the one given.
    pub(super) fn count(&mut self, name: &str, unit: &str, off: usize) -> Option<usize> {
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

    pub(super) fn timeline(&mut self, name: &str) -> Option<usize> {
        self.read(name, "a whole number of spans, on or off", |value| {
            value
                .parse()
                .ok()
                .or(switch(value).map(|on| usize::from(on) * TIMELINE_SPANS))
        })
    }

    pub(super) fn duration(&mut self, name: &str) -> Option<Duration> {
        self.read(name, "a time such as 500ms, 60s, 5min or 2h", duration)
    }

    /// It is made absolute at once, since a program may change its folder.
    pub(super) fn path(&mut self, name: &str) -> Option<PathBuf> {
        let value = env::var_os(name)?;
        let path = value
            .to_str()
            .map_or(value.as_os_str(), |text| text.trim().as_ref());
        if path == "-" {
            return self.read(
                name,
                "the path of a file, which is saved again and again",
                |_| None,
            );
        }
        (!path.is_empty()).then(|| std::path::absolute(path).unwrap_or_else(|_| path.into()))
    }

    fn read<T>(
        &mut self,
        name: &str,
        allowed: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let value = env::var_os(name)?;
        let plain = String::from_iter(value.to_string_lossy().split_whitespace()).to_lowercase();
        let parsed = parse(&plain);
        if parsed.is_none() && !plain.is_empty() {
            let message = format!("{name} is {value:?}, so it is ignored; set it to {allowed}");
            self.errors.push(Error::new(ErrorKind::Misuse, message));
        }
        parsed
    }
}

fn switch(value: &str) -> Option<bool> {
    match value {
        "off" | "0" | "false" | "no" => Some(false),
        "on" | "1" | "true" | "yes" => Some(true),
        _ => None,
    }
}

fn duration(value: &str) -> Option<Duration> {
    let number = value.trim_end_matches(char::is_alphabetic);
    let unit_s = match &value[number.len()..] {
        "ms" => 1e-3,
        "" | "s" | "sec" | "second" | "seconds" => 1.0,
        "m" | "min" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit_s).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_a_unit_or_is_in_seconds() {
        let times = ["500ms", "60", "60s", "1.5min", "2h", "0"].map(duration);
        let expected = [500, 60_000, 60_000, 90_000, 7_200_000, 0];
        assert_eq!(times, expected.map(|ms| Some(Duration::from_millis(ms))));
        assert_eq!(
            ["s", "-1s", "inf", "1,5s", "1e400", "2days"].map(duration),
            [None; 6]
        );
    }
}
