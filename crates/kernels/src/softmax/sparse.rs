//! Scores and averages a few chosen rows in `f64`.

use super::figures::Sums;
use super::query::Query;
use crate::simd::vector::{LINE, add_scaled, prefetch, sum_pairs};
use crate::store::{Store, real, with_values};

/// How far fetching runs ahead of scoring, to hide the wait for memory.
const BYTES_AHEAD: usize = 2048;

/// The best `query.top` of `rows` with their precise scores, in no order.
pub fn best(query: &Query, rows: &[u32]) -> Vec<(u32, f64)> {
    let table = query.table;
    let mut scored = Vec::with_capacity(rows.len());
    let ahead = (BYTES_AHEAD * table.rows() / table.values().raw().len()).clamp(2, 16);
    with_values!(table.values(), table.isa, values => {
        for (index, &row) in rows.iter().enumerate() {
            if let Some(&later) = rows.get(index + ahead) {
                fetch(table.row(values, later as usize));
            }
            let values = table.row(values, row as usize);
            let dot = sum_pairs(&query.point, values, |x, y| x * real::<_, f64>(y));
            scored.push((row, dot + query.penalty(row)));
        }
    });
    keep_best(query, scored)
}

/// The best `query.top` of some `scored` rows.
pub fn keep_best(query: &Query, mut scored: Vec<(u32, f64)>) -> Vec<(u32, f64)> {
    if let Some(top) = query.top.filter(|&top| top < scored.len()) {
        scored.select_nth_unstable_by(top, better_first);
        scored.truncate(top);
    }
    scored
}

/// Ties go to the earlier row.
pub fn better_first(left: &(u32, f64), right: &(u32, f64)) -> std::cmp::Ordering {
    right.1.total_cmp(&left.1).then(left.0.cmp(&right.0))
}

/// The best score, and those of the `scored` rows that matter, with their logits from it.
pub fn logits(query: &Query, mut scored: Vec<(u32, f64)>) -> (f64, Vec<(u32, f64)>) {
    let peak = scored.iter().map(|&(_, score)| score).fold(f64::MIN, f64::max);
    let floor = peak - query.negligible_gap();
    scored.retain(|&(_, score)| score >= floor);
    scored.iter_mut().for_each(|(_, score)| *score = query.gain * (*score - peak));
    (peak, scored)
}

pub fn sums(query: &Query, scored: Vec<(u32, f64)>) -> Sums {
    let (peak, logits) = logits(query, scored);
    let total = |term: fn(f64) -> f64| logits.iter().map(|&(_, logit)| term(logit)).sum();
    Sums { peak, mass: total(f64::exp), moment: total(|logit| logit * logit.exp()) }
}

/// The softmax-weighted mean of the best of `rows`, taken from `averaged` in its stored units.
pub fn mean(query: &Query, rows: &[u32], averaged: &Store) -> Vec<f64> {
    let (_, logits) = logits(query, best(query, rows));
    let (mut total, mut mass) = (vec![0.0; averaged.width()], 0.0);
    with_values!(averaged.values(), averaged.isa, values => {
        for &(row, logit) in &logits {
            let weight = logit.exp();
            mass += weight;
            add_scaled(&mut total, weight, averaged.row(values, row as usize));
        }
    });
    total.iter_mut().for_each(|total| *total /= mass);
    total
}

#[inline(always)]
fn fetch<T>(row: &[T]) {
    for line in row.chunks(LINE / size_of::<T>()) {
        prefetch(line.as_ptr().cast());
    }
}
