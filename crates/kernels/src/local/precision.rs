//! The two ways to add up scores, and the choice between them.
//!
//! A value `u` of a tile scores `u·(curvature·u + slope)`. Sums slide by adding some scores and
//! taking others away, which `f32` would not survive. So they are whole numbers where the noise
//! allows it, and `f64` elsewhere.

use std::f64::consts::LOG2_E;
use std::ops::{Add, Sub};

use fearless_simd::prelude::*;
use ndarray::ArrayView1;

use super::tile::Span;
use super::weight::{FINE_CURVE, ROUGH_CURVE, TICK};
use super::{Pack, VECTORS, pack};
use crate::vector::ROUNDER;
use crate::{Softmax, TOLERANCE, Table};

/// The largest score of one pixel that adding [`ROUNDER`] can round, less a margin.
const LARGEST_SCORE: f64 = 4.0e6;
/// Two sums below this differ by less than `i32` holds.
pub const LARGEST_SUM: f64 = 1.0e9;
/// Each score is rounded by about a third of a unit, and a weight that is off by one octave moves
/// a mean by at most a third of the data's half range. This leaves twelve standard deviations.
const LARGEST_ROUNDING: f64 = TOLERANCE / 2.0;
/// The widest half range at which [`ROUGH_CURVE`] costs under a third of the tolerance.
const WIDEST_ROUGH: f64 = 6.0;
/// Keeps the product of a gap of zero and the sharpness a number.
const LARGEST_SHARPNESS: f64 = 1e200;
/// Tops of whole sums are kept above this, where the low half of an `f64` is the number itself.
const WHOLE_ORIGIN: f64 = 1.5 * (1_u64 << 52) as f64;

/// The most scores in one sum.
#[derive(Clone, Copy)]
pub struct Terms {
    pub pixels: usize,
    /// Scores of one pixel, which are added as floats.
    pub channels: usize,
}

impl Default for Terms {
    fn default() -> Self {
        Self { pixels: 1, channels: 1 }
    }
}

/// One query, as the coefficients of its scores.
pub struct Coefficients<R> {
    pub curvature: R,
    pub slopes: Vec<R>,
    /// The octaves of weight that a score of 1 is worth.
    pub unit: f64,
}

pub enum Scorer {
    Whole(Coefficients<f32>),
    Double(Coefficients<f64>),
}

impl Coefficients<f64> {
    /// With a slope for each of the query's `columns`.
    pub fn new(
        table: &Table,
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
        let steepest = self.slopes.iter().fold(0.0, |steepest, slope| slope.abs().max(steepest));
        span.reach * (steepest - self.curvature * span.reach) * terms.channels as f64
    }

