//! The ways that a table lies on a GPU, a block of rows at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::kernels::product::TILE;
use super::matrix::{DEEPEST, Kind, Matrix, padded, runs};
use super::platform::Platform;
use super::work::{Buffer, Fallible, Work};
use crate::store::{Store, Values};

/// The most bytes in a block.
const LARGEST_BLOCK: usize = 1 << 28;
/// Sums of `f32` serve for means of values that are no further apart than twice this.
pub const WIDEST_HALF_RANGE: f64 = 16.0;

/// What a GPU's copy of a `table` has taken off every value, so that bytes fit in `i8`.
pub fn origin(table: &Store) -> f64 {
    table.summary.span.middle.into()
}

/// What is taken off each column before rows are summed. Floats are centred, to keep their digits.
pub fn origins(table: &Store) -> Vec<f32> {
    match table.holds_bytes() {
        true => vec![origin(table) as f32; table.width()],
        false => table.summary.centre.iter().map(|&centre| centre as f32).collect(),
    }
}

impl<P: Platform> Work<'_, P> {
    /// The blocks that the table's first `rows` are in.
    pub fn blocks(&self, table: &Store, rows: usize) -> impl Iterator<Item = Range<usize>> {
        let row_bytes = padded(table.width()) * Kind::of(table).value_bytes();
        self.blocks_of(table, rows, row_bytes)
    }

    /// The same for a layout whose rows take so many bytes.
    pub fn blocks_of(
        &self,
        table: &Store,
        rows: usize,
        row_bytes: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let fitting = (self.largest().min(LARGEST_BLOCK) / row_bytes).clamp(TILE, DEEPEST);
        runs(table.rows(), fitting / TILE * TILE).take_while(move |block| block.start < rows)
    }

    /// A `block` of rows, less the [`origin`].
    pub fn rows(&self, table: &Store, block: &Range<usize>) -> Fallible<Matrix> {
        let (label, shape) =
            ((&table.uploads, "rows", block.clone()), (block.len(), table.width()));
        let origin = origin(table) as u8;
        match table.values() {
            Values::Bytes(bytes) => self.kept_matrix(label, shape, |row, line: &mut [i8]| {
                let values = line.iter_mut().zip(table.row(bytes, block.start + row));
                values.for_each(|(value, byte)| *value = byte.wrapping_sub(origin) as i8);
            }),
            Values::Floats(floats) => self.kept_matrix(label, shape, |row, line| {
                line.copy_from_slice(table.row(floats, block.start + row));
            }),
        }
    }

    /// A `block` turned, so that each column is a row, less its [`origins`]. One more row is all ones.
    pub fn columns(&self, table: &Store, block: &Range<usize>) -> Fallible<Matrix> {
        let (width, origins) = (table.width(), origins(table));
        let (label, shape) = ((&table.uploads, "columns", block.clone()), (width + 1, block.len()));
        let places = |column| (block.start * width + column..).step_by(width);
        match table.values() {
            Values::Bytes(bytes) => self.kept_matrix(label, shape, |column, line: &mut [i8]| {
                let Some(&origin) = origins.get(column) else { return line.fill(1) };
                let values = line.iter_mut().zip(places(column));
                values.for_each(|(value, at)| *value = bytes[at].wrapping_sub(origin as u8) as i8);
            }),
            Values::Floats(floats) => self.kept_matrix(label, shape, |column, line: &mut [f32]| {
                let Some(origin) = origins.get(column) else { return line.fill(1.0) };
                line.iter_mut()
                    .zip(places(column))
                    .for_each(|(value, at)| *value = floats[at] - origin);
            }),
        }
    }

    /// A `block` of images with each pixel's `channels` together, in so many `words`. Bytes are raised
    /// by 128 from the [`origin`].
    pub fn pixels(
        &self,
        table: &Store,
        block: &Range<usize>,
        channels: usize,
        words: usize,
    ) -> Fallible<Buffer> {
        let (pixels, raise) = (table.width() / channels, 128_u8.wrapping_sub(origin(table) as u8));
        let lay_out = |(image, row): (&mut [u32], usize)| {
            image.fill(0);
            for channel in 0..channels {
                let (plane, targets) = (channel * pixels.., image.chunks_exact_mut(words));
                match table.values() {
                    Values::Bytes(bytes) => {
                        for (pixel, byte) in targets.zip(&table.row(bytes, row)[plane]) {
                            pixel[channel / 4] |=
                                u32::from(byte.wrapping_add(raise)) << (channel % 4 * 8);
                        }
                    }
                    Values::Floats(floats) => targets
                        .zip(&table.row(floats, row)[plane])
                        .for_each(|(pixel, float)| pixel[channel] = float.to_bits()),
                }
            }
        };
        self.kept(&table.uploads, format!("pixels of {channels}"), block.clone(), || {
            P::upload(self, block.len() * pixels * words, |all| {
                all.par_chunks_mut(pixels * words).zip(block.clone()).for_each(lay_out);
            })
        })
    }
}
