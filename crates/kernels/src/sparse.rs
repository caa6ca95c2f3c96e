//! Scores and averages a few chosen rows in `f64`.

use crate::query::Query;
use crate::table::{real, with_values};
use crate::vector::{LINE, add_scaled, prefetch, sum_pairs};

/// How far fetching runs ahead of scoring, to hide the wait for memory.
const BYTES_AHEAD: usize = 2048;

/// The best `query.top` of `rows` with their precise scores, in no order.
pub fn best(query: &Query, rows: &[u32]) -> Vec<(u32, f64)> {
    let table = query.table;
    let mut scored = Vec::with_capacity(rows.len());
    let ahead = (BYTES_AHEAD * table.rows() / table.values().raw().len()).clamp(2, 16);
    with_values!(table.values(), table.isa(), values => {
        for (index, &row) in rows.iter().enumerate() {
            if let Some(&later) = rows.get(index + ahead) {
                fetch(table.row(values, later as usize));
            }
            let values = table.row(values, row as usize);
            let dot = sum_pairs(&query.point, values, |x, y| x * real::<_, f64>(y));
            let penalty = query.shrink / 2.0 * table.summary.squared_radii[row as usize];
            scored.push((row, dot - penalty));
        }
    });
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

/// The softmax-weighted mean of the best of `rows`, in stored units.
pub fn mean(query: &Query, rows: &[u32]) -> Vec<f64> {
    let table = query.table;
    let scored = best(query, rows);
    let peak = scored.iter().map(|&(_, score)| score).fold(f64::MIN, f64::max);
    let floor = peak - query.negligible_gap();
    let (mut total, mut mass) = (vec![0.0; table.width()], 0.0);
    with_values!(table.values(), table.isa(), values => {
        for &(row, score) in scored.iter().filter(|&&(_, score)| score >= floor) {
            let weight = (query.gain * (score - peak)).exp();
            mass += weight;
            add_scaled(&mut total, weight, table.row(values, row as usize));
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
