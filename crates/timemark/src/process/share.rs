//! A share of the wall time, as a variable, an option or a call gives it.

use timemark_core::{Error, ErrorKind, Result};

/// Reads a share with no spaces, such as `1%` or `0.01`. A bare `1` could mean either, and is none.
pub fn share(value: &str) -> Option<f64> {
    let share = match value.strip_suffix('%') {
        Some(percent) => percent.parse::<f64>().ok()? / 100.0,
        None => value.parse().ok().filter(|&share| share < 1.0)?,
    };
    check_budget(share).ok()
}

/// Gives back a `share` that a budget can be.
///
/// # Errors
///
/// Unless it is above 0, and at most 1.
pub fn check_budget(share: f64) -> Result<f64> {
    (share > 0.0 && share <= 1.0)
        .then_some(share)
        .ok_or_else(|| {
            let message = format!(
                "a budget of {share} is no share of the time; give 0.01 for 1%, or 1 for no limit"
            );
            Error::new(ErrorKind::Misuse, message)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_a_percentage_or_a_fraction() {
        let shares = ["1%", "0.5%", ".02", "100%"].map(share);
        assert_eq!(shares, [0.01, 0.005, 0.02, 1.0].map(Some));
        let others = ["1", "5", "0%", "-1%", "101%", "nan", "%", "1,5%"];
        assert_eq!(others.map(share), [None; 8]);
    }
}
