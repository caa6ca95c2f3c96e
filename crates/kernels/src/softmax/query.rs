//! One query in the table's stored units, and how wrong its coarse scores can be.
//!
//! With `c` the table's centre, a row `p` scores `point·p - shrink·|p - c|²/2`, less any shortfall of
//! its prior over `gain`. That is its logit divided by `gain`, up to a constant that the softmax drops.

use fearless_simd::dispatch;
use ndarray::ArrayView1;

use super::formula::Prior;
use super::{DROPPED_ERROR, Formula, QUERY_DEVIATION, Softmax};
use crate::product::panel::DEPTH;
use crate::simd::rounding::Rounding;
use crate::simd::vector::{Aligned, LINE, sum_pairs};
use crate::store::{Store, Values};

/// Below this standard deviation of the logits, too many rows matter to pick them out.
const DIFFUSE: f64 = 10.0;
/// By Hoeffding's inequality, random rounding moves a score by more than this many steps times the
/// row's radius with probability below 1e-12.
const HOEFFDING: f64 = 3.8;
/// The standard deviation of random rounding, `1/√6`.
pub const DEVIATION_PER_STEP: f64 = 0.41;
const ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// An infinite gain would make the best row's logit 0·∞.
const MOST_GAIN: f64 = 1e100;
/// A prior is divided by the gain, so with one, a lower gain is raised and the query shrunk to match.
const LEAST_GAIN: f64 = 1e-12;

/// Takes rows of digits off a query, for one way to multiply them.
pub trait Peeler {
    /// The finest step at which one digit carries all of `residual`.
    fn covering_step(&self, table: &Store, residual: &[f32]) -> f32;

    /// Keeps one more row of digits, and leaves in `residual` what they miss.
    fn peel(&mut self, table: &Store, residual: &mut [f32], step: f32, rounding: Rounding);
}

pub struct Query<'a> {
    pub table: &'a Store,
    pub point: Vec<f64>,
    pub shrink: f64,
    /// Logits per unit of score.
    pub gain: f64,
    /// How many rows to keep, if fewer than all.
    pub top: Option<usize>,
    pub half_range: f64,
    pub prior: Option<Prior<'a>>,
    /// Products round as if the rows were this long.
    pub row_norm: f64,
    norm: f64,
    /// The part of `point` that no digit has carried into the scores yet.
    residual: Aligned,
    residual_norm: f64,
    /// The last digit's step if it was rounded at random, else infinity.
    random_step: f64,
    digits: u32,
}

impl<'a> Query<'a> {
    /// Query number `index`, with a `softmax` that need not be its own.
    pub fn new(formula: &Formula<'a>, index: usize, softmax: Softmax) -> Self {
        let Formula { table, prior, half_range, .. } = *formula;
        let (x, coding) = (formula.queries.row(index), table.coding);
        let asked = (softmax.sharpness * coding.scale.powi(2)).min(MOST_GAIN);
        let is_raised = prior.is_some() && asked < LEAST_GAIN;
        let (gain, share) = if is_raised { (LEAST_GAIN, asked / LEAST_GAIN) } else { (asked, 1.0) };
        let centred =
            |(&x, &c)| (f64::from(x) - softmax.shrink * coding.decode(c)) / coding.scale * share;
        let x = x.as_standard_layout();
        let pairs = x.as_slice().unwrap_or_default().iter().zip(&table.summary.centre);
        let point: Vec<f64> = pairs.map(centred).collect();
        let norm = sum_pairs(&point, &point, |x, _| x * x).sqrt();
        let mut residual = Aligned::zeros(point.len().next_multiple_of(LINE / 4));
        residual.iter_mut().zip(&point).for_each(|(residual, &x)| *residual = x as f32);
        let top = softmax.fewer_than(table.rows());
        Self {
            table,
            point,
            shrink: softmax.shrink * share,
            gain,
            top,
            half_range,
            prior,
            row_norm: table.summary.largest_norm,
            norm,
            residual,
            residual_norm: norm,
            random_step: f64::INFINITY,
            digits: 0,
        }
    }

    /// Gives `outputs` what the rows from `first` score before any product.
    #[inline(always)]
    pub fn penalties<T>(&self, first: usize, outputs: &mut [T], convert: impl Fn(f64) -> T) {
        let bend = -self.shrink / 2.0;
        let rows = outputs.iter_mut().zip(&self.table.summary.squared_radii[first..]);
        let Some(prior) = &self.prior else {
            return rows.for_each(|(output, squared)| *output = convert(bend * squared));
        };
        let per_logit = self.gain.recip();
        for ((output, squared), shortfall) in rows.zip(prior.shortfalls(first)) {
            *output = convert(bend * squared - shortfall * per_logit);
        }
    }

    #[inline(always)]
    pub fn penalty(&self, row: u32) -> f64 {
        let mut penalty = [0.0];
        self.penalties(row as usize, &mut penalty, |penalty| penalty);
        penalty[0]
    }

    /// Whether the two have the same [`Self::penalties`].
    pub fn starts_like(&self, other: &Self) -> bool {
        self.shrink == other.shrink && (self.prior.is_none() || self.gain == other.gain)
    }

