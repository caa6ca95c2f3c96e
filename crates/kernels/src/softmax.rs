//! The public operations, and the order of their passes.

use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis};
use rayon::prelude::*;

use crate::product::Digits;
use crate::query::Query;
use crate::scores::Scores;
use crate::screen::{Verdict, screen};
use crate::summary::in_range;
use crate::{Error, Table, dense, sparse};

/// What every value of a mean is within.
pub const TOLERANCE: f64 = 2e-3;
/// The standard deviation that rounding its query may give a dense sum, on the worst possible table.
pub(crate) const QUERY_DEVIATION: f64 = TOLERANCE / 5.0;
/// The same for rounding its weights. The table that is worst for one is mild for the other.
pub(crate) const WEIGHT_DEVIATION: f64 = TOLERANCE / 6.0;
/// What a sparse sum may lose to the rows that it drops, its only error.
pub(crate) const DROPPED_ERROR: f64 = TOLERANCE / 2.0;

/// The most scores in a block that counts as small.
const SMALL_BLOCK: usize = 1 << 19;

/// Weighs a row `y` in proportion to `exp(sharpness · (query·y - shrink·|y|²/2))`.
///
/// For a positive `shrink` that is a Gaussian in the distance from the query to `shrink·y`.
#[derive(Debug, Clone, Copy)]
pub struct Softmax {
    /// From 0, which weighs all rows alike, to infinity, which keeps only the best.
    pub sharpness: f64,
    /// From 0 to 1.
    pub shrink: f64,
    /// Keeps only this many of the best rows.
    pub top: Option<NonZeroUsize>,
}

impl Softmax {
    /// How many of `rows` to keep, unless that is all of them.
    pub(crate) fn fewer_than(self, rows: usize) -> Option<usize> {
        self.top.map(usize::from).filter(|&top| top < rows)
    }
}

