//! Numbers as people read them.

use std::fmt;
use std::time::Duration;

/// Displays a time with three figures and a fitting unit: `4.88 ms`.
#[derive(Clone, Copy, Debug)]
pub struct Scaled(pub Duration);

impl fmt::Display for Scaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ns = self.0.as_nanos();
        if ns < 1000 {
            return f.pad(&format!("{ns} ns"));
        }
        f.pad(&scaled(ns as f64, &["ns", "us", "ms", "s"]))
    }
}

/// `value` with three figures, in the first of `units` that fits. Each is 1,000 of the one before.
pub(crate) fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {}", units[unit])
}

/// `value` with three figures, and the prefix that fits before its `unit`: `3.10 GB/s`, `12.0 k`.
pub(crate) fn prefixed(value: f64, unit: &str) -> String {
    let text = match value > 0.0 && value < 0.995 {
        true => fixed(value, 4) + " ",
        false => scaled(value, &["", "k", "M", "G", "T", "P", "E"]),
    };
    format!("{text}{unit}").trim_end().to_owned()
}

/// A count with its thousands set apart: `32,000`.
pub(crate) fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// A count with its noun: `1 step`, `1,000 steps`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// `value` with a fixed number of decimals. One that would round to zero reads as `<0.001`.
pub(crate) fn fixed(value: f64, decimals: usize) -> String {
    let least = 0.1_f64.powi(decimals as i32);
    if value > 0.0 && value <= least / 2.0 {
        format!("<{least:.decimals$}")
    } else {
        format!("{value:.decimals$}")
    }
}

/// A share in whole percent. Only all reads as `100%`, and only none as `0%`.
pub(crate) fn percent(share: f64) -> String {
    if (0.995..1.0).contains(&share) {
        ">99%".to_owned()
    } else {
        fixed(share * 100.0, 0) + "%"
    }
}

/// A time for a table, where an unknown one is `?`.
pub(crate) fn time_text(time: Option<Duration>) -> String {
    or_unknown(time.map(|time| Scaled(time).to_string()))
}

pub(crate) fn or_unknown(text: Option<String>) -> String {
    text.unwrap_or_else(|| "?".to_owned())
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// `part` over `whole`. `None` if there is no whole.
pub(crate) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_keeps_three_figures_across_units() {
        let text = |ns| Scaled(Duration::from_nanos(ns)).to_string();
        assert_eq!(text(32), "32 ns");
        assert_eq!(text(4_880_000), "4.88 ms");
        assert_eq!(text(9_996), "10.0 us");
        assert_eq!(text(999_700), "1.00 ms");
        assert_eq!(text(7_200_000_000_000), "7200 s");
        assert_eq!(grouped(1_002_030), "1,002,030");
    }

    #[test]
    fn rounding_never_makes_nothing_or_everything() {
        assert_eq!(fixed(0.0001, 3), "<0.001");
        assert_eq!(
            [0.0, 0.001, 0.41, 0.999, 1.0].map(percent),
            ["0%", "<1%", "41%", ">99%", "100%"]
        );
    }
}
