//! A table's values where they lie, and distances to its single rows.

mod summary;

use std::sync::{Arc, Mutex};

use fearless_simd::dispatch;

use self::summary::Summary;
pub use self::summary::{Span, in_range};
use crate::Error;
use crate::gpu::Uploads;
use crate::simd::Isa;
use crate::simd::vector::{Aligned, sum_pairs};

/// Rows that one thread works on at a time.
pub const TILE: usize = 256;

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

pub struct Store {
    storage: Storage,
    width: usize,
    pub isa: Isa,
    pub coding: Coding,
    pub summary: Summary,
    /// Score buffers between calls, since fresh pages cost more than the scores in them.
    pub spare_buffers: Arc<Mutex<Vec<Aligned>>>,
    pub uploads: Uploads,
}

pub enum Storage {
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
pub enum Values<'a> {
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
            $crate::store::Values::Bytes($slice) => fearless_simd::dispatch!($isa.level, _ => $body),
            $crate::store::Values::Floats($slice) => fearless_simd::dispatch!($isa.level, _ => $body),
        }
    };
}
pub(crate) use with_values;

impl Store {
    pub fn new(storage: Storage, width: usize, coding: Coding) -> Result<Self, Error> {
        let values = match storage.values() {
            Values::Bytes(bytes) => bytes.len(),
            Values::Floats(floats) => floats.len(),
        };
        if values == 0 || !values.is_multiple_of(width) || u32::try_from(values / width).is_err() {
            return Err(Error::Shape { values, width });
        }
        if !(coding.scale > 0.0 && coding.decode(1.0).is_finite()) {
            return Err(Error::Parameter { name: "the coding's scale", value: coding.scale });
        }
        let isa = Isa::detect()?;
        let summary = Summary::of(storage.values(), width, isa)?;
        let (spare_buffers, uploads) = Default::default();
        Ok(Self { storage, width, isa, coding, summary, spare_buffers, uploads })
    }

    pub fn rows(&self) -> usize {
        self.summary.squared_radii.len()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn holds_bytes(&self) -> bool {
        matches!(self.values(), Values::Bytes(_))
    }

    pub fn squared_distance_to(&self, point: &[f32], row: usize) -> f32 {
        if row >= self.rows() || point.len() != self.width {
            return f32::INFINITY;
        }
        let (scale, offset) = (self.coding.scale as f32, self.coding.offset as f32);
        with_values!(self.values(), self.isa, values => {
            sum_pairs(point, self.row(values, row), |x, y| (x - offset - real::<_, f32>(y) * scale).powi(2))
        })
    }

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
    pub fn half_range(&self) -> f64 {
        (self.summary.half_range * self.coding.scale).max(1.0)
    }

    #[inline]
    pub fn values(&self) -> Values<'_> {
        self.storage.values()
    }

    #[inline(always)]
    pub fn row<'a, T>(&self, values: &'a [T], row: usize) -> &'a [T] {
        &values[row * self.width..][..self.width]
    }
}

/// A stored value as a float.
#[inline(always)]
pub fn real<Stored: Into<Real>, Real>(stored: Stored) -> Real {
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
