//! One axis of a chart: where values lie on it, and what its ticks say.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::Ranged;

/// Values that span more than this ratio are hard to tell apart on a linear axis.
const WIDE: f64 = 30.0;
const MOST_TICKS: usize = 8;

#[derive(Clone)]
pub struct Axis {
    pub title: String,
    logarithmic: bool,
    span: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Logarithmic if the values are positive and far apart, and otherwise linear.
    pub fn fitting(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extremes(values);
        if low > 0.0 && high > WIDE * low {
            let span = padded(low.log10(), high.log10());
            let decades = span.start.floor() as i32..=span.end.floor() as i32;
            let (count, stride) =
                (decades.clone().count(), decades.clone().count().div_ceil(MOST_TICKS));
            let leads: &[f64] = if count <= 4 { &[1.0, 3.0] } else { &[1.0] };
            let values = decades
                .step_by(stride)
                .flat_map(|power| leads.iter().map(move |lead| lead * 10_f64.powi(power)));
            let ticks = values.map(|value| (value.log10(), short(value)));
            let ticks = ticks.filter(|(place, _)| span.contains(place)).collect();
            return Self { title: title.into(), logarithmic: true, span, ticks };
        }
        let span = padded(low, high);
        let ticks = RangedCoordf64::from(span.clone()).key_points(MOST_TICKS);
        let ticks = ticks.into_iter().map(|tick| (tick, short(tick))).collect();
        Self { title: title.into(), logarithmic: false, span, ticks }
    }

    /// Whether `values` suit neither kind of axis, as 0, 0.01, 0.1 and 1 do not.
    pub fn needs_listing(values: &[f64]) -> bool {
        let (low, high) = extremes(values.iter().copied().filter(|&value| value > 0.0));
        values.contains(&0.0) && high > WIDE * low && values.len() <= 2 * MOST_TICKS
    }

    /// Evenly spaced labels, whose values are their indices.
    pub fn listing(title: &str, labels: impl IntoIterator<Item = String>) -> Self {
        let ticks = Vec::from_iter((0_u32..).map(f64::from).zip(labels));
        let span = -0.5..ticks.len() as f64 - 0.5;
        Self { title: title.into(), logarithmic: false, span, ticks }
    }

    /// Where `value` is drawn: at an end of the axis if it lies beyond.
    pub fn place(&self, value: f64) -> f64 {
        let place = if self.logarithmic { value.max(0.0).log10() } else { value };
        place.clamp(self.span.start, self.span.end)
    }

    pub fn longest_label(&self) -> usize {
        self.ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0)
    }
}

fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let finite = values.into_iter().filter(|value| value.is_finite()).map(|value| (value, value));
    finite.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))).unwrap_or_default()
}

fn padded(low: f64, high: f64) -> Range<f64> {
    let size = low.abs().max(high.abs());
    let margin =
        if high - low > 1e-4 * size.max(1e-100) { high - low } else { size.max(1.0) } / 20.0;
    low - margin..high + margin
}

/// To six digits, which hides the rounding in a sum of steps.
pub fn short(value: f64) -> String {
    let rounded = format!("{value:.5e}").parse().unwrap_or(value) + 0.0;
    match rounded.abs() {
        0.0 | 1e-4..1e6 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, place: &f64, pixels: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range()).map(place, pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.iter().map(|&(place, _)| place).collect()
    }

    fn range(&self) -> Range<f64> {
        self.span.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, place: &f64) -> String {
        let tick = self.ticks.iter().find(|tick| tick.0 == *place);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}
