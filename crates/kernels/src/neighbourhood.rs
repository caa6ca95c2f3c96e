//! The rows nearest to a query, and their weighted moments.

use std::num::NonZeroUsize;

use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::triangular::matmul;
use faer::{Accum, Col, Mat, Par};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use crate::screen::Verdict;
use crate::table::{real, with_values};
use crate::{Error, Softmax, Table, sparse};

/// Rows that are copied and multiplied while they are in the cache.
const BLOCK: usize = 128;

/// The nearest rows of a table to one query. There is at least one.
///
/// A row's gap is how much higher it scores than the furthest of them. Times a [`Softmax`]'s
/// sharpness, that is a difference of logits.
pub struct Neighbourhood<'a> {
    table: &'a Table,
    /// Each row with its gap, in stored units and in no order.
    gaps: Vec<(u32, f64)>,
}

impl Table {
    /// For each query, the `count` rows `y` with `shrink·y` nearest to it, nearest first.
    pub fn nearest(
        &self,
        queries: ArrayView2<f32>,
        shrink: f64,
        count: NonZeroUsize,
    ) -> Result<Vec<Vec<u32>>, Error> {
        self.neighbourhoods(queries, shrink, count, |_, Neighbourhood { mut gaps, .. }| {
            gaps.sort_unstable_by(sparse::better_first);
            gaps.into_iter().map(|(row, _)| row).collect()
        })
    }

    /// What `visit` makes of each query's index and of the rows that [`Self::nearest`] finds for it.
    pub fn neighbourhoods<T: Send>(
        &self,
        queries: ArrayView2<f32>,
        shrink: f64,
        count: NonZeroUsize,
        visit: impl Fn(usize, Neighbourhood) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        // With no sharpness, no row is dropped for its low weight.
        let softmax = Softmax { sharpness: 0.0, shrink, top: Some(count) };
        self.check(queries, softmax)?;
        let mut results = Vec::with_capacity(queries.nrows());
        for queries in queries.axis_chunks_iter(Axis(0), self.even_block(queries.nrows())) {
            let ((queries, _, verdicts), done) = (self.judge(queries, softmax), results.len());
            let judged = queries.par_iter().zip(verdicts).enumerate();
            results.par_extend(judged.map(|(index, (query, verdict))| {
                let rows = match verdict {
                    Verdict::Sparse(rows) => rows,
                    _ => (0..self.rows() as u32).collect(),
                };
                let mut gaps = sparse::best(query, &rows);
                let edge = gaps.iter().map(|&(_, score)| score).fold(f64::MAX, f64::min);
                gaps.iter_mut().for_each(|(_, score)| *score -= edge);
                visit(done + index, Neighbourhood { table: self, gaps })
            }));
        }
        Ok(results)
    }
}

impl Neighbourhood<'_> {
    /// The mean of the gaps.
    pub fn mean_gap(&self) -> f64 {
        let total: f64 = self.gaps.iter().map(|(_, gap)| gap).sum();
        total * self.table.coding.scale.powi(2) / self.gaps.len() as f64
    }

    /// The mean, and the lower triangle of the covariance, when each row weighs its gap squared.
    /// If no row has a gap, they are those of the first row.
    pub fn moments(&self) -> (Col<f64>, Mat<f64>) {
        let (table, width) = (self.table, self.table.width());
        let norm = Col::from_iter(self.gaps.iter().map(|&(_, gap)| gap)).norm_l2();
        let scale = table.coding.scale / if norm > 0.0 { norm } else { 1.0 };
        let (mut mean, mut moments) = (vec![0.0; width], Mat::zeros(width, width));
        let mut offsets = Mat::zeros(width, BLOCK);
        // Offsets from the heaviest row are small, so the covariance loses few digits to the mean.
        let heaviest = self.gaps.iter().copied().min_by(sparse::better_first).unwrap_or_default().0;
        let origin: Vec<f64> = with_values!(table.values(), table.isa(), values => {
            table.row(values, heaviest as usize).iter().copied().map(real).collect()
        });
        for block in self.gaps.chunks(BLOCK) {
            with_values!(table.values(), table.isa(), values => {
                for (column, &(row, gap)) in block.iter().enumerate() {
                    let (root, row) = (gap * scale, table.row(values, row as usize));
                    let targets = offsets.col_as_slice_mut(column).iter_mut().zip(&mut mean);
                    for ((offset, mean), (&value, origin)) in targets.zip(row.iter().zip(&origin)) {
                        *offset = root * (real::<_, f64>(value) - origin);
                        *mean += root * *offset;
                    }
                }
            });
            let (left, full) = (offsets.subcols(0, block.len()), Rectangular);
            let right = left.transpose();
            matmul(
                &mut moments,
                TriangularLower,
                Accum::Add,
                left,
                full,
                right,
                full,
                1.0,
                Par::Seq,
            );
        }
        let mean = Col::from_fn(width, |n| mean[n] / table.coding.scale);
        (0..width).for_each(|n| (n..width).for_each(|m| moments[(m, n)] -= mean[m] * mean[n]));
        (Col::from_fn(width, |n| table.coding.decode(origin[n]) + mean[n]), moments)
    }
}
