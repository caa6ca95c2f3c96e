//! Scales vectors along some directions, and drops the rest of them.
//!
//! Each vector has a lane to itself, and the axes are summed in a fixed order. So no bit of its result
//! depends on the other vectors, or on the threads.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::{SimdFloatElement, dispatch, prelude::*};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use crate::Error;
use crate::gpu::{Device, Gpu, Uploads};
use crate::simd::Isa;
use crate::simd::vector::add_scaled;

/// The most values of axes that one task reads.
const TASK_VALUES: usize = 1 << 19;
/// The fewest that are worth another thread, when a block's own overhead counts as `BLOCK_OVERHEAD` of them.
const LEAST_TASK_VALUES: usize = 2048;
const BLOCK_OVERHEAD: usize = 64;
/// Their sums stay in registers, and they are few enough to share one set of the first-level cache.
const AXES_TOGETHER: usize = 6;
/// Vectors that share each read of the axes. A whole number of the widest lanes.
const VECTORS_TOGETHER: usize = 32;
const MOST_LANES: usize = 16;
/// Narrower vectors gain nothing from `f32`, and their roundings do not average out.
pub const LEAST_ROUGH_WIDTH: usize = 64;

/// Applies one set of axes, on a device that keeps them between calls.
#[derive(Default)]
pub struct Filter {
    gpu: Option<&'static dyn Gpu>,
    uploads: Uploads,
    /// The axes in `f32`, or nothing.
    rough: Vec<f32>,
}

/// A gain along each axis, about a centre.
pub struct Scaling {
    /// One for each axis.
    pub gains: Vec<f64>,
    /// What offsets are taken from.
    pub centre: Vec<f64>,
    /// An offset may be worked on in `f32` if its squared length is below this.
    pub rough_below: f64,
}

/// An offset's squared length, and its product with what it was scaled to.
pub type Products = [f64; 2];

impl Filter {
    /// A filter for `axes` of `width` values, that computes on `device`.
    pub fn new(axes: &[f64], width: usize, device: Device) -> Result<Self, Error> {
        let copied = if width >= LEAST_ROUGH_WIDTH { axes } else { &[] };
        let rough = copied.par_iter().map(|&value| value as f32).collect();
        Ok(Self { gpu: device.open()?, uploads: Default::default(), rough })
    }

    /// `axes·diag(gains)·axesᵀ·(x - centre)` for each row of `x`. `scalings` has one for all the rows, or one
    /// for each. `axes` are the unit vectors that the filter was made for, one after another.
    pub fn apply(
        &self,
        axes: &[f64],
        x: ArrayView2<f32>,
        scalings: &[Scaling],
    ) -> Result<(Array2<f32>, Vec<Products>), Error> {
        let width = x.ncols();
        if scalings.len() != 1 {
            Error::check_count("scalings", x.nrows(), scalings.len())?;
        }
        for Scaling { gains, centre, .. } in scalings {
            if centre.len() != width {
                return Err(Error::Width { expected: centre.len(), found: width });
            }
            Error::check_count("values in the axes", width * gains.len(), axes.len())?;
        }
        let (mut moves, mut products) = (Array2::zeros(x.dim()), vec![[0.0; 2]; x.nrows()]);
        let gpu = self.gpu.filter(|_| !axes.is_empty() && !x.is_empty());
        let found =
            gpu.map(|gpu| gpu.filter(axes, &self.uploads, x, scalings)).transpose()?.flatten();
        let outputs = moves.axis_chunks_iter_mut(Axis(0), VECTORS_TOGETHER);
        let blocks = Vec::from_iter(x.axis_chunks_iter(Axis(0), VECTORS_TOGETHER).zip(outputs));
        let blocks = blocks.into_par_iter().zip(products.par_chunks_mut(VECTORS_TOGETHER));
        let fewest = LEAST_TASK_VALUES / (axes.len() + BLOCK_OVERHEAD);
        blocks.with_min_len(fewest.max(1)).enumerate().for_each(
            |(block, ((x, moves), products))| {
                let scalings = if scalings.len() == 1 {
                    scalings
                } else {
                    &scalings[block * VECTORS_TOGETHER..][..x.nrows()]
                };
                match &found {
                    Some(found) => record(x, scalings, moves, products, |i, n| {
                        found[[block * VECTORS_TOGETHER + i, n]]
                    }),
                    None => self.apply_to_block(axes, scalings, x, moves, products),
                }
            },
        );
        Ok((moves, products))
    }

    fn apply_to_block(
        &self,
        axes: &[f64],
        scalings: &[Scaling],
        x: ArrayView2<f32>,
        moves: ArrayViewMut2<f32>,
        products: &mut [Products],
    ) {
        let (lanes, rank) = (x.nrows().next_multiple_of(MOST_LANES), scalings[0].gains.len());
        let (mut offsets, mut is_rough) = (vec![0.0; x.ncols() * lanes], [false; VECTORS_TOGETHER]);
        for (lane, row) in x.rows().into_iter().enumerate() {
            let (Scaling { centre, rough_below, .. }, mut length) = (own(scalings, lane), 0.0);
            for (n, (&x, centre)) in row.iter().zip(centre).enumerate() {
                offsets[n * lanes + lane] = f64::from(x) - centre;
                length += offsets[n * lanes + lane].powi(2);
            }
            is_rough[lane] = self.rough.len() == axes.len() && length < *rough_below;
        }
        let gains: Cow<[f64]> = match scalings {
            [shared] => (&shared.gains).into(),
            _ => (0..rank * lanes).map(|n| own(scalings, n % lanes).gains[n / lanes]).collect(),
        };
        let (offsets, gains) = (&*offsets, &*gains);
        let (is_rough, all) = (&is_rough[..x.nrows()], 0..rank);
        let (mut rough, mut fine) = (Vec::new(), Vec::new());
        if is_rough.contains(&true) {
            let [gains, offsets] =
                [gains, offsets].map(|all| Vec::from_iter(all.iter().map(|&value| value as f32)));
            rough = Block { axes: &self.rough, gains: &gains, offsets: &offsets, lanes }
                .sum(all.clone());
        }
        if is_rough.contains(&false) {
            fine = Block { axes, gains, offsets, lanes }.sum(all);
        }
        record(x, scalings, moves, products, |i, n| match is_rough[i] {
            true => rough[n * lanes + i].into(),
            false => fine[n * lanes + i],
        });
    }
}

