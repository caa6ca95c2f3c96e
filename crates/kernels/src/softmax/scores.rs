//! Coarse scores of every row, for one block of queries.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::query::{Peeler, Query};
use crate::product::arithmetic::{Arithmetic, covering_step, with_arithmetic};
use crate::product::digits::{Digits, Output};
use crate::product::panel::{DEPTH, Panel, VECTORS};
use crate::simd::rounding::Rounding;
use crate::simd::vector::Aligned;
use crate::store::{Store, TILE};

/// The score of the rows that pad the last tile, or that a prior rules out: below any other, yet finite.
pub const PADDING: f32 = f32::MIN / 2.0;

/// Laid out as `[tile][query][row]`, so that each tile is one thread's own.
pub struct Scores<'a> {
    table: &'a Store,
    queries: usize,
    buffer: Aligned,
}

impl<'a> Scores<'a> {
    /// The most queries to score together: enough to repay packing the table, which narrow rows
    /// soon do, within a budget of 32 MB plus a third of the table.
    pub fn block(table: &Store) -> usize {
        let budget = (32 << 20) + table.values().raw().len() / 3;
        (budget / (size_of::<f32>() * table.rows())).clamp(8, table.width().clamp(32, 128))
    }

    pub fn new(table: &'a Store, queries: &[Query], digits: &Digits) -> Self {
        let len = table.rows().next_multiple_of(TILE) * queries.len();
        let spare = table.spare_buffers.lock().ok().and_then(|mut spare| spare.pop());
        let buffer =
            spare.filter(|spare| spare.len() >= len).unwrap_or_else(|| Aligned::zeros(len));
        let mut scores = Self { table, queries: queries.len(), buffer };
        let are_alike = queries.iter().all(|query| query.starts_like(&queries[0]));
        scores.pass(digits, if are_alike { &queries[..1] } else { queries });
        scores
    }

    /// Adds the products of `digits` with every row, in one pass over the table.
    pub fn add(&mut self, digits: &Digits) {
        self.pass(digits, &[]);
    }

    pub fn tiles(&self) -> usize {
        self.table.rows().div_ceil(TILE)
    }

    #[inline(always)]
    pub fn of(&self, query: usize, tile: usize) -> &[f32] {
        &self.buffer[(tile * self.queries + query) * TILE..][..TILE]
    }

    /// The scores start afresh from the penalties of `starts`: one query for all, or each its own.
    /// With none, they go on from where they are.
    fn pass(&mut self, digits: &Digits, starts: &[Query]) {
        let (table, tiles) = (self.table, self.tiles());
        let chunks = self.buffer.par_chunks_mut(self.queries * TILE).take(tiles);
        chunks.enumerate().for_each(|(tile, scores)| {
            let (mut shared, is_shared) = ([PADDING; TILE], starts.len() == 1);
            let penalties = if is_shared { &mut shared[..] } else { &mut *scores };
            dispatch!(table.isa.level, _ => {
                for (query, penalties) in starts.iter().zip(penalties.chunks_mut(TILE)) {
                    query.penalties(tile * TILE, penalties, |penalty| (penalty as f32).max(PADDING));
                    penalties[TILE.min(table.rows() - tile * TILE)..].fill(PADDING);
                }
            });
            let output = Output { values: scores, stride: TILE, initial: is_shared.then_some(&shared[..]) };
            with_arithmetic!(table, arithmetic => multiply_tile(arithmetic, table, tile, digits, output));
        });
    }
}

impl Drop for Scores<'_> {
    fn drop(&mut self) {
        if let Ok(mut spare) = self.table.spare_buffers.lock() {
            spare.push(std::mem::take(&mut self.buffer));
        }
    }
}

/// Adds to `digits` those of query number `target`.
pub struct DigitsOf<'a> {
    pub target: usize,
    pub digits: &'a mut Digits,
}

impl Peeler for DigitsOf<'_> {
    fn covering_step(&self, table: &Store, residual: &[f32]) -> f32 {
        with_arithmetic!(table, arithmetic => covering_step(arithmetic, residual))
    }

    fn peel(&mut self, table: &Store, residual: &mut [f32], step: f32, rounding: Rounding) {
        with_arithmetic!(table, arithmetic => self.digits.peel(arithmetic, residual, self.target, step, rounding));
    }
}

#[inline(always)]
fn multiply_tile<A: Arithmetic>(
    arithmetic: A,
    table: &Store,
    tile: usize,
    digits: &Digits,
    Output { values: scores, stride, initial }: Output,
) {
    let mut panel = Panel::new(arithmetic, table);
    let (first, outputs) = (tile * TILE, Panel::<A>::OUTPUTS);
    let words = table.width().div_ceil(A::PER_WORD);
    for row in (first..first + TILE).step_by(outputs) {
        let next = panel.address(row + outputs)..panel.address(row + 2 * outputs);
        let mut lookahead = digits.lookahead::<A>(next, words);
        for word in (0..words).step_by(DEPTH) {
            let values = panel.of_rows(row, word, DEPTH.min(words - word));
            let initial = initial.filter(|_| word == 0).map(|initial| &initial[row - first..]);
            let output = Output { values: &mut scores[row - first..], stride, initial };
            digits.multiply::<A, VECTORS>(arithmetic, word, values, output, &mut lookahead);
        }
    }
}
