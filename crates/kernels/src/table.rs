//! The table, and distances to its single rows.

use std::sync::{Arc, Mutex};

use fearless_simd::dispatch;

use crate::gpu::Offload;
use crate::narrow::Columns;
use crate::summary::Summary;
use crate::vector::{Aligned, sum_pairs};
use crate::{Device, Error, Isa};

/// The largest value in a table or a query. Products of larger ones could overflow `f32`.
pub const MAX_MAGNITUDE: f32 = 1e12;

/// What a stored value `p` stands for: `p · scale + offset`.
#[derive(Debug, Clone, Copy)]
pub struct Coding {
    /// The worth of one stored unit. Positive.
    pub scale: f64,
    /// What a stored zero stands for.
    pub offset: f64,
}

impl Coding {
    pub(crate) fn decode(self, stored: f64) -> f64 {
        stored * self.scale + self.offset
    }
}

/// Rows of equal width. The values are read where they lie, a memory map included.
pub struct Table {
    storage: Storage,
    width: usize,
    isa: Isa,
    pub(crate) coding: Coding,
    pub(crate) summary: Summary,
    pub(crate) columns: Option<Columns>,
    /// Score buffers between calls, since fresh pages cost more than the scores in them.
    pub(crate) spare_buffers: Arc<Mutex<Vec<Aligned>>>,
    pub(crate) offload: Offload,
}

enum Storage {
    Bytes(Box<dyn AsRef<[u8]> + Send + Sync>),
    Floats(Box<dyn AsRef<[f32]> + Send + Sync>),
}

impl Storage {
    #[inline]
    fn values(&self) -> Values<'_> {
        match self {
            Self::Bytes(bytes) => Values::Bytes((**bytes).as_ref()),
            Self::Floats(floats) => Values::Floats((**floats).as_ref()),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Values<'a> {
    Bytes(&'a [u8]),
    Floats(&'a [f32]),
}

impl<'a> Values<'a> {
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Floats(floats) => bytemuck::cast_slice(floats),
        }
    }
}

/// Evaluates `$body` with `$slice` as the bytes or the floats, compiled for `$isa`.
macro_rules! with_values {
    ($values:expr, $isa:expr, $slice:ident => $body:expr) => {
        match $values {
            $crate::table::Values::Bytes($slice) => fearless_simd::dispatch!($isa.level, _ => $body),
            $crate::table::Values::Floats($slice) => fearless_simd::dispatch!($isa.level, _ => $body),
        }
    };
}
pub(crate) use with_values;

impl Table {
    /// A table of bytes in row order, which stand for numbers by `coding`.
    pub fn of_bytes(
        values: impl AsRef<[u8]> + Send + Sync + 'static,
        width: usize,
        coding: Coding,
    ) -> Result<Self, Error> {
        Self::new(values.as_ref().len(), Storage::Bytes(Box::new(values)), width, coding)
    }

    /// A table of floats in row order.
    pub fn of_floats(
        values: impl AsRef<[f32]> + Send + Sync + 'static,
        width: usize,
    ) -> Result<Self, Error> {
        let coding = Coding { scale: 1.0, offset: 0.0 };
        Self::new(values.as_ref().len(), Storage::Floats(Box::new(values)), width, coding)
    }

    fn new(values: usize, storage: Storage, width: usize, coding: Coding) -> Result<Self, Error> {
        if values == 0 || !values.is_multiple_of(width) || u32::try_from(values / width).is_err() {
            return Err(Error::Shape { values, width });
        }
        if !(coding.scale > 0.0 && coding.decode(1.0).is_finite()) {
            return Err(Error::Parameter { name: "the coding's scale", value: coding.scale });
        }
        let isa = Isa::detect()?;
        let summary = Summary::of(storage.values(), width, isa)?;
        let columns = Columns::of(storage.values(), width);
        Ok(Self {
            storage,
            width,
            isa,
            coding,
            summary,
            columns,
            spare_buffers: Arc::default(),
            offload: Offload::default(),
        })
    }

    /// Computes its means on `device`, which gets a copy of the rows when it first needs them.
    ///
    /// There, a query's result may depend on the other queries, but only within the tolerance.
    pub fn on(self, device: Device) -> Result<Self, Error> {
        Ok(Self { offload: device.open()?, ..self })
    }

    /// Keeps its working memory with that of `other`, so that many tables need no more than one.
    #[must_use]
    pub fn sharing_memory_with(self, other: &Self) -> Self {
        Self { spare_buffers: other.spare_buffers.clone(), ..self }
    }

    /// Uses `isa` in place of [`Isa::detect`].
    #[must_use]
    pub fn with_isa(self, isa: Isa) -> Self {
        Self { isa, ..self }
    }

    /// The instructions in use.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The number of rows, at least 1.
    pub fn rows(&self) -> usize {
        self.summary.squared_radii.len()
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The squared distance from `point` to a row, in `f32`. Infinite if there is no such row.
    pub fn squared_distance_to(&self, point: &[f32], row: usize) -> f32 {
        if row >= self.rows() || point.len() != self.width {
            return f32::INFINITY;
        }
        let (scale, offset) = (self.coding.scale as f32, self.coding.offset as f32);
        with_values!(self.values(), self.isa, values => {
            sum_pairs(point, self.row(values, row), |x, y| (x - offset - real::<_, f32>(y) * scale).powi(2))
        })
    }

    /// The squared distance between two rows, in `f32`. Infinite if either is missing.
    pub fn squared_distance_between(&self, first: usize, second: usize) -> f32 {
        if first.max(second) >= self.rows() {
            return f32::INFINITY;
        }
        let stored = match self.values() {
            Values::Bytes(bytes) => dispatch!(self.isa.level, _ => {
                squared_distance_of_bytes(self.row(bytes, first), self.row(bytes, second))
            }),
            Values::Floats(floats) => dispatch!(self.isa.level, _ => {
                sum_pairs(self.row(floats, first), self.row(floats, second), |x, y| (x - y).powi(2))
            }),
        };
        stored * self.coding.scale.powi(2) as f32
    }

    /// Half the widest range of a column, in the caller's units. Small tables count as wide as
    /// pixels, which keeps their error small in proportion.
    pub(crate) fn half_range(&self) -> f64 {
        (self.summary.half_range * self.coding.scale).max(1.0)
    }

    #[inline]
    pub(crate) fn values(&self) -> Values<'_> {
        self.storage.values()
    }

    #[inline(always)]
    pub(crate) fn row<'a, T>(&self, values: &'a [T], row: usize) -> &'a [T] {
        &values[row * self.width..][..self.width]
    }
}

/// A stored value as a float.
#[inline(always)]
pub(crate) fn real<Stored: Into<Real>, Real>(stored: Stored) -> Real {
    stored.into()
}

#[inline(always)]
fn squared_distance_of_bytes(first: &[u8], second: &[u8]) -> f32 {
    const FITS_I32: usize = 1 << 15;
    let mut total = 0.0;
    for (first, second) in first.chunks(FITS_I32).zip(second.chunks(FITS_I32)) {
        let mut sum = 0;
        for (&x, &y) in first.iter().zip(second) {
            sum += i32::from(i16::from(x) - i16::from(y)).pow(2);
        }
        total += sum as f32;
    }
    total
}
