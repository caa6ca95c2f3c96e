//! The choice between the two ways to add up scores.
//!
//! A value `u` of a tile scores `u·(curvature·u + slope)`. Sums slide by adding some scores and
//! taking others away, which `f32` would not survive. So they are whole numbers where the noise
//! allows it, and `f64` elsewhere. Scores that have factors are only ever added, so they are summed in
//! `f32` before they become whole.

use std::f64::consts::LOG2_E;

use ndarray::ArrayView1;

use super::sums::WHOLE_ORIGIN;
use super::weight::TICK;
use crate::softmax::{Softmax, TOLERANCE};
use crate::store::{Span, Store};

/// The largest score of one pixel that adding `ROUNDER` can round, less a margin.
const LARGEST_SCORE: f64 = 4.0e6;
/// Two sums below this differ by less than `i32` holds.
pub const LARGEST_SUM: f64 = 1.0e9;
/// Each score is rounded by about a third of a unit, and a weight that is off by one octave moves
/// a mean by at most a third of the data's half range. This leaves twelve standard deviations.
const LARGEST_ROUNDING: f64 = TOLERANCE / 2.0;
/// The widest half range at which the rough curve costs under a third of the tolerance.
const WIDEST_ROUGH: f64 = 6.0;
/// Keeps the product of a gap of zero and the sharpness a number.
const LARGEST_SHARPNESS: f64 = 1e200;

/// The most scores in one sum.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    /// Each counts as the size of its factor.
    pub pixels: usize,
    /// Scores of one pixel, which are added as floats.
    pub channels: usize,
    /// Products with a factor that follow one another, or 0 where scores are added as they are.
    pub products: usize,
}

impl Default for Terms {
    fn default() -> Self {
        Self { pixels: 1, channels: 1, products: 0 }
    }
}

/// One query, as the coefficients of its scores.
#[derive(Clone)]
pub struct Coefficients<R> {
    pub curvature: R,
    pub slopes: Vec<R>,
    /// The octaves of weight that a score of 1 is worth.
    pub unit: f64,
}

#[derive(Clone)]
pub enum Scorer {
    Whole(Coefficients<f32>),
    Double(Coefficients<f64>),
}

impl Coefficients<f64> {
    /// With a slope for each of the query's `columns`.
    pub fn new(
        table: &Store,
        span: Span,
        query: ArrayView1<f32>,
        softmax: Softmax,
        columns: impl Iterator<Item = usize>,
    ) -> Self {
        let (scale, middle) = (table.coding.scale, table.coding.decode(span.middle.into()));
        let slope = |column| scale * (f64::from(query[column]) - softmax.shrink * middle);
        Self {
            curvature: -softmax.shrink * scale * scale / 2.0,
            slopes: columns.map(slope).collect(),
            unit: softmax.sharpness.min(LARGEST_SHARPNESS) * LOG2_E,
        }
    }

    /// What no pixel's score is further from zero than.
    pub fn largest_score(&self, span: Span, terms: Terms) -> f64 {
        span.reach * (self.steepest() - self.curvature * span.reach) * terms.channels as f64
    }

    pub fn steepest(&self) -> f64 {
        self.slopes.iter().fold(0.0, |steepest, slope| slope.abs().max(steepest))
    }

    /// The cheaper precision, if its rounding cannot matter in sums of `terms`.
    pub fn narrowed(self, table: &Store, span: Span, terms: Terms) -> Scorer {
        let largest = self.largest_score(span, terms);
        let fitting = LARGEST_SCORE.min(LARGEST_SUM / terms.pixels as f64);
        let unit = (largest / fitting * self.unit / TICK).ceil().max(1.0) * TICK;
        let rounding = match terms.products {
            0 => unit * ((terms.pixels * terms.channels) as f64).sqrt(),
            // Each product rounds a float that may be as large as the whole sum.
            products => {
                let each =
                    f64::from(f32::EPSILON) / 2.0 * largest * self.unit * terms.pixels as f64;
                unit + each * ((products + terms.channels + 2) as f64).sqrt()
            }
        };
        if rounding * table.half_range() > LARGEST_ROUNDING
            || fitting < 1.0
            || table.half_range() > WIDEST_ROUGH
        {
            return Scorer::Double(self);
        }
        let narrow = |coefficient: &f64| (coefficient * self.unit / unit) as f32;
        Scorer::Whole(Coefficients {
            curvature: narrow(&self.curvature),
            slopes: self.slopes.iter().map(narrow).collect(),
            unit,
        })
    }
}

impl Scorer {
    pub fn unit(&self) -> f64 {
        match self {
            Self::Whole(coefficients) => coefficients.unit,
            Self::Double(coefficients) => coefficients.unit,
        }
    }

    /// Less than any sum, but near enough to subtract from one.
    pub fn floor(&self) -> f64 {
        match self {
            Self::Whole(_) => WHOLE_ORIGIN - 1.05 * LARGEST_SUM,
            Self::Double(_) => f64::MIN / 2.0,
        }
    }
}
