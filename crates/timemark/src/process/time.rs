//! A length of time, as a variable or an option gives it.

use std::time::Duration;

/// Reads a time in lower case, such as `1.5min`. With no unit it is in seconds.
pub fn duration(value: &str) -> Option<Duration> {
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
