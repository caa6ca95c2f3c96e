//! What one pass over a table learns, to bound the errors of every later pass.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{TILE, Values};
use crate::simd::Isa;
use crate::simd::vector::{Aligned, sum_pairs};
use crate::{Error, MAX_MAGNITUDE};

/// All in stored units.
pub struct Summary {
    /// A point near the mean. Any point is correct, and a central one keeps the bounds tight.
    pub centre: Vec<f64>,
    /// Each row's squared distance from the centre.
    pub squared_radii: Vec<f64>,
    /// Each row's distance from the centre, padded with zeros to whole tiles.
    pub radii: Aligned,
    pub largest_radius: f64,
    pub typical_radius: f64,
    /// No row is longer than this.
    pub largest_norm: f64,
    /// Each column's lowest and highest value.
    pub ranges: Vec<(f64, f64)>,
    /// Half of the widest range.
    pub half_range: f64,
    pub span: Span,
}

/// The span of all of a table's values. Tiles and GPUs count bytes from its middle, which halves the
/// numbers that must be held. Floats would be rounded by that, so they count from zero.
#[derive(Clone, Copy)]
pub struct Span {
    pub range: (f64, f64),
    pub middle: f32,
    pub reach: f64,
}

impl Span {
    fn of(ranges: &[(f64, f64)], bytes: bool) -> Self {
        let widen = |(low, high): (f64, f64), &(a, b): &(f64, f64)| (low.min(a), high.max(b));
        let (low, high) = ranges.iter().fold((f64::MAX, f64::MIN), widen);
        let middle = if bytes { low.midpoint(high).round() } else { 0.0 };
        Self { range: (low, high), middle: middle as f32, reach: (high - middle).max(middle - low) }
    }
}

impl Summary {
    pub fn of(values: Values, width: usize, isa: Isa) -> Result<Self, Error> {
        match values {
            Values::Bytes(bytes) => Ok(Self::measure(bytes, width, isa)),
            Values::Floats(floats) => {
                // With no early end, a row is checked a vector at a time.
                let faulty =
                    |row: &[f32]| row.iter().fold(false, |faulty, &x| faulty | !in_range(x));
                match floats.par_chunks(TILE * width).any(faulty) {
                    true => Err(Error::Value {
                        what: "data",
                        row: floats.chunks(width).position(faulty).unwrap_or_default(),
                    }),
                    false => Ok(Self::measure(floats, width, isa)),
                }
            }
        }
    }

    fn measure<T: Stored>(values: &[T], width: usize, isa: Isa) -> Self {
        let rows = values.len() / width;
        let centre = mean(values.chunks(width).step_by(rows.div_ceil(512)), width);
        let mut squared_radii = vec![0.0; rows];
        let first_row =
            || Extremes { low: values[..width].to_vec(), high: values[..width].to_vec() };
        let extremes = (values.par_chunks(TILE * width).zip(squared_radii.par_chunks_mut(TILE)))
            .fold(first_row, |mut extremes, (tile, squared_radii)| {
                dispatch!(isa.level, _ => {
                    for (row, squared_radius) in tile.chunks(width).zip(squared_radii) {
                        *squared_radius = sum_pairs(row, &centre, |y, c| (y.into() - c).powi(2));
                        extremes.include(row);
                    }
                });
                extremes
            })
            .reduce(first_row, |mut left, right| {
                left.include(&right.low);
                left.include(&right.high);
                left
            });

        let mut radii = Aligned::zeros(rows.next_multiple_of(TILE));
        radii.iter_mut().zip(&squared_radii).for_each(|(r, squared)| *r = squared.sqrt() as f32);
        let largest_radius = squared_radii.iter().copied().fold(0.0, f64::max).sqrt();
        let ranges: Vec<(f64, f64)> = extremes
            .low
            .into_iter()
            .map(T::into)
            .zip(extremes.high.into_iter().map(T::into))
            .collect();
        Self {
            typical_radius: (squared_radii.iter().sum::<f64>() / rows as f64).sqrt(),
            largest_norm: sum_pairs(&centre, &centre, |c, _| c * c).sqrt() + largest_radius,
            half_range: ranges.iter().map(|(low, high)| (high - low) / 2.0).fold(0.0, f64::max),
            span: Span::of(&ranges, size_of::<T>() == 1),
            centre,
            squared_radii,
            radii,
            largest_radius,
            ranges,
        }
    }
}

/// False for NaN too.
pub fn in_range(value: f32) -> bool {
    value.abs() <= MAX_MAGNITUDE
}

trait Stored: Copy + PartialOrd + Into<f64> + Send + Sync {}
impl Stored for u8 {}
impl Stored for f32 {}

fn mean<'a, T: Stored + 'a>(
    rows: impl ExactSizeIterator<Item = &'a [T]>,
    width: usize,
) -> Vec<f64> {
    let count = rows.len() as f64;
    let mut total = vec![0.0; width];
    for row in rows {
        total.iter_mut().zip(row).for_each(|(total, &value)| *total += value.into());
    }
    total.into_iter().map(|total| total / count).collect()
}

struct Extremes<T> {
    low: Vec<T>,
    high: Vec<T>,
}

impl<T: Stored> Extremes<T> {
    #[inline(always)]
    fn include(&mut self, row: &[T]) {
        for ((low, high), &value) in self.low.iter_mut().zip(&mut self.high).zip(row) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
        }
    }
}