impl Table {
    /// The weighted mean of the rows, for each query. Each value is within [`TOLERANCE`].
    ///
    /// A query's result does not depend on the other queries or on the number of threads.
    ///
    /// # Shapes
    /// `queries` and the result are `[queries, width]`.
    pub fn softmax_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
    ) -> Result<Array2<f32>, Error> {
        self.check(queries, softmax)?;
        if let Some(dense) = &self.offload.dense {
            crate::count_device_job();
            let (stored, mut means) =
                (dense.softmax_mean(self, queries, softmax)?, Array2::zeros(queries.dim()));
            let rows: Vec<_> = stored.rows().into_iter().zip(means.rows_mut()).collect();
            rows.into_par_iter().for_each(|(mean, output)| self.decode(&mean.to_vec(), output));
            return Ok(means);
        }
        let Some(columns) = &self.columns else {
            return Ok(self.mean_by_products(queries, softmax));
        };
        let mut means = Array2::zeros(queries.dim());
        let outputs: Vec<_> = means.rows_mut().into_iter().collect();
        let declined = outputs.into_par_iter().enumerate().filter_map(|(index, output)| {
            let mean = columns.mean(self, queries.row(index), softmax);
            mean.map(|mean| self.decode(&mean, output)).is_none().then_some(index)
        });
        let declined: Vec<_> = declined.collect();
        let rest = self.mean_by_products(queries.select(Axis(0), &declined).view(), softmax);
        declined
            .into_iter()
            .zip(rest.rows())
            .for_each(|(index, mean)| means.row_mut(index).assign(&mean));
        Ok(means)
    }

    fn mean_by_products(&self, queries: ArrayView2<f32>, softmax: Softmax) -> Array2<f32> {
        let mut means = Array2::zeros(queries.dim());
        let block = self.even_block(queries.nrows());
        let outputs = means.axis_chunks_iter_mut(Axis(0), block);
        let blocks: Vec<_> = queries.axis_chunks_iter(Axis(0), block).zip(outputs).collect();
        // Small blocks each stay in one core's cache. Large ones take turns, to bound memory.
        let together = if block * self.rows() <= SMALL_BLOCK { 1 } else { usize::MAX };
        (blocks.into_par_iter().with_min_len(together))
            .for_each(|(queries, means)| self.mean_of_block(queries, softmax, means));
        means
    }

    /// Like [`Self::softmax_mean`], but over only the rows that `candidates` lists for each
    /// query's index.
    pub fn softmax_mean_among(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        candidates: impl Fn(usize) -> Vec<u32> + Sync,
    ) -> Result<Array2<f32>, Error> {
        self.check(queries, softmax)?;
        let mut means = Array2::zeros(queries.dim());
        let outputs: Vec<_> = means.rows_mut().into_iter().collect();
        outputs.into_par_iter().enumerate().try_for_each(|(index, output)| {
            let rows = candidates(index);
            if rows.iter().max().is_none_or(|&last| last as usize >= self.rows()) {
                return Err(Error::Candidates { rows: self.rows() });
            }
            self.decode(
                &sparse::mean(&Query::new(self, queries.row(index), softmax), &rows),
                output,
            );
            Ok(())
        })?;
        Ok(means)
    }

    fn mean_of_block(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        mut means: ArrayViewMut2<f32>,
    ) {
        let (queries, scores, verdicts) = self.judge(queries, softmax);
        let mut weighings = Vec::new();
        let (mut dense_outputs, mut sparse_jobs) = (Vec::new(), Vec::new());
        for (index, (verdict, mean)) in verdicts.into_iter().zip(means.rows_mut()).enumerate() {
            match verdict {
                Verdict::Sparse(rows) => sparse_jobs.push((&queries[index], rows, mean)),
                Verdict::Dense(weighing) => {
                    weighings.push(weighing);
                    dense_outputs.push(mean);
                }
                Verdict::Refine => unreachable!("`judge` refines until no query asks for it"),
            }
        }
        for (mean, output) in dense::means(self, &scores, &weighings).iter().zip(dense_outputs) {
            self.decode(mean, output);
        }
        sparse_jobs.into_par_iter().for_each(|(query, rows, output)| {
            self.decode(&sparse::mean(query, &rows), output);
        });
    }

    /// Scores one block of queries, ever more finely, until each can be finished.
    pub(crate) fn judge(
        &self,
        block: ArrayView2<f32>,
        softmax: Softmax,
    ) -> (Vec<Query<'_>>, Scores<'_>, Vec<Verdict>) {
        let mut queries: Vec<_> =
            block.rows().into_iter().map(|x| Query::new(self, x, softmax)).collect();
        let mut digits = Digits::default();
        queries.iter_mut().enumerate().for_each(|(index, query)| query.refine(index, &mut digits));
        let mut scores = Scores::new(self, queries.len(), softmax.shrink, &digits);
        let mut verdicts: Vec<_> = queries.iter().map(|_| Verdict::Refine).collect();
        loop {
            verdicts.par_iter_mut().enumerate().for_each(|(index, verdict)| {
                if matches!(verdict, Verdict::Refine) {
                    *verdict = screen(&queries[index], &scores, index);
                }
            });
            digits.clear();
            for (index, query) in queries.iter_mut().enumerate() {
                if matches!(verdicts[index], Verdict::Refine) {
                    query.refine(index, &mut digits);
                }
            }
            if digits.is_empty() {
                return (queries, scores, verdicts);
            }
            scores.add(&digits);
        }
    }

    /// A block size that leaves no short block to pay for a whole pass.
    pub(crate) fn even_block(&self, queries: usize) -> usize {
        let blocks = queries.div_ceil(Scores::block(self));
        queries.div_ceil(blocks.max(1)).max(1)
    }

    fn decode(&self, mean: &[f64], mut output: ArrayViewMut1<f32>) {
        for ((output, mean), &(low, high)) in output.iter_mut().zip(mean).zip(&self.summary.ranges)
        {
            *output = self.coding.decode(mean.clamp(low, high)) as f32;
        }
    }

    pub(crate) fn check(&self, queries: ArrayView2<f32>, softmax: Softmax) -> Result<(), Error> {
        let limits =
            [("sharpness", softmax.sharpness, f64::INFINITY), ("shrink", softmax.shrink, 1.0)];
        for (name, value, most) in limits {
            if !(0.0..=most).contains(&value) {
                return Err(Error::Parameter { name, value });
            }
        }
        if queries.ncols() != self.width() {
            return Err(Error::Width { expected: self.width(), found: queries.ncols() });
        }
        match queries.rows().into_iter().position(|row| !row.iter().all(|&x| in_range(x))) {
            Some(row) => Err(Error::Value { what: "input", row }),
            None => Ok(()),
        }
    }
}
