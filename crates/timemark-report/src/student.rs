//! Student's t distribution.

use std::f64::consts::FRAC_2_PI;

/// The 97.5th percentile, to within 1%.
pub(crate) fn interval(freedom: u64) -> f64 {
    match freedom {
        0 | 1 => 12.706,
        2 => 4.303,
        3 => 3.182,
        // The first terms of its expansion about the normal distribution.
        _ => {
            1.96 + 2.372 / freedom as f64
                + 2.823 / (freedom as f64).powi(2)
                + 2.556 / (freedom as f64).powi(3)
        }
    }
}

/// The chance of a value above `t`, by the finite series for whole degrees of freedom.
pub(crate) fn tail(t: f64, freedom: u64) -> f64 {
    let angle = (t / (freedom as f64).sqrt()).atan();
    let (sin, cos) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { cos } else { 1.0 });
    for power in (freedom % 2..freedom.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
    }
    let within = match is_odd {
        true => FRAC_2_PI * (angle + sin * sum),
        false => sin * sum,
    };
    (1.0 - within) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_tables() {
        for (freedom, exact) in [
            (1, 12.706),
            (4, 2.776),
            (5, 2.571),
            (30, 2.042),
            (999, 1.962),
        ] {
            assert!((interval(freedom) / exact - 1.0).abs() < 0.01, "{freedom}");
            assert!((tail(exact, freedom) - 0.025).abs() < 1e-4, "{freedom}");
        }
        assert!((tail(8.610, 4) - 0.0005).abs() < 1e-6);
        assert!((tail(-2.776, 4) - 0.975).abs() < 1e-4);
        assert_eq!(tail(f64::INFINITY, 4), 0.0);
    }
}
