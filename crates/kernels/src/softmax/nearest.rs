//! The rows nearest to a query.

use super::Formula;
use super::passes::each_judged;
use super::query::Query;
use crate::Error;

pub fn neighbourhoods<T: Send>(
    formula: &Formula,
    visit: impl Fn(usize, Vec<(u32, f64)>) -> T + Sync,
) -> Result<Vec<T>, Error> {
    let query = |index| Query::new(formula, index, formula.softmax(index));
    each_judged(formula, query, |index, query, outcome| {
        let (mut gaps, worth) = (outcome.listed(query), formula.table.coding.scale.powi(2));
        let edge = gaps.iter().map(|&(_, score)| score).fold(f64::MAX, f64::min);
        gaps.iter_mut().for_each(|(_, score)| *score = (*score - edge) * worth);
        visit(index, gaps)
    })
}
