//! A table on the device, in blocks. Those that half of the budget holds are uploaded only once.

use std::ops::Range;

use rayon::prelude::*;
use tch::{Device, Kind, TchError, Tensor};

use super::product::{DEEPEST, aligned, product};
use super::upload;
use crate::simd::vector::sum_pairs;
use crate::store::Store;
use crate::store::{Values, with_values};

/// What the device's bytes count from, since they are signed.
const BYTE_ORIGIN: f64 = 128.0;
/// The most values in a temporary tensor, and the bytes that those of one step take for each.
const MOST_VALUES: usize = 1 << 24;
const BYTES_PER_VALUE: usize = 128;

pub struct Blocks {
    pub device: Device,
    pub budget: usize,
    kept: Vec<Block>,
}

pub struct Block {
    pub rows: Range<usize>,
    width: usize,
    /// Aligned signed bytes, or floats.
    values: Tensor,
    /// The bytes transposed, since cuBLAS is fast only along rows. Made when first needed.
    turned: Option<Tensor>,
    /// Each row's squared length.
    pub norms: Tensor,
}

/// What a block's values count from, in stored units.
pub fn origin(table: &Store) -> f64 {
    if matches!(table.values(), Values::Bytes(_)) { BYTE_ORIGIN } else { 0.0 }
}

impl Blocks {
    pub fn new(device: Device, budget: usize) -> Self {
        Self { device, budget, kept: Vec::new() }
    }

    /// The most values that a temporary tensor should have.
    pub fn room(&self) -> usize {
        (self.budget / BYTES_PER_VALUE).min(MOST_VALUES)
    }

    pub fn each(
        &mut self,
        table: &Store,
        mut visit: impl FnMut(&mut Block) -> Result<(), TchError>,
    ) -> Result<(), TchError> {
        // Bytes are held twice, and floats are widened for each product.
        let row_bytes = table.width() * if is_multiplied_as_bytes(table) { 2 } else { 12 };
        let rows = (self.budget / 8 / row_bytes).clamp(1, DEEPEST);
        for (index, start) in (0..table.rows()).step_by(rows).enumerate() {
            if let Some(kept) = self.kept.get_mut(index) {
                visit(kept)?;
                continue;
            }
            let mut block =
                Block::upload(table, start..table.rows().min(start + rows), self.device)?;
            visit(&mut block)?;
            if block.rows.end * row_bytes <= self.budget / 2 {
                self.kept.push(block);
            }
        }
        Ok(())
    }
}

fn is_multiplied_as_bytes(table: &Store) -> bool {
    matches!(table.values(), Values::Bytes(_)) && table.width() <= DEEPEST
}

impl Block {
    fn upload(table: &Store, rows: Range<usize>, device: Device) -> Result<Self, TchError> {
        let (width, origin) = (table.width(), origin(table));
        let (span, shape) = (rows.start * width..rows.end * width, [rows.len(), width]);
        let values = match table.values() {
            Values::Bytes(bytes) => {
                let signed = upload(&bytes[span], &shape, device)?
                    .f_bitwise_xor_(0x80)?
                    .f_view_dtype(Kind::Int8)?;
                if is_multiplied_as_bytes(table) {
                    aligned(&signed)?
                } else {
                    signed.f_to_kind(Kind::Float)?
                }
            }
            Values::Floats(floats) => upload(&floats[span], &shape, device)?,
        };
        let norm = |row| {
            with_values!(table.values(), table.isa, values => {
                let row = table.row(values, row);
                sum_pairs(row, row, |value, _| (f64::from(value) - origin).powi(2))
            })
        };
        let norms: Vec<_> = rows.clone().into_par_iter().map(norm).collect();
        Ok(Self {
            norms: upload(&norms, &[rows.len()], device)?,
            rows,
            width,
            values,
            turned: None,
        })
    }

    /// Some of the table's `rows`, which must be in this block.
    pub fn values(&self, rows: Range<usize>, kind: Kind) -> Result<Tensor, TchError> {
        let rows =
            self.values.f_narrow(0, (rows.start - self.rows.start) as i64, rows.len() as i64)?;
        rows.f_narrow(1, 0, self.width as i64)?.f_to_kind(kind)
    }

    /// `left·valuesᵀ` for whole numbers of so many `digits`, as `f64`.
    pub fn score(&self, left: &Tensor, digits: i64) -> Result<Tensor, TchError> {
        if self.values.kind() == Kind::Int8 {
            return product(left, digits, &self.values, self.rows.len(), Kind::Double);
        }
        left.f_to_kind(Kind::Double)?.f_matmul(&self.values.f_to_kind(Kind::Double)?.f_tr()?)
    }

    /// `left·values`, likewise.
    pub fn sum(&mut self, left: &Tensor, digits: i64) -> Result<Tensor, TchError> {
        if self.values.kind() == Kind::Int8 {
            let turned =
                self.turned.take().map_or_else(|| self.values.f_tr()?.f_contiguous(), Ok)?;
            return product(left, digits, self.turned.insert(turned), self.width, Kind::Double);
        }
        left.f_to_kind(Kind::Double)?.f_matmul(&self.values.f_to_kind(Kind::Double)?)
    }
}
