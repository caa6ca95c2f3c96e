//! A group's scores as whole numbers of one width, which is how a GPU adds them.

use std::f64::consts::LN_2;

use rayon::prelude::*;

use super::precision::{Coefficients, LARGEST_SUM, Scorer, Terms};
use super::sweep::Group;
use crate::simd::rounding::nudge;
use crate::softmax::{DEVIATION_PER_STEP, QUERY_DEVIATION};

/// The largest wide score, and the largest sum, which `f64` holds exactly.
const WIDE_SCORE: f64 = (1_u64 << 45) as f64;
const WIDE_SUM: f64 = (1_u64 << 51) as f64;
/// The signed bytes in a wide score.
const MOST_DIGITS: usize = 6;
/// Keeps a gap times a unit within `f32`.
const LARGEST_UNIT: f64 = 1e20;
/// In a sample, no sum is worth more octaves. Beyond that, roundings would decide between ties.
const SAMPLE_OCTAVES: f64 = 1e7;

/// For each query, coefficients that make its scores large enough to round.
pub struct Integers {
    /// Less than any sum.
    pub floor: f64,
    pub queries: Vec<Coefficients<f64>>,
}

impl Group<'_> {
    /// Whether sums need 64 bits.
    pub fn is_wide(&self) -> bool {
        self.scorers.iter().any(|scorer| matches!(scorer, Scorer::Double(_)))
    }

    pub fn integers(&self, wide: bool) -> Integers {
        let scaled = |scorer: &Scorer| {
            let mut own = scorer.widened();
            let scale = if wide { self.wide_scale(&own) } else { 1.0 };
            own.slopes.iter_mut().for_each(|slope| *slope *= scale);
            Coefficients {
                curvature: own.curvature * scale,
                unit: (own.unit / scale).min(LARGEST_UNIT),
                ..own
            }
        };
        let floor = -1.05 * if wide { WIDE_SUM } else { LARGEST_SUM };
        Integers { floor, queries: self.scorers.par_iter().map(scaled).collect() }
    }

    /// Whether sums may be matrix products in `f32`.
    pub fn suits_singles(&self) -> bool {
        let terms = self.layout.terms;
        let terms = Terms {
            products: if terms.products == 0 { terms.pixels } else { terms.products },
            ..terms
        };
        let suits = |scorer: &Scorer| {
            matches!(scorer.widened().narrowed(self.table, self.span, terms), Scorer::Whole(_))
        };
        !self.is_wide() && self.scorers.par_iter().all(suits)
    }

    /// The [`digits`](Coefficients::digits) that the slopes need.
    pub fn slope_digits(&self) -> usize {
        let per_step =
            DEVIATION_PER_STEP * (self.layout.terms.pixels as f64).sqrt() * self.span.reach;
        let needed = |scorer: &Scorer| {
            let own = scorer.widened();
            let deviation = per_step * own.steepest() * own.unit * LN_2 * self.table.half_range();
            (1..MOST_DIGITS)
                .find(|&digits| deviation <= QUERY_DEVIATION * largest(digits))
                .unwrap_or(MOST_DIGITS)
        };
        self.scorers.par_iter().map(needed).max().unwrap_or(1)
    }

    /// One query that needs as much precision as any, on at most `rows` rows.
    pub fn sample(&self, rows: usize) -> Self {
        let finest = self.scorers.iter().max_by_key(|scorer| matches!(scorer, Scorer::Double(_)));
        let (mut scorers, terms) = (Vec::from_iter(finest.cloned()), self.layout.terms);
        if let [Scorer::Double(own)] = &mut scorers[..] {
            own.unit = own
                .unit
                .min(SAMPLE_OCTAVES / own.largest_score(self.span, terms) / terms.pixels as f64);
        }
        Self { rows: rows.min(self.rows), scorers, ..*self }
    }

    fn wide_scale(&self, own: &Coefficients<f64>) -> f64 {
        let terms = self.layout.terms;
        let largest = own.largest_score(self.span, terms).max(1e-100);
        let scale = WIDE_SCORE.min(WIDE_SUM / terms.pixels as f64) / largest;
        // Rounding the curvature would push every score the same way, so it is made whole already.
        let curvature = (own.curvature.abs() * scale).floor();
        if curvature >= 1.0 { curvature / own.curvature.abs() } else { scale }
    }
}

/// The largest number that so many signed bytes hold with room to round.
fn largest(digits: usize) -> f64 {
    127.0 * 256_f64.powi(digits as i32 - 1)
}

impl Coefficients<f64> {
    /// A whole step, and the slopes in such steps as `count` rows of signed bytes, lowest first. They are
    /// rounded at random, so that their errors do not add up.
    pub fn digits(&self, count: usize) -> (i64, Vec<Vec<i8>>) {
        let (step, limit) = ((self.steepest() / largest(count)).ceil().max(1.0), largest(count));
        let whole = |(index, slope): (usize, &f64)| {
            (slope / step + f64::from(nudge(index as u32))).clamp(-limit, limit).round() as i64
        };
        let mut wholes = Vec::from_iter(self.slopes.iter().enumerate().map(whole));
        let peel = |whole: &mut i64| std::mem::replace(whole, (*whole + 128) >> 8) as i8;
        (step as i64, (0..count).map(|_| wholes.iter_mut().map(peel).collect()).collect())
    }
}

impl Scorer {
    fn widened(&self) -> Coefficients<f64> {
        match self {
            Self::Whole(Coefficients { curvature, slopes, unit }) => Coefficients {
                curvature: (*curvature).into(),
                slopes: slopes.iter().map(|&slope| slope.into()).collect(),
                unit: *unit,
            },
            Self::Double(own) => own.clone(),
        }
    }
}
