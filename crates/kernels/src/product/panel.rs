//! Copies a small block of the table into the order that the product reads it in.
//!
//! The copy stays in the first-level cache, so the table itself needs no second layout.

use fearless_simd::prelude::*;

use super::arithmetic::{Arithmetic, Raw, Words};
use crate::simd::vector::LINE;
use crate::store::Store;

/// Words that one product sums. 16-bit digits would overflow a lane beyond 128.
pub const DEPTH: usize = 64;
/// Vectors side by side in a panel.
pub const VECTORS: usize = 4;

/// Up to `DEPTH` words for each of `VECTORS · LANES` outputs.
///
/// Past the end of a row it holds the next row, and past the table zeros. Either is harmless,
/// since it meets a zero digit or lands in an output that nobody reads.
pub struct Panel<'a, A: Arithmetic> {
    arithmetic: A,
    source: Source<'a>,
    words: [[Words<A>; VECTORS]; DEPTH],
}

impl<'a, A: Arithmetic> Panel<'a, A> {
    /// The outputs of one product.
    pub const OUTPUTS: usize = VECTORS * A::LANES;
    const WORD_BYTES: usize = A::PER_WORD * A::VALUE_BYTES;

    #[inline(always)]
    pub fn new(arithmetic: A, table: &'a Store) -> Self {
        let words = [[Words::<A>::splat(arithmetic.simd(), 0); VECTORS]; DEPTH];
        let (raw, row_bytes) = (table.values().raw(), table.width() * A::VALUE_BYTES);
        Self { arithmetic, source: Source { raw, row_bytes, padded: Vec::new() }, words }
    }

    /// The address of `row`, which need not exist.
    #[inline(always)]
    pub fn address(&self, row: usize) -> *const u8 {
        self.source.raw.as_ptr().wrapping_add(row * self.source.row_bytes)
    }

    /// One output for each row from `row`, summing `depth` words from word number `word`.
    #[inline(always)]
    pub fn of_rows(&mut self, row: usize, word: usize, depth: usize) -> &[[Words<A>; VECTORS]] {
        let arithmetic = self.arithmetic;
        let span = depth * Self::WORD_BYTES + LINE;
        let window = self.source.window(row, Self::OUTPUTS, word * Self::WORD_BYTES, span);
        for vector in 0..VECTORS {
            for word in (0..depth).step_by(A::LANES) {
                let mut square = [Words::<A>::splat(arithmetic.simd(), 0); LINE / 4];
                for (lane, words) in square[..A::LANES].iter_mut().enumerate() {
                    let raw =
                        window.load(arithmetic, vector * A::LANES + lane, word * Self::WORD_BYTES);
                    *words = arithmetic.along_row(raw);
                }
                let square = transpose::<A>(square);
                for (words, transposed) in self.words[word..word + A::LANES].iter_mut().zip(square)
                {
                    words[vector] = transposed;
                }
            }
        }
        &self.words[..depth]
    }

    /// One output for each column from `column`, summing `DEPTH` words from `row`.
    #[inline(always)]
    pub fn of_columns(&mut self, row: usize, column: usize) -> &[[Words<A>; VECTORS]] {
        let (arithmetic, span) = (self.arithmetic, Self::OUTPUTS * A::VALUE_BYTES);
        let window = self.source.window(row, DEPTH * A::PER_WORD, column * A::VALUE_BYTES, span);
        for (word, words) in self.words.iter_mut().enumerate() {
            *words = arithmetic.down_columns(
                #[inline(always)]
                |row, offset| window.load(arithmetic, word * A::PER_WORD + row, offset),
            );
        }
        &self.words
    }
}

struct Source<'a> {
    raw: &'a [u8],
    row_bytes: usize,
    padded: Vec<u8>,
}

impl Source<'_> {
    /// `span` bytes from `offset`, of `rows` rows from `row`.
    #[inline(always)]
    fn window(&mut self, row: usize, rows: usize, offset: usize, span: usize) -> Window<'_> {
        let start = row * self.row_bytes + offset;
        match self.raw.get(start..start + (rows - 1) * self.row_bytes + span) {
            Some(bytes) => Window { bytes, stride: self.row_bytes },
            None => Window { bytes: self.pad(start, rows, span), stride: span },
        }
    }

    #[cold]
    fn pad(&mut self, start: usize, rows: usize, span: usize) -> &[u8] {
        self.padded.clear();
        self.padded.resize(rows * span, 0);
        let starts = (start..self.raw.len()).step_by(self.row_bytes);
        for (padded, start) in self.padded.chunks_mut(span).zip(starts) {
            let present = span.min(self.raw.len() - start);
            padded[..present].copy_from_slice(&self.raw[start..][..present]);
        }
        &self.padded
    }
}

#[derive(Clone, Copy)]
struct Window<'a> {
    bytes: &'a [u8],
    stride: usize,
}

impl Window<'_> {
    #[inline(always)]
    fn load<A: Arithmetic>(self, arithmetic: A, row: usize, offset: usize) -> Raw<A> {
        let bytes = &self.bytes[row * self.stride + offset..][..Raw::<A>::LEN];
        Raw::<A>::from_slice(arithmetic.simd(), bytes)
    }
}

/// Transposes the first `LANES` vectors: that many words take `log2(LANES)` perfect shuffles.
#[inline(always)]
fn transpose<A: Arithmetic>(mut square: [Words<A>; LINE / 4]) -> [Words<A>; LINE / 4] {
    let half = A::LANES / 2;
    for _ in 0..A::LANES.ilog2() {
        let before = square;
        for index in 0..half {
            (square[2 * index], square[2 * index + 1]) =
                before[index].interleave(before[index + half]);
        }
    }
    square
}
