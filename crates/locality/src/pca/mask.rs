//! How strongly the Wiener filter ties each value to each other one.
//!
//! The filter is `S = U·diag(gains)·Uᵀ`, and the tie of `n` to `m` is `S[n, m] / S[n, n]`. A mask must
//! be that of `f64`, since one wrong entry changes the result. But `S` is a large product, so it is
//! taken in `f32`, and only the entries that are too close to call are taken again.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatMut, MatRef};
use ndarray::Array2;
use rayon::prelude::*;
use tweedie_closed_form::Gaussian;
use tweedie_denoiser_trait::Level;
use tweedie_kernels::Mask;

/// A row of `S` whose diagonal entry is below this is not divided by it.
const SMALLEST_DIAGONAL: f64 = 1e-6;
/// What `f32` may get wrong in `S[n, m] / √(S[n, n]·S[m, m])`, which is at most 1. The largest error
/// is about 1e-6.
const DOUBT: f32 = 1e-5;
/// The side of a square of the matrix that is mirrored in the first-level cache.
const SQUARE: usize = 64;

pub struct Ties<'a> {
    axes: MatRef<'a, f64>,
    gains: Vec<f64>,
    diagonal: Vec<f64>,
}

impl<'a> Ties<'a> {
    pub fn new(gaussian: &'a Gaussian, level: Level) -> Self {
        let (axes, signal) = (gaussian.axes(), level.alpha_bar());
        let gain = |variance| signal * variance / (signal * variance + level.variance());
        let gains = Vec::from_iter(gaussian.variances().iter().map(gain));
        let mut diagonal = vec![0.0; axes.nrows()];
        for (axis, gain) in axes.col_iter().zip(&gains) {
            diagonal.iter_mut().zip(axis.iter()).for_each(|(total, u)| *total += gain * u * u);
        }
        Self { axes, gains, diagonal }
    }

    fn divisor(&self, n: usize) -> f64 {
        if self.diagonal[n] < SMALLEST_DIAGONAL { 1.0 } else { self.diagonal[n] }
    }

    /// The tie of `n` to `m`, at `[m, n]`.
    pub fn all(&self) -> Array2<f64> {
        let (width, rank) = self.axes.shape();
        let scaled = Mat::from_fn(width, rank, |n, axis| self.axes[(n, axis)] * self.gains[axis]);
        let filter = scaled * self.axes.transpose();
        Array2::from_shape_fn((width, width), |(m, n)| filter[(n, m)] / self.divisor(n))
    }

    fn exact(&self, n: usize, m: usize) -> f64 {
        let term = |(axis, gain)| gain * self.axes[(n, axis)] * self.axes[(m, axis)];
        self.gains.iter().enumerate().map(term).sum::<f64>().abs() / self.divisor(n)
    }

    /// For each `m`, the `n` whose tie to it is at least `threshold` times the largest of all.
    pub fn above(&self, threshold: f64) -> Vec<Mask> {
        let roots = Vec::from_iter(self.diagonal.iter().map(|entry| entry.sqrt()));
        // The tie of `n` to `m` is their correlation, times `roots[m]·factors[n]`.
        let factors = Vec::from_iter((0..roots.len()).map(|n| (roots[n] / self.divisor(n)) as f32));
        let correlations = self.correlations(&roots);
        let columns = || correlations.par_chunks(roots.len()).zip(&roots).enumerate();

        let largest_in = |column: &[f32], doubt: f32| {
            let ties =
                column.iter().zip(&factors).map(|(c, factor)| (c.abs() + doubt).max(0.0) * factor);
            // The bits of floats that are not negative order as they do, and vectorise.
            f64::from(f32::from_bits(ties.map(f32::to_bits).max().unwrap_or(0)))
        };
        let surely = columns().map(|(_, (column, root))| root * largest_in(column, -DOUBT));
        let surely = surely.reduce(|| 0.0, f64::max);
        let contenders =
            columns().filter(|&(_, (column, root))| root * largest_in(column, DOUBT) > surely);
        let largest = contenders.flat_map_iter(|(m, (column, root))| {
            let could =
                |n: &usize| root * f64::from((column[*n].abs() + DOUBT) * factors[*n]) > surely;
            Vec::from_iter((0..roots.len()).filter(could).map(|n| self.exact(n, m)))
        });
        let least = threshold * largest.reduce(|| 0.0, f64::max);

        let mask = |(m, (column, root)): (usize, (&[f32], &f64))| {
            let bar = if least > 0.0 { (least / root) as f32 } else { 0.0 };
            let reach = |doubt: f32| -> Vec<bool> {
                column
                    .iter()
                    .zip(&factors)
                    .map(|(c, factor)| (c.abs() + doubt) * factor >= bar)
                    .collect()
            };
            let (mut sure, possible) = (reach(-DOUBT), reach(DOUBT));
            if sure != possible {
                for (n, sure) in
                    sure.iter_mut().enumerate().filter(|(n, sure)| **sure != possible[*n])
                {
                    *sure = self.exact(n, m) >= least;
                }
            }
            Mask::of_flags(&sure)
        };
        columns().map(mask).collect()
    }

    /// `S[n, m] / (roots[n]·roots[m])`, or zero where that is undefined.
    fn correlations(&self, roots: &[f64]) -> Vec<f32> {
        let (width, rank) = self.axes.shape();
        let scales =
            Vec::from_iter(roots.iter().map(|&root| if root > 0.0 { root.recip() } else { 0.0 }));
        let mut factor = vec![0.0_f32; width * rank];
        factor.par_chunks_mut(width).enumerate().for_each(|(axis, column)| {
            let gain = self.gains[axis].sqrt();
            for ((entry, u), scale) in
                column.iter_mut().zip(self.axes.col(axis).iter()).zip(&scales)
            {
                *entry = (u * gain * scale) as f32;
            }
        });
        let factor = MatRef::from_column_major_slice(&factor, width, rank);
        let mut product = vec![0.0; width * width];
        let target = MatMut::from_column_major_slice_mut(&mut product, width, width);
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        let threads = faer::get_global_parallelism();
        matmul(
            target,
            lower,
            Accum::Replace,
            factor,
            whole,
            factor.transpose(),
            whole,
            1.0,
            threads,
        );
        mirror(MatMut::from_column_major_slice_mut(&mut product, width, width));
        product
    }
}

/// Copies the lower triangle of a square matrix to the upper one.
fn mirror(mut square: MatMut<f32>) {
    let side = square.nrows();
    if side <= SQUARE {
        for (row, column) in (0..side).flat_map(|column| (0..column).map(move |row| (row, column)))
        {
            square[(row, column)] = square[(column, row)];
        }
        return;
    }
    let (first, upper, lower, second) = square.split_at_mut(side / 2, side / 2);
    rayon::join(|| transpose(lower.as_ref(), upper), || (mirror(first), mirror(second)));
}

fn transpose(from: MatRef<f32>, mut to: MatMut<f32>) {
    for row in (0..to.nrows()).step_by(SQUARE) {
        let rows = SQUARE.min(to.nrows() - row);
        to.as_mut().subrows_mut(row, rows).copy_from(from.subcols(row, rows).transpose());
    }
}
