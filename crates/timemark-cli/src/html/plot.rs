//! Line charts, drawn by `plotters`. It is given numbers only, and the style sheet recolours it.

use std::ops::Range;

use maud::{PreEscaped, html};
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::Charts;

/// As wide as a narrow screen, so that its text is never scaled far down.
const SIZE: (u32, u32) = (360, 190);
/// An axis whose ends are further apart than this is logarithmic, where that is allowed.
const LINEAR_RATIO: f64 = 20.0;

/// The colours of curves, which colour-blind readers can tell apart, on light and on dark.
pub(super) const COLOURS: [RGBColor; 6] = [
    RGBColor(0x3b, 0x82, 0xd6),
    RGBColor(0xe0, 0x7b, 0x1a),
    RGBColor(0x1b, 0xa3, 0x7c),
    RGBColor(0xcc, 0x67, 0xa7),
    RGBColor(0x8a, 0x8f, 0x98),
    RGBColor(0xb8, 0xa1, 0x00),
];

/// Points joined by a line, by rising x.
pub(super) struct Curve {
    /// An index into [`COLOURS`].
    pub(super) colour: usize,
    pub(super) points: Vec<(f64, f64)>,
}

pub(super) struct Plot {
    pub(super) curves: Vec<Curve>,
    pub(super) x: Axis,
    pub(super) y: Axis,
    /// Whether each point is marked.
    pub(super) dots: bool,
}

pub(super) struct Axis {
    range: Range<f64>,
    log: bool,
    label: fn(f64) -> String,
}

impl Axis {
    /// An empty `range` is widened.
    pub(super) fn linear(range: Range<f64>, label: fn(f64) -> String) -> Self {
        let least_width = (range.start.abs() * 1e-6).max(1e-9);
        let range = range.start..range.end.max(range.start + least_width);
        Self {
            range,
            log: false,
            label,
        }
    }

    /// One that holds `values`: logarithmic if they are far apart, and else from 0.
    pub(super) fn around(values: impl Iterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let ends = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let (low, high) = values.fold((f64::MAX, 0.0), ends);
        if low > 0.0 && high > LINEAR_RATIO * low {
            let range = low / 1.3..high * 1.3;
            return Self {
                range,
                log: true,
                label,
            };
        }
        Self::linear(low.min(0.0)..high * 1.08, label)
    }
}

impl Plot {
    pub(super) fn svg(&self) -> Charts {
        let (x, y) = (self.x.range.clone(), self.y.range.clone());
        match (self.x.log, self.y.log) {
            (false, false) => self.draw(x, y),
            (false, true) => self.draw(x, y.log_scale()),
            (true, false) => self.draw(x.log_scale(), y),
            (true, true) => self.draw(x.log_scale(), y.log_scale()),
        }
    }

    fn draw<X, Y>(&self, x: X, y: Y) -> Charts
    where
        X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let mut svg = String::new();
        {
            let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
            let mut chart = ChartBuilder::on(&area)
                .margin_top(8)
                .margin_right(18)
                .x_label_area_size(22)
                .y_label_area_size(56)
                .build_cartesian_2d(x, y)?;
            chart
                .configure_mesh()
                .x_labels(6)
                .y_labels(6)
                .max_light_lines(0)
                .bold_line_style(BLACK.mix(0.12))
                .axis_style(BLACK.mix(0.4))
                .label_style(("sans-serif", 14))
                .x_label_formatter(&|&x| (self.x.label)(x))
                .y_label_formatter(&|&y| (self.y.label)(y))
                .draw()?;
            for curve in &self.curves {
                let style = COLOURS[curve.colour].filled().stroke_width(2);
                let line = LineSeries::new(curve.points.iter().copied(), style);
                chart.draw_series(line.point_size(if self.dots { 3 } else { 0 }))?;
            }
            area.present()?;
        }
        // Inside HTML the namespace is not needed, and without it the page names no address.
        let svg = svg.replacen(r#" xmlns="http://www.w3.org/2000/svg""#, "", 1);
        Ok(html! { div .plot { (PreEscaped(svg)) } })
    }
}

/// A tick's number, with a prefix for large ones: `2.5k`.
pub(super) fn number(value: f64) -> String {
    let thousands = (value.abs().log10() / 3.0 + 1e-9).floor().clamp(0.0, 5.0);
    let prefix = ["", "k", "M", "G", "T", "P"][thousands as usize];
    format!("{}{prefix}", rounded(value / 1000_f64.powf(thousands)))
}

/// A tick's time: `250 ms`.
pub(super) fn seconds(value: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")];
    let fitting = units.into_iter().find(|(size, _)| value >= 0.9999 * size);
    fitting.map_or("0".to_owned(), |(size, unit)| {
        format!("{} {unit}", rounded(value / size))
    })
}

fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}
