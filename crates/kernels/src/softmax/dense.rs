//! Averages every row, weighted by the softmax of its coarse score.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::WEIGHT_DEVIATION;
use super::figures::Sums;
use super::query::Query;
use super::scores::Scores;
use crate::product::arithmetic::{Arithmetic, Reals, covering_step, with_arithmetic};
use crate::product::digits::{Digits, Output};
use crate::product::panel::{DEPTH, Panel, VECTORS};
use crate::simd::rounding::Rounding;
use crate::simd::vector::{Aligned, LINE, add_scaled, beyond, exp2, set_bits, sum};
use crate::store::{Store, TILE, with_values};

/// Adding this many rows one by one costs as much as another digit for their tile.
const MOST_HEAVY: u32 = TILE as u32 / 10;
/// Tiles that one thread sums in `f32`. The tree above them is fixed, whatever the threads do.
const LEAF: usize = 16;

/// How one query's scores turn into weights.
pub struct Weighing {
    index: usize,
    peak: f32,
    octaves_per_score: f32,
    /// The coarsest step that weights may be rounded to.
    step: f32,
}

impl Weighing {
    /// For `query`, whose scores are number `index` and weigh `mass` in all if `peak` weighs 1.
    pub fn new(query: &Query, index: usize, peak: f32, mass: f64) -> Self {
        let step = coarsest_step(query, mass);
        Self { index, peak, octaves_per_score: query.octaves_per_score(), step }
    }

    pub fn sums(&self, query: &Query, scores: &Scores) -> Sums {
        let (mut mass, mut moment) = (0.0, 0.0);
        dispatch!(query.table.isa.level, simd => {
            for tile in 0..scores.tiles() {
                let [own_mass, own_moment] = self.sums_in_octaves(simd, scores.of(self.index, tile));
                (mass, moment) = (mass + f64::from(own_mass), moment + f64::from(own_moment));
            }
        });
        let peak = f64::from(self.peak) + query.common_error();
        Sums { peak, mass, moment: moment * std::f64::consts::LN_2 }
    }

    #[inline(always)]
    fn sums_in_octaves<S: Simd>(&self, simd: S, scores: &[f32]) -> [f32; 2] {
        let [mut mass, mut moment] = [S::f32s::splat(simd, 0.0); 2];
        for scores in scores.chunks_exact(S::f32s::LEN) {
            let gaps = S::f32s::from_slice(simd, scores) - self.peak;
            let octaves = (gaps * self.octaves_per_score).max(-64.0);
            let weights = exp2(simd, octaves);
            (mass, moment) = (mass + weights, weights.mul_add(octaves, moment));
        }
        [mass.reduce_sum(), moment.reduce_sum()]
    }
}

/// What the weights of `query` may be rounded to, if they add up to `mass`.
pub fn coarsest_step(query: &Query, mass: f64) -> f32 {
    // Each row's weight deviates by up to half a step, at up to a whole range from the mean.
    let deviation_per_step = (query.table.rows() as f64).sqrt() * query.half_range / mass;
    (WEIGHT_DEVIATION / deviation_per_step) as f32
}

/// One mean of `table` for each of `weighings`, in stored units, from one pass over it.
pub fn means(table: &Store, scores: &Scores, weighings: &[Weighing]) -> Vec<Vec<f64>> {
    if weighings.is_empty() {
        return Vec::new();
    }
    let pass = Pass { table, scores, weighings, stride: table.width().next_multiple_of(LINE) };
    let Totals { values, masses } = pass.sum(0..scores.tiles());
    let mean = |(total, mass): (&[f32], f64)| {
        total[..table.width()].iter().map(|&total| f64::from(total) / mass).collect()
    };
    values.chunks(pass.stride).zip(masses).map(mean).collect()
}

struct Pass<'a> {
    table: &'a Store,
    scores: &'a Scores<'a>,
    weighings: &'a [Weighing],
    /// The table's width, in whole panels.
    stride: usize,
}

/// Weighted sums of rows, and the sums of their weights.
struct Totals {
    values: Aligned,
    masses: Vec<f64>,
}

/// One tile's weights, for every query.
#[derive(Default)]
struct Weights {
    digits: Digits,
    heavy: Vec<Heavy>,
}

/// The part of a weight that is beyond the largest digit.
struct Heavy {
    row: usize,
    target: usize,
    weight: f32,
}

