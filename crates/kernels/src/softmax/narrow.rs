//! The softmax mean for tables of a few floats, such as points in the plane.
//!
//! A product has too little to sum there, so this takes distances directly, a column at a time.

use std::f64::consts::LOG2_E;

use fearless_simd::{dispatch, prelude::*};
use ndarray::ArrayView1;

use super::{QUERY_DEVIATION, Softmax};
use crate::simd::vector::{Aligned, exp2};
use crate::store::{Store, Values};

const MOST_COLUMNS: usize = 8;
/// Vectors of rows that are weighed against their own nearest, and summed in `f32`.
const RUN: usize = 64;

/// A copy of a narrow table, column by column.
pub struct Columns(Vec<Aligned>);

impl Columns {
    /// `None` for a table that is not narrow.
    pub fn of(values: Values, width: usize) -> Option<Self> {
        let Values::Floats(floats) = values else { return None };
        let column = |index: usize| {
            let mut column = Aligned::zeros(floats.len() / width);
            column
                .iter_mut()
                .zip(floats[index..].iter().step_by(width))
                .for_each(|(to, &from)| *to = from);
            column
        };
        (width <= MOST_COLUMNS).then(|| Self((0..width).map(column).collect()))
    }

    /// The mean, unless `f32` distances are too coarse for this query.
    pub fn mean(&self, table: &Store, x: ArrayView1<f32>, softmax: Softmax) -> Option<Vec<f64>> {
        // Up to a constant, a logit is this times minus half the squared distance.
        let precision = softmax.sharpness / softmax.shrink;
        if softmax.fewer_than(table.rows()).is_some() || !(1e-20..1e20).contains(&precision) {
            return None;
        }
        let (x, octaves) = (x.to_vec(), -precision / 2.0 * LOG2_E);
        let mut runs = Vec::new();
        dispatch!(table.isa.level, simd => {
            let mut rows = 0..table.rows();
            while !rows.is_empty() {
                runs.push(self.weigh(simd, &mut rows, &x, softmax.shrink as f32, octaves as f32));
            }
        });
        let nearest = runs.iter().map(|run| run.nearest).fold(f64::MAX, f64::min);

        // The rows that matter are within a few nats of the nearest. Each difference is off by a
        // rounding of the row's size, and each square by a rounding of its own.
        let distance = (nearest + 8.0 / precision).sqrt();
        let size = distance + softmax.shrink * table.summary.largest_norm;
        let logit_error = f64::from(f32::EPSILON) * precision * distance * size;
        (logit_error * table.half_range() <= QUERY_DEVIATION).then(|| {
            let scales: Vec<_> =
                runs.iter().map(|run| (octaves * (run.nearest - nearest)).exp2()).collect();
            let total = |index: usize| {
                runs.iter().zip(&scales).map(|(run, scale)| scale * run.totals[index]).sum::<f64>()
            };
            (0..x.len()).map(|column| total(column) / total(MOST_COLUMNS)).collect()
        })
    }

    /// Takes one run off the front of `remaining`.
    #[inline(always)]
    fn weigh<S: Simd>(
        &self,
        simd: S,
        remaining: &mut std::ops::Range<usize>,
        x: &[f32],
        shrink: f32,
        octaves: f32,
    ) -> Run {
        let lanes = S::f32s::LEN;
        let rows = remaining.start..remaining.end.min(remaining.start + RUN * lanes);
        remaining.start = rows.end;
        let padded = rows.start..rows.end.next_multiple_of(lanes);
        let mut buffer = [S::f32s::splat(simd, 0.0); RUN];
        let squares = &mut buffer[..padded.len() / lanes];
        for (column, &x) in self.0.iter().zip(x) {
            for (square, values) in
                squares.iter_mut().zip(column[padded.clone()].chunks_exact(lanes))
            {
                let difference = S::f32s::from_slice(simd, values).mul_add(-shrink, x);
                *square = difference.mul_add(difference, *square);
            }
        }
        if let Some(last) = squares.last_mut() {
            last.as_mut_slice()[lanes - (padded.end - rows.end)..].fill(f32::MAX);
        }
        let mut nearest = squares[0];
        for &square in &*squares {
            nearest = nearest.min(square);
        }
        let nearest = nearest.reduce_min();

        let weights = squares;
        let mut mass = S::f32s::splat(simd, 0.0);
        for weight in weights.iter_mut() {
            *weight = exp2(simd, (*weight - nearest) * octaves);
            mass += *weight;
        }
        let mut totals = [f64::from(mass.reduce_sum()); MOST_COLUMNS + 1];
        for (column, total) in self.0.iter().zip(&mut totals) {
            let mut sum = S::f32s::splat(simd, 0.0);
            for (&weight, values) in weights.iter().zip(column[padded.clone()].chunks_exact(lanes))
            {
                sum += weight * S::f32s::from_slice(simd, values);
            }
            *total = sum.reduce_sum().into();
        }
        Run { nearest: nearest.into(), totals }
    }
}

struct Run {
    /// The least squared distance, whose row weighs 1.
    nearest: f64,
    /// Each column's weighted sum, and last the sum of the weights.
    totals: [f64; MOST_COLUMNS + 1],
}