    /// What every coarse score lacks alike, since the digits are not quite the point.
    pub fn common_error(&self) -> f64 {
        let centre = &self.table.summary.centre;
        sum_pairs(&self.residual[..centre.len()], centre, |x, c| f64::from(x) * c)
    }

    /// The sum of the values that the digits have carried so far.
    pub fn carried(&self) -> f64 {
        let residual = &self.residual[..self.point.len()];
        sum_pairs(&self.point, residual, |x, left| x - f64::from(left))
    }

    /// The logit of a `score` with the dropped constant put back, given what the query was made from.
    pub fn logit(&self, score: f64, x: ArrayView1<f32>, softmax: Softmax) -> f64 {
        let (centre, coding) = (&self.table.summary.centre, self.table.coding);
        let centres = x.iter().zip(centre).map(|(&x, &c)| (f64::from(x), coding.decode(c)));
        let of_centre: f64 = centres.map(|(x, c)| c * (x - softmax.shrink * c / 2.0)).sum();
        softmax.sharpness.min(MOST_GAIN / coding.scale.powi(2)) * of_centre
            + self.gain * (score - sum_pairs(&self.point, centre, |x, c| x * c))
            + self.prior.map_or(0.0, |prior| prior.highest)
    }

    /// Peels the digits for the next pass: one, or all that a dense sum needs if that looks likely.
    pub fn refine(&mut self, peeler: &mut impl Peeler) {
        let radius = self.table.summary.typical_radius;
        let spread = self.gain * radius * self.norm / (self.point.len() as f64).sqrt();
        let for_dense = self.top.is_none() && (spread < DIFFUSE || self.digits > 0);
        loop {
            let step = peeler.covering_step(self.table, &self.residual);
            let last =
                !for_dense || f64::from(step) * DEVIATION_PER_STEP * radius <= self.dense_budget();
            self.peel(peeler, step, last);
            if last || !self.can_refine() {
                return;
            }
        }
    }

    /// Whether more digits would still make the scores better.
    pub fn can_refine(&self) -> bool {
        self.residual_norm * self.table.summary.largest_radius > self.roundoff()
    }

    /// Whether the coarse scores are good enough to weigh rows whose weighted radius is `radius`.
    pub fn allows_dense(&self, radius: f64) -> bool {
        (self.random_step * DEVIATION_PER_STEP).min(self.residual_norm) * radius
            <= self.dense_budget()
    }

    /// A coarse score is off by at most this times its row's radius, plus
    /// [`Self::rounding_error`]. The first bound is Cauchy-Schwarz.
    pub fn error_per_radius(&self) -> f32 {
        (self.residual_norm * 1.001).min(HOEFFDING * self.random_step) as f32
    }

    /// What `f32` can lose of a score if every rounding errs the same way.
    pub fn rounding_error(&self) -> f64 {
        let panels = self.point.len().div_ceil(DEPTH);
        let roundings = match self.table.values() {
            Values::Bytes(_) => 2 * panels,
            Values::Floats(_) => panels + DEPTH.min(self.point.len()),
        };
        (roundings + 8) as f64 * self.roundoff()
    }

    /// Rows that score this far below the best can all be dropped together.
    pub fn negligible_gap(&self) -> f64 {
        let reach = 2.0 * self.half_range * self.top.unwrap_or(self.table.rows()) as f64;
        (reach / DROPPED_ERROR).ln().max(1.0) / self.gain
    }

    /// Doublings of weight per unit of score. Never quite zero, so that padding weighs nothing.
    pub fn octaves_per_score(&self) -> f32 {
        (self.gain * std::f64::consts::LOG2_E).clamp(1e-36, 1e36) as f32
    }

    /// One rounding of the largest possible score.
    fn roundoff(&self) -> f64 {
        let summary = &self.table.summary;
        let penalty = self.shrink * summary.largest_radius.powi(2) / 2.0;
        let largest = self.norm * self.row_norm + penalty;
        // A row whose prior falls further short than the second bound is dropped, however it is rounded.
        let shortfall =
            |prior: Prior| (prior.depth / self.gain).min(2.0 * (largest + self.negligible_gap()));
        (ROUNDOFF * (largest + self.prior.map_or(0.0, shortfall))).max(1e-30)
    }

    /// The standard deviation that a dense sum can afford in its scores, after `f32`'s own.
    fn dense_budget(&self) -> f64 {
        QUERY_DEVIATION / (self.gain * self.half_range) - self.roundoff() / 2.0
    }

    fn peel(&mut self, peeler: &mut impl Peeler, step: f32, at_random: bool) {
        self.digits += 1;
        let seed = self.digits.reverse_bits();
        let rounding = if at_random { Rounding::Random { seed } } else { Rounding::Nearest };
        self.random_step = if at_random { step.into() } else { f64::INFINITY };
        peeler.peel(self.table, &mut self.residual, step, rounding);
        let residual = &*self.residual;
        self.residual_norm = dispatch!(self.table.isa.level, _ => {
            sum_pairs(residual, residual, |x, _| f64::from(x).powi(2)).sqrt()
        });
    }
}
