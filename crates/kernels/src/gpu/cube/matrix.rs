//! Matrices on a GPU, padded with zeros so that any platform can multiply them.

use std::ops::Range;

use bytemuck::Pod;
use cubecl::prelude::*;
use rayon::prelude::*;

use super::kernels::product::{TILE, UNITS, multiply};
use super::platform::Platform;
use super::shelf::Uploads;
use super::work::{Buffer, Fallible, Grid, Work, launch};
use crate::store::Store;

/// The most bytes whose products surely add up within an `i32`.
pub const DEEPEST: usize = 1 << 16;
/// The fewest bytes that are worth another thread.
const TASK_BYTES: usize = 1 << 15;

pub fn padded(count: usize) -> usize {
    count.next_multiple_of(TILE)
}

/// The fewest things of so many `bytes` to give a thread.
pub fn per_task(bytes: usize) -> usize {
    TASK_BYTES.div_ceil(bytes)
}

/// `0..count` in runs of at most `most`, or of one.
pub fn runs(count: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    let most = most.max(1);
    (0..count).step_by(most).map(move |first| first..count.min(first.saturating_add(most)))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Signed, and four to an element of a buffer.
    Bytes,
    Singles,
    Doubles,
}

impl Kind {
    pub fn of(table: &Store) -> Self {
        if table.holds_bytes() { Self::Bytes } else { Self::Singles }
    }

    pub fn value_bytes(self) -> usize {
        match self {
            Self::Bytes => 1,
            Self::Singles => 4,
            Self::Doubles => 8,
        }
    }

    /// How many elements of a buffer hold so many `values`.
    pub fn elements(self, values: usize) -> usize {
        if self == Self::Bytes { values / 4 } else { values }
    }
}

/// A number that a matrix can hold.
pub trait Value: Pod + Send + Sync {
    const KIND: Kind;
}
impl Value for i8 {
    const KIND: Kind = Kind::Bytes;
}
impl Value for f32 {
    const KIND: Kind = Kind::Singles;
}
impl Value for f64 {
    const KIND: Kind = Kind::Doubles;
}

/// A number that kernels compute with.
pub trait Number: Numeric + Pod {
    /// The nearest to a `real` that is known to fit.
    fn of(real: f64) -> Self;
}

macro_rules! numbers {
    ($($number:ty: $nearest:expr),*) => {$(
        impl Number for $number {
            fn of(real: f64) -> Self {
                $nearest(real) as Self
            }
        }
    )*};
}
numbers!(i32: f64::round, i64: f64::round, f32: f64::from, f64: f64::from);

/// Part of a buffer. Everything counts values, and is a multiple of [`TILE`].
#[derive(Clone)]
pub struct Matrix {
    pub buffer: Buffer,
    pub kind: Kind,
    pub start: usize,
    pub stride: usize,
    pub rows: usize,
    pub depth: usize,
}

impl Matrix {
    /// All of a `buffer`, in rows of `depth` values.
    pub fn new(buffer: Buffer, kind: Kind, depth: usize) -> Self {
        Self {
            rows: buffer.len / kind.elements(depth),
            buffer,
            kind,
            start: 0,
            stride: depth,
            depth,
        }
    }

    pub fn rows(&self, rows: Range<usize>) -> Self {
        let start = self.start + rows.start * self.stride;
        Self { start, rows: padded(rows.len()), ..self.clone() }
    }

    pub fn columns(&self, columns: Range<usize>) -> Self {
        Self { start: self.start + columns.start, depth: padded(columns.len()), ..self.clone() }
    }
}

impl<P: Platform> Work<'_, P> {
    /// A matrix of this shape, of which `fill` writes each row, given its number.
    pub fn matrix<T: Value>(
        &self,
        (rows, depth): (usize, usize),
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Fallible<Matrix> {
        let stride = padded(depth);
        let Buffer { handle, len } = P::upload(self, padded(rows) * stride, |all: &mut [T]| {
            let lines = all.par_chunks_mut(stride).with_min_len(per_task(stride * size_of::<T>()));
            lines.enumerate().for_each(|(row, line)| {
                let (own, padding) = line.split_at_mut(if row < rows { depth } else { 0 });
                padding.fill(T::zeroed());
                if row < rows {
                    fill(row, own);
                }
            });
        })?;
        Ok(Matrix::new(Buffer { handle, len: T::KIND.elements(len) }, T::KIND, stride))
    }

    /// The same for one that is [kept](Self::kept) as that `part` of an owner's `layout`.
    pub fn kept_matrix<T: Value>(
        &self,
        (owner, layout, part): (&Uploads, &str, Range<usize>),
        shape: (usize, usize),
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Fallible<Matrix> {
        let layout = format!("{layout} {:?}", T::KIND);
        let buffer = self.kept(owner, layout, part, || Ok(self.matrix(shape, fill)?.buffer))?;
        Ok(Matrix::new(buffer, T::KIND, padded(shape.1)))
    }

    pub fn multiply_anywhere(&self, left: &Matrix, right: &Matrix) -> Fallible<Buffer> {
        match left.kind {
            Kind::Bytes => self.multiply_as::<i32>(left, right),
            Kind::Singles => self.multiply_as::<f32>(left, right),
            Kind::Doubles => self.multiply_as::<f64>(left, right),
        }
    }

    fn multiply_as<T: Number>(&self, left: &Matrix, right: &Matrix) -> Fallible<Buffer> {
        let (products, kind) = (self.empty::<T>(left.rows * right.rows), left.kind);
        for run in runs(kind.elements(left.depth), P::LOOP_TURNS / 2) {
            launch!(
                self,
                Grid { cubes: products.len / (TILE * TILE), units: UNITS },
                multiply<T>,
                [left.buffer, right.buffer, products],
                kind.elements(left.start) + run.start,
                kind.elements(left.stride),
                kind.elements(right.start) + run.start,
                kind.elements(right.stride),
                right.rows,
                run.len(),
                (run.start == 0).into(),
                kind == Kind::Bytes,
            );
        }
        Ok(products)
    }
}
