//! The one hot loop: rows of digits times a panel. Scores and weighted sums both run on it.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::arithmetic::{Arithmetic, Reals, Words};
use super::panel::VECTORS;
use crate::simd::rounding::Rounding;
use crate::simd::vector::{LINE, prefetch};

/// Rows of digits. Each adds its products, times its step, to one row of the output.
#[derive(Default)]
pub struct Digits {
    words: Vec<u32>,
    rows: Vec<Row>,
}

struct Row {
    start: usize,
    target: usize,
    step: f32,
    /// Whether it is the first to add to its target.
    first: bool,
}

/// Where products go.
pub struct Output<'a> {
    pub values: &'a mut [f32],
    /// The distance between its rows.
    pub stride: usize,
    /// What each row starts from, if what it holds is stale. Filling it beforehand would stall on
    /// memory, with no arithmetic to do meanwhile.
    pub initial: Option<&'a [f32]>,
}

impl Digits {
    /// Peels one more row off `residual`, for output row `target`.
    #[inline(always)]
    pub fn peel<A: Arithmetic>(
        &mut self,
        _: A,
        residual: &mut [f32],
        target: usize,
        step: f32,
        rounding: Rounding,
    ) {
        let start = self.words.len();
        self.words.resize(start + residual.len() / A::PER_WORD, 0);
        let step = A::peel(residual, &mut self.words[start..], step, rounding);
        let first = self.rows.last().is_none_or(|last| last.target != target);
        self.rows.push(Row { start, target, step, first });
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.rows.clear();
    }

    /// Adds `digits[.., word..] · panel` to the first `USED` vectors of each row of `output`.
    #[inline(always)]
    pub fn multiply<A: Arithmetic, const USED: usize>(
        &self,
        arithmetic: A,
        word: usize,
        panel: &[[Words<A>; VECTORS]],
        Output { values: output, stride, initial }: Output,
        lookahead: &mut Lookahead,
    ) {
        let simd = arithmetic.simd();
        for group in self.rows.chunks(rows_at_once::<A>()) {
            // A short group repeats its last row, and drops the repeats below.
            let mut digits = [&[][..]; MOST_ROWS];
            for (index, digits) in digits.iter_mut().enumerate() {
                let row = &group[index.min(group.len() - 1)];
                *digits = &self.words[row.start + word..][..panel.len()];
            }

            let mut sums = [[Words::<A>::splat(simd, 0); USED]; MOST_ROWS];
            for (index, values) in panel.iter().enumerate() {
                lookahead.advance();
                for row in 0..rows_at_once::<A>() {
                    let digits = Words::<A>::splat(simd, digits[row][index]);
                    for (sum, &values) in sums[row].iter_mut().zip(values) {
                        *sum = arithmetic.multiply_add(*sum, values, digits);
                    }
                }
            }

            for (index, sums) in sums[..rows_at_once::<A>()].iter().enumerate() {
                let Some(row) = group.get(index) else { break };
                let output = &mut output[row.target * stride..][..USED * A::LANES];
                for (vector, &sum) in sums.iter().enumerate() {
                    let output = &mut output[vector * A::LANES..][..A::LANES];
                    let before = match initial {
                        Some(initial) if row.first => &initial[vector * A::LANES..][..A::LANES],
                        _ => output,
                    };
                    let before = Reals::<A>::from_slice(simd, before);
                    arithmetic.to_reals(sum).mul_add(row.step, before).store_slice(output);
                }
            }
        }
    }

    /// Spreads the loading of `next` over products with panels of `words` words in all.
    #[inline(always)]
    pub fn lookahead<A: Arithmetic>(&self, next: Range<*const u8>, words: usize) -> Lookahead {
        let turns = self.rows.len().div_ceil(rows_at_once::<A>()) * words;
        let bytes = next.end.addr().wrapping_sub(next.start.addr());
        Lookahead { address: next.start, stride: bytes.div_ceil(turns.max(1)).min(2 * LINE) }
    }
}

pub const MOST_ROWS: usize = 4;

/// As many rows as leave their sums in registers: AVX-512 has 32 and the others may have 16.
pub const fn rows_at_once<A: Arithmetic>() -> usize {
    if A::LANES == 16 { MOST_ROWS } else { 2 }
}

/// Fetches the next block of the table while this one is multiplied, so that with few queries the
/// memory and the arithmetic work at the same time.
pub struct Lookahead {
    address: *const u8,
    stride: usize,
}

impl Lookahead {
    #[inline(always)]
    fn advance(&mut self) {
        prefetch(self.address);
        prefetch(self.address.wrapping_add(LINE));
        self.address = self.address.wrapping_add(self.stride);
    }
}
