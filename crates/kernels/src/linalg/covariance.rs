//! The covariance of a table of bytes, exact because its sums are whole numbers.

use std::array;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::product::arithmetic::{Arithmetic, with_arithmetic};
use crate::product::digits::{MOST_ROWS, rows_at_once};
use crate::product::panel::{DEPTH, Panel, VECTORS};
use crate::simd::vector::{Aligned, add_scaled, touched_zeros};
use crate::store::{Store, Values};

/// Panels that are summed in 32 bits before they are added to the result.
const PANELS: usize = 8;

pub fn covariance_of_bytes(table: &Store) -> Option<(Vec<f64>, Vec<f64>)> {
    let Values::Bytes(bytes) = table.values() else { return None };
    let (rows, width) = (table.rows(), table.width());
    let (outputs, per_word, lowered) = with_arithmetic!(table, arithmetic => sizes(arithmetic));

    let mut products = touched_zeros(width * width);
    let mut strips = Vec::from_iter(
        (0..width.div_ceil(outputs)).map(|_| Aligned::zeros(PANELS * DEPTH * outputs)),
    );
    for row in (0..rows).step_by(PANELS * DEPTH * per_word) {
        let depth = (rows - row).div_ceil(DEPTH * per_word).min(PANELS) * DEPTH;
        strips.par_iter_mut().enumerate().for_each(|(strip, words)| {
            let words = &mut bytemuck::cast_slice_mut(words)[..depth * outputs];
            with_arithmetic!(table, arithmetic => {
                pack(Panel::new(arithmetic, table), row, strip * outputs, words);
            });
        });
        let strip = |index: usize| &bytemuck::cast_slice(&strips[index])[..depth * outputs];
        let bands = products.par_chunks_mut(outputs * width).enumerate().with_max_len(1);
        bands.for_each(|(band, products)| {
            with_arithmetic!(table, arithmetic => {
                let digits = digits(arithmetic, strip(band));
                for index in band..strips.len() {
                    multiply(arithmetic, &digits, strip(index), products, width, index * outputs);
                }
            });
        });
    }

    let sums = column_sums(bytes, width);
    let factor = table.coding.scale.powi(2) / (rows as f64 * (rows - 1).max(1) as f64);
    products.par_chunks_mut(width).enumerate().for_each(|(m, products)| {
        for (product, &sum) in products.iter_mut().zip(&sums).skip(m) {
            let product_sum = (*product as i64 + lowered * sum as i64) as u128;
            let [plus, minus] = [rows as u128 * product_sum, u128::from(sums[m]) * u128::from(sum)];
            *product = to_float(plus.wrapping_sub(minus) as i128) * factor;
        }
    });
    let mean = sums.iter().map(|&sum| table.coding.decode(sum as f64 / rows as f64)).collect();
    Some((mean, products))
}

/// The same as a cast, which is slow for 128 bits.
fn to_float(whole: i128) -> f64 {
    const SPLIT: u32 = 48;
    (whole >> SPLIT) as i64 as f64 * (1_u64 << SPLIT) as f64
        + (whole as i64 & ((1 << SPLIT) - 1)) as f64
}

fn column_sums(bytes: &[u8], width: usize) -> Vec<u64> {
    let of_block = |block: &[u8]| {
        let mut sums = vec![0_u16; width];
        block.chunks(width).for_each(|row| add_scaled(&mut sums, 1, row));
        sums.into_iter().map(u64::from).collect()
    };
    let add = |mut left: Vec<u64>, right: Vec<u64>| {
        add_scaled(&mut left, 1, &right);
        left
    };
    bytes.par_chunks(256 * width).map(of_block).reduce(|| vec![0; width], add)
}

/// Columns to a strip, rows to a word, and what [`digits`] takes off each byte.
fn sizes<A: Arithmetic>(_: A) -> (usize, usize, i64) {
    (Panel::<A>::OUTPUTS, A::PER_WORD, (sign_flip::<A>() & 0xFF).into())
}

/// Digits are signed, so one that is a single byte holds 128 less than the table's.
const fn sign_flip<A: Arithmetic>() -> u32 {
    if A::PER_WORD == 4 { 0x8080_8080 } else { 0 }
}

#[inline(always)]
fn pack<A: Arithmetic>(mut panel: Panel<A>, row: usize, column: usize, words: &mut [u32]) {
    for (index, words) in words.chunks_mut(DEPTH * Panel::<A>::OUTPUTS).enumerate() {
        let vectors = panel.of_columns(row + index * DEPTH * A::PER_WORD, column).as_flattened();
        for (vector, words) in vectors.iter().zip(words.chunks_mut(A::LANES)) {
            vector.store_slice(words);
        }
    }
}

/// A strip's words as digits, with those of each few columns together.
#[inline(always)]
fn digits<A: Arithmetic>(_: A, strip: &[u32]) -> Vec<u32> {
    let mut digits = Vec::with_capacity(strip.len());
    for column in (0..Panel::<A>::OUTPUTS).step_by(rows_at_once::<A>()) {
        for words in strip.chunks_exact(Panel::<A>::OUTPUTS) {
            let words = &words[column..column + rows_at_once::<A>()];
            digits.extend(words.iter().map(|word| word ^ sign_flip::<A>()));
        }
    }
    digits
}

/// Adds the products of two strips to the rows of `band`, from `column` on.
#[inline(always)]
fn multiply<A: Arithmetic>(
    arithmetic: A,
    digits: &[u32],
    strip: &[u32],
    band: &mut [f64],
    width: usize,
    column: usize,
) {
    let (simd, at_once, outputs) = (arithmetic.simd(), rows_at_once::<A>(), Panel::<A>::OUTPUTS);
    let digits = digits.chunks_exact(strip.len() / outputs * at_once);
    for (digits, rows) in digits.zip(band.chunks_mut(at_once * width)) {
        let zero = <A::Simd as Simd>::u32s::splat(simd, 0);
        let mut sums = [[zero; VECTORS]; MOST_ROWS];
        for (digits, words) in digits.chunks_exact(at_once).zip(strip.chunks_exact(outputs)) {
            for (sums, &digit) in sums.iter_mut().zip(digits) {
                for (sum, words) in sums.iter_mut().zip(words.chunks_exact(A::LANES)) {
                    let values = <A::Simd as Simd>::u32s::from_slice(simd, words);
                    *sum = arithmetic.multiply_add(*sum, values, zero + digit);
                }
            }
        }
        // Copied out, so that the sums above stay in registers.
        let sums: [_; MOST_ROWS] = array::from_fn(|row| sums[row]);
        for (row, sums) in rows.chunks_mut(width).zip(&sums) {
            for (totals, sums) in row[column..].chunks_mut(A::LANES).zip(sums) {
                for (total, &sum) in totals.iter_mut().zip(sums.as_slice()) {
                    *total += f64::from(sum as i32);
                }
            }
        }
    }
}
