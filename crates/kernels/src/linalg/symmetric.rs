//! A symmetric matrix times a vector, in one pass over half of the matrix.

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use crate::simd::vector::add_scaled;

/// Columns that share each load of the vector and of the result.
const TOGETHER: usize = 8;
/// The fewest entries that are worth waking another thread for.
const TASK_ENTRIES: usize = 1 << 16;
const MOST_TASKS: usize = 16;

/// `A·vector`, where `A[row, column]` is `lower[column·stride + row]` for `row >= column`.
///
/// # Panics
/// If `lower` is too short for that.
pub fn symmetric_product(lower: &[f64], stride: usize, vector: &[f64]) -> Vec<f64> {
    let side = vector.len();
    let tasks = (side * side / 2 / TASK_ENTRIES).clamp(1, MOST_TASKS);
    // Columns shorten, so equal shares of the triangle end at these.
    let edge = |task| side - (side as f64 * (1.0 - task as f64 / tasks as f64).sqrt()) as usize;
    let share = |task| {
        let mut product = vec![0.0; side];
        dispatch!(crate::simd::Isa::chosen_level(), simd => {
            let mut column = edge(task);
            while column < edge(task + 1) {
                let lower = &lower[column * stride + column..];
                let (vector, product) = (&vector[column..], &mut product[column..]);
                column += if column + TOGETHER <= edge(task + 1) {
                    add_columns::<_, TOGETHER>(simd, lower, stride, vector, product)
                } else {
                    add_columns::<_, 1>(simd, lower, stride, vector, product)
                };
            }
        });
        product
    };
    let add = |mut left: Vec<f64>, right: Vec<f64>| {
        add_scaled(&mut left, 1.0, &right);
        left
    };
    let shares: Vec<_> = (0..tasks).into_par_iter().map(share).collect();
    shares.into_iter().reduce(add).unwrap_or_default()
}

/// Adds the first `COUNT` columns, and the rows that mirror them. Returns `COUNT`.
#[inline(always)]
fn add_columns<S: Simd, const COUNT: usize>(
    simd: S,
    lower: &[f64],
    stride: usize,
    vector: &[f64],
    product: &mut [f64],
) -> usize {
    let (side, lanes) = (vector.len(), S::f64s::LEN);
    let columns: [_; COUNT] = std::array::from_fn(|column| &lower[column * stride..][..side]);
    let factors: [_; COUNT] = std::array::from_fn(|column| vector[column]);
    let whole = COUNT + (side - COUNT) % lanes;
    let mut dots = [S::f64s::splat(simd, 0.0); COUNT];
    for row in (whole..side).step_by(lanes) {
        let x = S::f64s::from_slice(simd, &vector[row..row + lanes]);
        let mut sum = S::f64s::from_slice(simd, &product[row..row + lanes]);
        for column in 0..COUNT {
            let entries = S::f64s::from_slice(simd, &columns[column][row..row + lanes]);
            sum = entries.mul_add(factors[column], sum);
            dots[column] = entries.mul_add(x, dots[column]);
        }
        sum.store_slice(&mut product[row..row + lanes]);
    }
    for (column, entries) in columns.iter().enumerate() {
        let mut dot = dots[column].reduce_sum() + entries[column] * factors[column];
        for row in column + 1..whole {
            product[row] += entries[row] * factors[column];
            dot += entries[row] * vector[row];
        }
        product[column] += dot;
    }
    COUNT
}