impl Pass<'_> {
    fn sum(&self, tiles: Range<usize>) -> Totals {
        if tiles.len() <= LEAF.min(self.scores.tiles().div_ceil(4)) {
            return with_arithmetic!(self.table, arithmetic => self.sum_leaf(arithmetic, tiles));
        }
        let middle = tiles.start.midpoint(tiles.end);
        let (mut left, right) =
            rayon::join(|| self.sum(tiles.start..middle), || self.sum(middle..tiles.end));
        left.values.iter_mut().zip(&*right.values).for_each(|(left, right)| *left += right);
        left.masses.iter_mut().zip(right.masses).for_each(|(left, right)| *left += right);
        left
    }

    #[inline(always)]
    fn sum_leaf<A: Arithmetic>(&self, arithmetic: A, tiles: Range<usize>) -> Totals {
        let mut values = Aligned::zeros(self.weighings.len() * self.stride);
        let mut masses = vec![0.0; self.weighings.len()];
        let mut panel = Panel::new(arithmetic, self.table);
        let mut weights = Weights::default();
        for tile in tiles {
            weights.digits.clear();
            for (target, mass) in masses.iter_mut().enumerate() {
                *mass += f64::from(self.weigh(arithmetic, tile, target, &mut weights));
            }
            self.add_tile(arithmetic, tile, &weights.digits, &mut panel, &mut values);
            self.add_heavy(&mut weights.heavy, &mut values);
        }
        Totals { values, masses }
    }

    /// Rounds one query's weights in one tile, and returns their rounded sum.
    #[inline(always)]
    fn weigh<A: Arithmetic>(
        &self,
        arithmetic: A,
        tile: usize,
        target: usize,
        rounded: &mut Weights,
    ) -> f32 {
        let (simd, weighing, first) = (arithmetic.simd(), &self.weighings[target], tile * TILE);
        let mut weights = [0.0; TILE];
        let scores = self.scores.of(weighing.index, tile).chunks_exact(A::LANES);
        for (weights, scores) in weights.chunks_exact_mut(A::LANES).zip(scores) {
            let gaps = Reals::<A>::from_slice(simd, scores) - weighing.peak;
            exp2(simd, gaps * weighing.octaves_per_score).store_slice(weights);
        }
        weights[TILE.min(self.table.rows() - first)..].fill(0.0);
        let mass = sum(simd, &weights);

        loop {
            let step = covering_step(arithmetic, &weights);
            let mut heavy = 0;
            for weights in weights.as_chunks().0 {
                heavy += beyond(simd, weights, weighing.step * A::LARGEST_DIGIT).count_ones();
            }
            if heavy <= MOST_HEAVY {
                let rounding = Rounding::Random { seed: first as u32 };
                rounded.digits.peel(
                    arithmetic,
                    &mut weights,
                    target,
                    step.min(weighing.step),
                    rounding,
                );
                break;
            }
            rounded.digits.peel(arithmetic, &mut weights, target, step, Rounding::Nearest);
        }
        for (chunk, weights) in weights.as_chunks_mut().0.iter_mut().enumerate() {
            for bit in set_bits(beyond(simd, weights, weighing.step)) {
                let weight = std::mem::take(&mut weights[bit]);
                rounded.heavy.push(Heavy { row: first + 64 * chunk + bit, target, weight });
            }
        }
        mass - sum(simd, &weights)
    }

    fn add_heavy(&self, heavy: &mut Vec<Heavy>, totals: &mut [f32]) {
        with_values!(self.table.values(), self.table.isa, values => {
            for Heavy { row, target, weight } in heavy.drain(..) {
                add_scaled(&mut totals[target * self.stride..], weight, self.table.row(values, row));
            }
        });
    }

    #[inline(always)]
    fn add_tile<A: Arithmetic>(
        &self,
        arithmetic: A,
        tile: usize,
        digits: &Digits,
        panel: &mut Panel<A>,
        totals: &mut [f32],
    ) {
        let (width, outputs) = (self.table.width(), Panel::<A>::OUTPUTS);
        let rows = DEPTH * A::PER_WORD;
        for word in (0..TILE / A::PER_WORD).step_by(DEPTH) {
            let row = tile * TILE + word * A::PER_WORD;
            let next = panel.address(row + rows)..panel.address(row + 2 * rows);
            let lookahead = &mut digits.lookahead::<A>(next, DEPTH * width.div_ceil(outputs));
            for column in (0..width).step_by(outputs) {
                let values = panel.of_columns(row, column);
                let output =
                    Output { values: &mut totals[column..], stride: self.stride, initial: None };
                if width - column <= A::LANES {
                    digits.multiply::<A, 1>(arithmetic, word, values, output, lookahead);
                } else {
                    digits.multiply::<A, VECTORS>(arithmetic, word, values, output, lookahead);
                }
            }
        }
    }
}
