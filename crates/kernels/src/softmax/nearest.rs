//! The rows nearest to a query.

use std::num::NonZeroUsize;

use ndarray::ArrayView2;

use super::passes::each_judged;
use super::query::Query;
use super::{Formula, Softmax, sparse};
use crate::Error;
use crate::store::Store;

pub fn nearest(
    table: &Store,
    queries: ArrayView2<f32>,
    shrink: f64,
    count: NonZeroUsize,
) -> Result<Vec<Vec<u32>>, Error> {
    neighbourhoods(table, queries, shrink, count, |_, mut gaps| {
        gaps.sort_unstable_by(sparse::better_first);
        gaps.into_iter().map(|(row, _)| row).collect()
    })
}

pub fn neighbourhoods<T: Send>(
    table: &Store,
    queries: ArrayView2<f32>,
    shrink: f64,
    count: NonZeroUsize,
    visit: impl Fn(usize, Vec<(u32, f64)>) -> T + Sync,
) -> Result<Vec<T>, Error> {
    // With no sharpness, no row is dropped for its low weight.
    let softmax = Softmax { sharpness: 0.0, shrink, top: Some(count) };
    let formula = Formula::new(table, queries, softmax.as_ref())?;
    let query = |index| Query::new(&formula, index, softmax);
    Ok(each_judged(table, queries.nrows(), query, |index, query, _, verdict| {
        let mut gaps = sparse::best(query, &verdict.rows(table));
        let edge = gaps.iter().map(|&(_, score)| score).fold(f64::MAX, f64::min);
        gaps.iter_mut()
            .for_each(|(_, score)| *score = (*score - edge) * table.coding.scale.powi(2));
        visit(index, gaps)
    }))
}