    /// The cheaper precision, if its rounding cannot matter in sums of `terms`.
    pub fn narrowed(self, table: &Table, span: Span, terms: Terms) -> Scorer {
        let largest = self.largest_score(span, terms);
        let fitting = LARGEST_SCORE.min(LARGEST_SUM / terms.pixels as f64);
        let unit = (largest / fitting * self.unit / TICK).ceil().max(1.0) * TICK;
        let rounding = unit * ((terms.pixels * terms.channels) as f64).sqrt();
        if rounding * table.half_range() > LARGEST_ROUNDING || table.half_range() > WIDEST_ROUGH {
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

/// A vector of sums, with as many lanes as one of `f32`.
pub trait Sum<S: Simd>: Copy + Add<Output = Self> + Sub<Output = Self> {
    type Real: Copy;
    /// The exponential that its weights get.
    const CURVE: &[f32];

    /// The total score of one pixel's `values`.
    fn score(
        simd: S,
        values: &[Pack<S::f32s>],
        curvature: Self::Real,
        slopes: &[Self::Real],
    ) -> Pack<Self>;

    fn splat(simd: S, sum: f64) -> Self;

    /// A top that [`Self::largest`] or [`Scorer::floor`] gave.
    fn of_top(simd: S, top: f64) -> Self;

    /// The largest lane, as a top.
    fn largest(self) -> f64;

    fn larger(self, other: Self) -> Self;

    fn any_above(self, other: Self) -> bool;

    /// What [`Self::times`] needs to turn sums into ticks.
    fn ticks_each(simd: S, unit: f64) -> Self;

    fn times(self, ticks_each: Self) -> S::i32s;
}

/// Sums that wrap around, so that a difference of two prefixes is exact.
#[derive(Clone, Copy)]
pub struct Whole<S: Simd>(S::i32s);

impl<S: Simd> Sum<S> for Whole<S> {
    type Real = f32;
    const CURVE: &[f32] = ROUGH_CURVE;

    #[inline(always)]
    fn score(simd: S, values: &[Pack<S::f32s>], curvature: f32, slopes: &[f32]) -> Pack<Self> {
        let mut total = [S::f32s::splat(simd, ROUNDER); VECTORS];
        for (u, &slope) in values.iter().zip(slopes) {
            total = pack!(v => u[v].mul_add(u[v].mul_add(curvature, slope), total[v]));
        }
        pack!(v => Self((total[v].to_bits() - ROUNDER.to_bits()).bitcast()))
    }

    #[inline(always)]
    fn splat(simd: S, sum: f64) -> Self {
        Self(S::i32s::splat(simd, sum as i32))
    }

    #[inline(always)]
    fn of_top(simd: S, top: f64) -> Self {
        Self(S::i32s::splat(simd, top.to_bits() as i32))
    }

    #[inline(always)]
    fn largest(self) -> f64 {
        WHOLE_ORIGIN + f64::from(self.0.reduce_max())
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    #[inline(always)]
    fn any_above(self, other: Self) -> bool {
        self.0.simd_gt(other.0).any_true()
    }

    #[inline(always)]
    fn ticks_each(simd: S, unit: f64) -> Self {
        Self::splat(simd, unit / TICK)
    }

    #[inline(always)]
    fn times(self, ticks_each: Self) -> S::i32s {
        self.0 * ticks_each.0
    }
}

#[derive(Clone, Copy)]
pub struct Double<S: Simd>(S::f64s, S::f64s);

impl<S: Simd> Double<S> {
    /// `self·factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: f64, addend: Self) -> Self {
        Self(self.0.mul_add(factor, addend.0), self.1.mul_add(factor, addend.1))
    }

    #[inline(always)]
    fn add_score(self, u: S::f32s, curvature: f64, slope: f64) -> Self {
        let (low, high) = u.widen();
        Self(
            low.mul_add(low.mul_add(curvature, slope), self.0),
            high.mul_add(high.mul_add(curvature, slope), self.1),
        )
    }
}

impl<S: Simd> Sum<S> for Double<S> {
    type Real = f64;
    const CURVE: &[f32] = FINE_CURVE;

    #[inline(always)]
    fn score(simd: S, values: &[Pack<S::f32s>], curvature: f64, slopes: &[f64]) -> Pack<Self> {
        let mut total = [Self::splat(simd, 0.0); VECTORS];
        for (u, &slope) in values.iter().zip(slopes) {
            total = pack!(v => total[v].add_score(u[v], curvature, slope));
        }
        total
    }

    #[inline(always)]
    fn splat(simd: S, sum: f64) -> Self {
        Self(S::f64s::splat(simd, sum), S::f64s::splat(simd, sum))
    }

    #[inline(always)]
    fn of_top(simd: S, top: f64) -> Self {
        Self::splat(simd, top)
    }

    #[inline(always)]
    fn largest(self) -> f64 {
        self.0.max(self.1).reduce_max()
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    #[inline(always)]
    fn any_above(self, other: Self) -> bool {
        (self.0.simd_gt(other.0) | self.1.simd_gt(other.1)).any_true()
    }

    #[inline(always)]
    fn ticks_each(simd: S, unit: f64) -> Self {
        Self::splat(simd, unit / TICK)
    }

    #[inline(always)]
    fn times(self, ticks_each: Self) -> S::i32s {
        (self.0 * ticks_each.0).narrow(self.1 * ticks_each.0).to_int()
    }
}

macro_rules! by_field {
    ($operator:ident, $method:ident, $name:ident: $($field:tt)*) => {
        impl<S: Simd> $operator for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self($(self.$field.$method(other.$field)),*)
            }
        }
    };
}
by_field!(Add, add, Whole: 0);
by_field!(Sub, sub, Whole: 0);
by_field!(Add, add, Double: 0 1);
by_field!(Sub, sub, Double: 0 1);