/// That of `row`, among one for all or one for each.
pub fn own(scalings: &[Scaling], row: usize) -> &Scaling {
    &scalings[row.min(scalings.len() - 1)]
}

/// Stores what is `found` for each row and value, and its products while they have all their digits.
fn record(
    x: ArrayView2<f32>,
    scalings: &[Scaling],
    mut moves: ArrayViewMut2<f32>,
    products: &mut [Products],
    found: impl Fn(usize, usize) -> f64,
) {
    for (i, (mut moves, products)) in moves.rows_mut().into_iter().zip(products).enumerate() {
        let (mut length, mut overlap) = (0.0, 0.0);
        for (n, ((target, &x), centre)) in
            moves.iter_mut().zip(x.row(i)).zip(&own(scalings, i).centre).enumerate()
        {
            let (offset, step) = (f64::from(x) - centre, found(i, n));
            (*target, length, overlap) =
                (step as f32, length + offset * offset, overlap + offset * step);
        }
        *products = [length, overlap];
    }
}

struct Block<'a, T> {
    axes: &'a [T],
    /// One for each axis, or `[axes][lanes]`.
    gains: &'a [T],
    /// `[width][lanes]`, as results are.
    offsets: &'a [T],
    lanes: usize,
}

impl<T: SimdFloatElement + Send + Sync> Block<'_, T> {
    /// The part of the result that lies along these `axes`.
    fn sum(&self, axes: Range<usize>) -> Vec<T> {
        let (width, groups) = (self.offsets.len() / self.lanes, axes.len().div_ceil(AXES_TOGETHER));
        if axes.len() * width > TASK_VALUES && groups > 1 {
            let middle = axes.start + groups / 2 * AXES_TOGETHER;
            let (mut first, second) =
                rayon::join(|| self.sum(axes.start..middle), || self.sum(middle..axes.end));
            add_scaled(&mut first, T::from(true), &second);
            return first;
        }
        let mut moves = vec![T::default(); self.offsets.len()];
        dispatch!(Isa::chosen_level(), simd => {
            for first in axes.clone().step_by(AXES_TOGETHER) {
                let (group, len) = (first..axes.end.min(first + AXES_TOGETHER), len::<T, _>(simd));
                for lane in (0..self.lanes).step_by(2 * len) {
                    match lane + len < self.lanes {
                        true => self.add_group::<_, 2>(simd, group.clone(), lane, &mut moves),
                        false => self.add_group::<_, 1>(simd, group.clone(), lane, &mut moves),
                    }
                }
            }
        });
        moves
    }

    /// For the lanes of `COUNT` registers from `lane`.
    #[inline(always)]
    fn add_group<S: Simd, const COUNT: usize>(
        &self,
        simd: S,
        group: Range<usize>,
        lane: usize,
        moves: &mut [T],
    ) {
        let (width, len) = (self.offsets.len() / self.lanes, len::<T, S>(simd));
        // A short group repeats its last axis, with no gain.
        let axes: [_; AXES_TOGETHER] = std::array::from_fn(|axis| {
            &self.axes[(group.start + axis).min(group.end - 1) * width..][..width]
        });
        let mut along = [[T::Native::<S>::splat(simd, T::default()); COUNT]; AXES_TOGETHER];
        for (n, offsets) in (0..width).zip(self.offsets.chunks_exact(self.lanes)) {
            for (part, offsets) in offsets[lane..lane + COUNT * len].chunks_exact(len).enumerate() {
                let offsets = T::Native::<S>::from_slice(simd, offsets);
                for axis in 0..AXES_TOGETHER {
                    along[axis][part] = offsets.mul_add(axes[axis][n], along[axis][part]);
                }
            }
        }
        for (axis, along) in along.iter_mut().enumerate() {
            let index = group.start + axis;
            for (part, along) in along.iter_mut().enumerate() {
                *along *= if index >= group.end {
                    T::Native::<S>::splat(simd, T::default())
                } else if self.gains.len() * width == self.axes.len() {
                    T::Native::<S>::splat(simd, self.gains[index])
                } else {
                    T::Native::<S>::from_slice(
                        simd,
                        &self.gains[index * self.lanes + lane + part * len..][..len],
                    )
                };
            }
        }
        for (n, moves) in (0..width).zip(moves.chunks_exact_mut(self.lanes)) {
            let values = axes.map(|axis| axis[n]);
            for (part, target) in moves[lane..lane + COUNT * len].chunks_exact_mut(len).enumerate()
            {
                let mut sum = T::Native::<S>::from_slice(simd, target);
                for axis in 0..AXES_TOGETHER {
                    sum = along[axis][part].mul_add(values[axis], sum);
                }
                sum.store_slice(target);
            }
        }
    }
}

/// The lanes in a register of `T`.
fn len<T: SimdFloatElement, S: Simd>(_: S) -> usize {
    T::Native::<S>::LEN
}
