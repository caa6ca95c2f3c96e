//! Coarse scores of every row, for one block of queries.

use rayon::prelude::*;

use crate::Table;
use crate::arithmetic::{Arithmetic, with_arithmetic};
use crate::panel::{DEPTH, Panel, VECTORS};
use crate::product::{Digits, Output};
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
    /// The most queries to score together: enough to repay packing the table, which narrow rows
    /// soon do, within a budget of 32 MB plus a third of the table.
    pub fn block(table: &Table) -> usize {
        let budget = (32 << 20) + table.values().raw().len() / 3;
        (budget / (size_of::<f32>() * table.rows())).clamp(8, table.width().clamp(32, 128))
    }

    pub fn new(table: &'a Table, queries: usize, shrink: f64, digits: &Digits) -> Self {
        let len = table.rows().next_multiple_of(TILE) * queries;
        let spare = table.spare_buffers.lock().ok().and_then(|mut spare| spare.pop());
        let buffer =
            spare.filter(|spare| spare.len() >= len).unwrap_or_else(|| Aligned::zeros(len));
        let mut scores = Self { table, queries, buffer };
        scores.pass(digits, Some(shrink));
        scores
    }

    /// Adds the products of `digits` with every row, in one pass over the table.
    pub fn add(&mut self, digits: &Digits) {
        self.pass(digits, None);
    }

    pub fn tiles(&self) -> usize {
        self.table.rows().div_ceil(TILE)
    }

    #[inline(always)]
    pub fn of(&self, query: usize, tile: usize) -> &[f32] {
        &self.buffer[(tile * self.queries + query) * TILE..][..TILE]
    }

    /// With a `shrink`, the scores start afresh from each row's penalty for its length.
    fn pass(&mut self, digits: &Digits, shrink: Option<f64>) {
        let (table, tiles) = (self.table, self.tiles());
        let chunks = self.buffer.par_chunks_mut(self.queries * TILE).take(tiles);
        chunks.enumerate().for_each(|(tile, scores)| {
            let penalties = shrink.map(|shrink| {
                let mut penalties = [PADDING; TILE];
                let squared_radii = &table.summary.squared_radii[tile * TILE..];
                for (penalty, squared_radius) in penalties.iter_mut().zip(squared_radii) {
                    *penalty = (-shrink / 2.0 * squared_radius) as f32;
                }
                penalties
            });
            let output = Output { values: scores, stride: TILE, initial: penalties.as_ref().map(|all| &all[..]) };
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

#[inline(always)]
fn multiply_tile<A: Arithmetic>(
    arithmetic: A,
    table: &Table,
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
