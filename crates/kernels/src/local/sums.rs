//! Vectors of scores, in each precision.

use std::ops::{Add, Sub};

use fearless_simd::prelude::*;

use super::weight::{FINE_CURVE, ROUGH_CURVE, TICK};
use super::{Pack, VECTORS, pack};
use crate::simd::vector::ROUNDER;

/// Tops of whole sums are kept above this, where the low half of an `f64` is the number itself.
pub const WHOLE_ORIGIN: f64 = 1.5 * (1_u64 << 52) as f64;

/// A vector of sums, with as many lanes as one of `f32`.
pub trait Sum<S: Simd>: Copy + Add<Output = Self> + Sub<Output = Self> {
    type Real: Copy;
    /// A score that can still be multiplied by a factor.
    type Part: Part<S, Real = Self::Real>;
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

    fn of_part(part: Self::Part) -> Self;

    /// A top that [`Self::largest`] or a scorer's floor gave.
    fn of_top(simd: S, top: f64) -> Self;

    /// The largest lane, as a top.
    fn largest(self) -> f64;

    fn larger(self, other: Self) -> Self;

    fn any_above(self, other: Self) -> bool;

    /// What [`Self::times`] needs to turn sums into ticks.
    fn ticks_each(simd: S, unit: f64) -> Self;

    fn times(self, ticks_each: Self) -> S::i32s;
}

/// A vector of floats, with as many lanes as one of `f32`.
pub trait Part<S: Simd>: Copy {
    type Real: Copy;

    fn zero(simd: S) -> Self;

    fn add_score(self, u: S::f32s, curvature: Self::Real, slope: Self::Real) -> Self;

    /// `self + part·factor`.
    fn add_times(self, part: Self, factor: Factor) -> Self;

    /// The total score of one pixel's `values`.
    #[inline(always)]
    fn of_pixel(
        simd: S,
        values: &[Pack<S::f32s>],
        curvature: Self::Real,
        slopes: &[Self::Real],
    ) -> Pack<Self> {
        let mut total = [Self::zero(simd); VECTORS];
        for (u, &slope) in values.iter().zip(slopes) {
            total = pack!(v => total[v].add_score(u[v], curvature, slope));
        }
        total
    }
}

/// One number in both precisions, so that no inner loop converts it.
#[derive(Debug, Clone, Copy)]
pub struct Factor(f64, f32);

impl From<f64> for Factor {
    fn from(factor: f64) -> Self {
        Self(factor, factor as f32)
    }
}

#[derive(Clone, Copy)]
pub struct Single<S: Simd>(pub S::f32s);

impl<S: Simd> Part<S> for Single<S> {
    type Real = f32;

    #[inline(always)]
    fn zero(simd: S) -> Self {
        Self(S::f32s::splat(simd, 0.0))
    }

    #[inline(always)]
    fn add_score(self, u: S::f32s, curvature: f32, slope: f32) -> Self {
        Self(u.mul_add(u.mul_add(curvature, slope), self.0))
    }

    #[inline(always)]
    fn add_times(self, part: Self, factor: Factor) -> Self {
        Self(part.0.mul_add(factor.1, self.0))
    }
}

/// Sums that wrap around, so that a difference of two prefixes is exact.
#[derive(Clone, Copy)]
pub struct Whole<S: Simd>(S::i32s);

impl<S: Simd> Sum<S> for Whole<S> {
    type Real = f32;
    type Part = Single<S>;
    const CURVE: &[f32] = ROUGH_CURVE;

    #[inline(always)]
    fn of_part(part: Single<S>) -> Self {
        Self(part.0.to_int())
    }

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

impl<S: Simd> Part<S> for Double<S> {
    type Real = f64;

    #[inline(always)]
    fn zero(simd: S) -> Self {
        Self::splat(simd, 0.0)
    }

    #[inline(always)]
    fn add_times(self, part: Self, factor: Factor) -> Self {
        Self(part.0.mul_add(factor.0, self.0), part.1.mul_add(factor.0, self.1))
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
    type Part = Self;
    const CURVE: &[f32] = FINE_CURVE;

    #[inline(always)]
    fn of_part(part: Self) -> Self {
        part
    }

    #[inline(always)]
    fn score(simd: S, values: &[Pack<S::f32s>], curvature: f64, slopes: &[f64]) -> Pack<Self> {
        Self::of_pixel(simd, values, curvature, slopes)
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
by_field!(Add, add, Single: 0);
by_field!(Sub, sub, Single: 0);
by_field!(Add, add, Double: 0 1);
by_field!(Sub, sub, Double: 0 1);
