//! The order of the passes over a table.

use ndarray::{Array2, ArrayViewMut1, Zip};
use rayon::prelude::*;

use super::query::Query;
use super::scores::{DigitsOf, Scores};
use super::screen::{Verdict, screen};
use super::{Formula, Sums, dense, sparse};
use crate::product::digits::Digits;
use crate::store::Store;
use crate::{Cancellation, Error};

/// The most scores in a block that counts as small.
const SMALL_BLOCK: usize = 1 << 19;

/// The most queries whose outcomes a GPU returns together.
const GPU_BLOCK: usize = 1024;

/// What judging a query finds.
pub enum Outcome {
    /// The best of the rows that can matter, with their precise scores, in no order.
    Listed(Vec<(u32, f64)>),
    /// Too many matter to list.
    Summed(Sums),
}

impl Outcome {
    /// The rows that `query` keeps, with their precise scores.
    pub fn listed(self, query: &Query) -> Vec<(u32, f64)> {
        match self {
            Self::Listed(scored) => scored,
            Self::Summed(_) => sparse::best(query, &Vec::from_iter(0..query.table.rows() as u32)),
        }
    }
}

/// A query's index, and where its mean goes.
type Job<'a> = (usize, ArrayViewMut1<'a, f32>);

/// The weighted mean of the rows of `averaged`, for the queries with these `indices`.
pub fn means(formula: &Formula, indices: &[usize], averaged: &Store) -> Array2<f32> {
    let mut means = Array2::zeros((indices.len(), averaged.width()));
    let mut jobs = Vec::from_iter(indices.iter().copied().zip(means.rows_mut()));
    // Queries of like sharpness need the same passes, so in one block they leave the others fewer.
    let sharpness = |&(index, _): &Job| formula.softmax(index).sharpness;
    jobs.sort_by(|left, right| sharpness(left).total_cmp(&sharpness(right)));
    let block = even_block(formula.table, indices.len());
    // Small blocks each stay in one core's cache. Large ones take turns, to bound memory.
    let together = if block * averaged.rows() <= SMALL_BLOCK { 1 } else { usize::MAX };
    jobs.par_chunks_mut(block)
        .with_min_len(together)
        .for_each(|jobs| mean_of_block(formula, jobs, averaged));
    means
}

/// Each query's mean over only the rows that `candidates` lists for its index.
pub fn means_among(
    formula: &Formula,
    candidates: impl Fn(usize) -> Vec<u32> + Sync,
) -> Result<Array2<f32>, Error> {
    let (table, mut means) = (formula.table, Array2::zeros(formula.queries.dim()));
    Vec::from_iter(means.rows_mut()).into_par_iter().enumerate().try_for_each(
        |(index, output)| {
            let rows = candidates(index);
            if rows.iter().max().is_none_or(|&last| last as usize >= table.rows()) {
                return Err(Error::Candidates { rows: table.rows() });
            }
            let query = Query::new(formula, index, formula.softmax(index));
            decode(table, &sparse::mean(&query, &rows, table), output);
            Ok(())
        },
    )?;
    Ok(means)
}

fn mean_of_block(formula: &Formula, jobs: &mut [Job], averaged: &Store) {
    let query = |&(index, _): &Job| Query::new(formula, index, formula.softmax(index));
    let mut queries = Vec::from_iter(jobs.iter().map(query));
    let (scores, verdicts) = judge(formula.table, &mut queries);
    let (mut weighings, mut dense_outputs, mut sparse_jobs) = (Vec::new(), Vec::new(), Vec::new());
    for ((query, verdict), (_, mean)) in queries.iter().zip(verdicts).zip(jobs) {
        let mean = mean.view_mut();
        match verdict {
            Verdict::Sparse(rows) => sparse_jobs.push((query, rows, mean)),
            Verdict::Dense(weighing) => {
                weighings.push(weighing);
                dense_outputs.push(mean);
            }
        }
    }
    for (mean, output) in dense::means(averaged, &scores, &weighings).iter().zip(dense_outputs) {
        decode(averaged, mean, output);
    }
    sparse_jobs.into_par_iter().for_each(|(query, rows, output)| {
        decode(averaged, &sparse::mean(query, &rows, averaged), output);
    });
}

/// What `finish` makes of each `query` of a formula, from its index and its outcome.
pub fn each_judged<'a, T: Send>(
    formula: &Formula<'a>,
    query: impl Fn(usize) -> Query<'a> + Sync,
    finish: impl Fn(usize, &Query, Outcome) -> T + Sync,
) -> Result<Vec<T>, Error> {
    let (table, count) = (formula.table, formula.queries.nrows());
    let block = if formula.gpu.is_some() { GPU_BLOCK } else { even_block(table, count) };
    let mut results = Vec::with_capacity(count);
    for first in (0..count).step_by(block) {
        let indices = first..count.min(first + block);
        if let Some(gpu) = formula.gpu {
            let judged = gpu.outcomes(table, indices.clone(), &query)?.into_par_iter().zip(indices);
            results
                .par_extend(judged.map(|(outcome, index)| finish(index, &query(index), outcome)));
            continue;
        }
        let mut queries = Vec::from_iter(indices.clone().map(&query));
        let (scores, verdicts) = judge(table, &mut queries);
        let judged = queries.par_iter().zip(verdicts).zip(indices);
        results.par_extend(judged.map(|((query, verdict), index)| {
            let outcome = match verdict {
                Verdict::Sparse(rows) => Outcome::Listed(sparse::best(query, &rows)),
                Verdict::Dense(weighing) => Outcome::Summed(weighing.sums(query, &scores)),
            };
            finish(index, query, outcome)
        }));
    }
    Ok(results)
}

/// Scores one block of queries, ever more finely, until each can be finished.
fn judge<'a>(table: &'a Store, queries: &mut [Query]) -> (Scores<'a>, Vec<Verdict>) {
    Cancellation::checkpoint();
    let mut digits = Digits::default();
    for (target, query) in queries.iter_mut().enumerate() {
        query.refine(&mut DigitsOf { target, digits: &mut digits });
    }
    let mut scores = Scores::new(table, queries, &digits);
    let mut verdicts = Vec::from_iter(queries.iter().map(|_| None));
    loop {
        let open = verdicts.par_iter_mut().enumerate().filter(|(_, verdict)| verdict.is_none());
        open.for_each(|(index, verdict)| *verdict = screen(&queries[index], &scores, index));
        digits.clear();
        for (target, query) in queries.iter_mut().enumerate() {
            if verdicts[target].is_none() {
                query.refine(&mut DigitsOf { target, digits: &mut digits });
            }
        }
        if digits.is_empty() {
            return (scores, verdicts.into_iter().flatten().collect());
        }
        scores.add(&digits);
    }
}

/// A block size that leaves no short block to pay for a whole pass.
fn even_block(table: &Store, queries: usize) -> usize {
    let blocks = queries.div_ceil(Scores::block(table));
    queries.div_ceil(blocks.max(1)).max(1)
}

/// Writes a `mean` in stored units to `output`, in the caller's.
pub fn decode(table: &Store, mean: &[f64], mut output: ArrayViewMut1<f32>) {
    let (width, coding) = (output.len(), table.coding);
    let values = Zip::from(&mut output).and(&mean[..width]).and(&table.summary.ranges);
    values.for_each(|output, mean, &(low, high)| {
        *output = coding.decode(mean.clamp(low, high)) as f32
    });
}
