//! Coarse scores of every row, for one block of queries.

use rayon::prelude::*;

use crate::Table;
use crate::arithmetic::{Arithmetic, with_arithmetic};
use crate::panel::{DEPTH, Panel, VECTORS};
use crate::product::Digits;
use crate::vector::Aligned;

/// Rows that one thread works on at a time.
pub const TILE: usize = 256;

/// The score of the rows that pad the last tile: below any other, yet finite.
const PADDING: f32 = f32::MIN / 2.0;

/// Laid out as `[tile][query][row]`, so that each tile is one thread's own.
pub struct Scores<'a> {
    table: &'a Table,
    queries: usize,
    buffer: Aligned,
}

impl<'a> Scores<'a> {
    /// The most queries to score together: enough to repay reading the table, within a budget of
    /// 32 MB plus a third of the table.
    pub fn block(table: &Table) -> usize {
        let budget = (32 << 20) + table.values().raw().len() / 3;
        (budget / (size_of::<f32>() * table.rows())).clamp(8, 128)
    }

    pub fn new(table: &'a Table, queries: usize, shrink: f64, digits: &Digits) -> Self {
        let len = table.rows().next_multiple_of(TILE) * queries;
        let spare = table.spare_buffers.lock().ok().and_then(|mut spare| spare.pop());
        let buffer =
            spare.filter(|spare| spare.len() >= len).unwrap_or_else(|| Aligned::zeros(len));
        let mut scores = Self { table, queries, buffer };
        scores.add_after(digits, |tile, scores| {
            let mut penalties = [PADDING; TILE];
            let squared_radii = &table.summary.squared_radii[tile * TILE..];
            for (penalty, squared_radius) in penalties.iter_mut().zip(squared_radii) {
                *penalty = (-shrink / 2.0 * squared_radius) as f32;
            }
            scores.as_chunks_mut().0.fill(penalties);
        });
        scores
    }

    /// Adds the products of `digits` with every row, in one pass over the table.
    pub fn add(&mut self, digits: &Digits) {
        self.add_after(digits, |_, _| ());
    }

    pub fn tiles(&self) -> usize {
        self.table.rows().div_ceil(TILE)
    }

    #[inline(always)]
    pub fn of(&self, query: usize, tile: usize) -> &[f32] {
        &self.buffer[(tile * self.queries + query) * TILE..][..TILE]
    }

    fn add_after(&mut self, digits: &Digits, prepare: impl Fn(usize, &mut [f32]) + Sync) {
        let (table, tiles) = (self.table, self.tiles());
        let chunks = self.buffer.par_chunks_mut(self.queries * TILE).take(tiles);
        chunks.enumerate().for_each(|(tile, scores)| {
            prepare(tile, scores);
            add_tile(table, tile, digits, scores);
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

fn add_tile(table: &Table, tile: usize, digits: &Digits, scores: &mut [f32]) {
    with_arithmetic!(table, arithmetic => multiply_tile(arithmetic, table, tile, digits, scores));
}

#[inline(always)]
fn multiply_tile<A: Arithmetic>(
    arithmetic: A,
    table: &Table,
    tile: usize,
    digits: &Digits,
    scores: &mut [f32],
) {
    let mut panel = Panel::new(arithmetic, table);
    let (first, outputs) = (tile * TILE, Panel::<A>::OUTPUTS);
    let words = table.width().div_ceil(A::PER_WORD);
    for row in (first..table.rows().min(first + TILE)).step_by(outputs) {
        let next = panel.address(row + outputs)..panel.address(row + 2 * outputs);
        let mut lookahead = digits.lookahead::<A>(next, words);
        for word in (0..words).step_by(DEPTH) {
            let values = panel.of_rows(row, word, DEPTH.min(words - word));
            let output = (&mut scores[row - first..], TILE);
            digits.multiply::<A, VECTORS>(arithmetic, word, values, output, &mut lookahead);
        }
    }
}
