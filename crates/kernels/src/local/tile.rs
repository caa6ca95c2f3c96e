//! A few rows of the table, turned so that one vector holds the same value of many rows.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::weight::ABSENT;
use super::{Pack, VECTORS, pack};
use crate::product::arithmetic::{Arithmetic, Pairs, Singles};
use crate::product::panel::{DEPTH, Panel};
use crate::simd::vector::{LINE, prefetch};
use crate::store::{Span, Store, Values};

/// The most rows in a tile, whatever the instructions.
pub const MOST_ROWS: usize = VECTORS * 16;

pub struct Tile<S: Simd> {
    pub simd: S,
    pub values: Vec<Pack<S::f32s>>,
    /// Zero in the lanes that hold a row, and [`ABSENT`] in those that only repeat the first.
    pub penalty: Pack<S::i32s>,
}

impl<S: Simd> Tile<S> {
    pub const ROWS: usize = VECTORS * S::f32s::LEN;

    #[inline(always)]
    pub fn new(simd: S, width: usize) -> Self {
        let zeros = [S::f32s::splat(simd, 0.0); VECTORS];
        Self { simd, values: vec![zeros; width], penalty: [S::i32s::splat(simd, 0); VECTORS] }
    }

    /// Takes up to [`Self::ROWS`] rows, and puts column `n` in `values[slots[n]]`.
    #[inline(always)]
    pub fn load(&mut self, table: &Store, rows: Range<usize>, slots: &[usize], span: Span) {
        match table.values() {
            Values::Bytes(_) => self.turn(Pairs(self.simd), table, rows.start, slots, span),
            Values::Floats(_) => self.turn(Singles(self.simd), table, rows.start, slots, span),
        }
        self.penalty = [S::i32s::splat(self.simd, 0); VECTORS];
        for spare in rows.len()..Self::ROWS {
            let (vector, lane) = (spare / S::f32s::LEN, spare % S::f32s::LEN);
            self.penalty[vector][lane] = ABSENT;
            self.values.iter_mut().for_each(|pack| pack[vector][lane] = pack[0][0]);
        }
    }

    #[inline(always)]
    fn turn<A: Arithmetic<Simd = S>>(
        &mut self,
        arithmetic: A,
        table: &Store,
        row: usize,
        slots: &[usize],
        span: Span,
    ) {
        let mut panel = Panel::new(arithmetic, table);
        let mut next = panel.address(row + Self::ROWS);
        for (index, slots) in slots.chunks(DEPTH * A::PER_WORD).enumerate() {
            let words = panel.of_rows(row, index * DEPTH, slots.len().div_ceil(A::PER_WORD));
            for (column, &slot) in slots.iter().enumerate() {
                let (words, place) = (&words[column / A::PER_WORD], column % A::PER_WORD);
                self.values[slot] = pack!(v => arithmetic.value(words[v], place) - span.middle);
                for line in 0..(Self::ROWS * A::VALUE_BYTES).div_ceil(LINE) {
                    prefetch(next.wrapping_add(line * LINE));
                }
                next = next.wrapping_add(Self::ROWS * A::VALUE_BYTES);
            }
        }
    }
}
