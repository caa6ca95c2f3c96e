//! Means in which each query has one set of weights for the rows.
//!
//! The method and its bounds are the CPU's. The host peels each query's digits and judges it, and the
//! GPU does all that grows with the table.

mod dense;
mod judge;
mod listed;
mod proof;

use std::ops::Range;

use ndarray::{Array2, Axis};
use rayon::prelude::*;

use self::judge::{Verdict, judge};
use super::layouts::{WIDEST_HALF_RANGE, origin};
use super::matrix::{padded, per_task, runs};
use super::platform::Platform;
use super::work::{Fallible, Work};
use crate::softmax::{Formula, Outcome, Query, Sums, sparse};
use crate::store::Store;

/// More queries at once would make the products no faster.
const MOST_TOGETHER: usize = 1024;

pub fn means<P: Platform>(
    work: &Work<P>,
    formula: &Formula,
    averaged: &Store,
) -> Fallible<Option<Array2<f32>>> {
    let is_too_wide = averaged.half_range() > WIDEST_HALF_RANGE && !averaged.holds_bytes();
    if is_too_wide || !work.can_hold(padded(1) * size_of::<f32>() * averaged.rows()) {
        return Ok(None);
    }
    [formula.table, averaged].into_iter().try_for_each(|table| proof::prove(work, table))?;
    unproven_means(work, formula, averaged).map(Some)
}

fn unproven_means<P: Platform>(
    work: &Work<P>,
    formula: &Formula,
    averaged: &Store,
) -> Fallible<Array2<f32>> {
    let (table, count) = (formula.table, formula.queries.nrows());
    let mut means = Array2::zeros((count, averaged.width()));
    let most = together(work, table).min(together(work, averaged));
    let block = count.div_ceil(count.div_ceil(most).max(1)).max(1);
    for (indices, mut means) in runs(count, block).zip(means.axis_chunks_iter_mut(Axis(0), block)) {
        let query = |index| Query::new(formula, index, formula.softmax(index));
        let mut queries = made(table, indices, &query);
        let (scores, verdicts) = judge(work, table, &mut queries)?;
        let (mut dense_jobs, mut listed_jobs) = (Vec::new(), Vec::new());
        let judged = queries.iter().zip(verdicts).zip(means.rows_mut());
        for (index, ((query, verdict), output)) in judged.enumerate() {
            match verdict {
                Verdict::Listed(rows) => listed_jobs.push(listed::Job { query, rows, output }),
                Verdict::Dense(survey) => {
                    dense_jobs.push(dense::Job { query, index, survey, output })
                }
            }
        }
        dense::means(work, averaged, &scores, dense_jobs)?;
        listed::means(work, table, averaged, listed_jobs)?;
    }
    Ok(means)
}

pub fn outcomes<'a, P: Platform>(
    work: &Work<P>,
    table: &Store,
    indices: Range<usize>,
    query: &(dyn Fn(usize) -> Query<'a> + Sync),
) -> Fallible<Vec<Outcome>> {
    proof::prove(work, table)?;
    let mut outcomes = Vec::with_capacity(indices.len());
    for run in runs(indices.len(), together(work, table)) {
        let mut queries = made(table, indices.start + run.start..indices.start + run.end, query);
        let (_, verdicts) = judge(work, table, &mut queries)?;
        outcomes.par_extend(queries.par_iter().zip(verdicts).map(
            |(query, verdict)| match verdict {
                Verdict::Listed(rows) => Outcome::Listed(sparse::best(query, &rows)),
                Verdict::Dense(survey) => Outcome::Summed(Sums {
                    peak: f64::from(survey.highest)
                        + query.common_error()
                        + origin(table) * query.carried(),
                    mass: survey.mass.into(),
                    moment: survey.moment.into(),
                }),
            },
        ));
    }
    Ok(outcomes)
}

/// The most queries to score at once. Each has about three rows of digits or of products.
fn together<P: Platform>(work: &Work<P>, table: &Store) -> usize {
    (work.largest() / (12 * padded(table.rows().max(table.width())))).clamp(1, MOST_TOGETHER)
}

/// The queries with these `indices`, which know how a GPU's products round.
fn made<'a>(
    table: &Store,
    indices: Range<usize>,
    query: &(dyn Fn(usize) -> Query<'a> + Sync),
) -> Vec<Query<'a>> {
    let (summary, origin) = (&table.summary, origin(table));
    let centre: f64 = summary.centre.iter().map(|centre| (centre - origin).powi(2)).sum();
    // A GPU adds floats in longer runs than the CPU does.
    let runs = if table.holds_bytes() { 1.0 } else { 1.0 + (table.width() as f64).sqrt() / 8.0 };
    let row_norm = (centre.sqrt() + summary.largest_radius) * runs;
    let indices = indices.into_par_iter().with_min_len(per_task(4 * table.width()));
    let with_norm = |index| {
        let mut query = query(index);
        query.row_norm = row_norm;
        query
    };
    indices.map(with_norm).collect()
}
