//! Scales vectors along some directions, and drops the rest of them.

use faer::diag::DiagRef;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use crate::gpu::Dense;
use crate::{Device, Error};

/// The most values of axes that one task reads.
const TASK_VALUES: usize = 1 << 19;
const AXES_TOGETHER: usize = 32;
const FEW_VECTORS: usize = 32;

/// Applies one set of axes, on a device that keeps them between calls.
#[derive(Default)]
pub struct Filter(Option<Box<dyn Dense>>);

impl Filter {
    /// A filter that computes on `device`.
    pub fn on(device: Device) -> Result<Self, Error> {
        Ok(Self(device.open()?.dense))
    }

    /// `axes·diag(gains)·axesᵀ·vectors`. Every call must have the same `axes`, or their first few.
    ///
    /// # Shapes
    /// `axes` is `[width, rank]`, `gains` is `[rank]`, and `vectors` and the result are `[width, count]`.
    pub fn apply(
        &self,
        axes: MatRef<f64>,
        gains: &[f64],
        vectors: &Mat<f64>,
    ) -> Result<Mat<f64>, Error> {
        for (expected, found) in [(axes.nrows(), vectors.nrows()), (axes.ncols(), gains.len())] {
            if expected != found {
                return Err(Error::Width { expected, found });
            }
        }
        match &self.0 {
            Some(dense) if !gains.is_empty() && vectors.ncols() > 0 => {
                dense.filter(axes, gains, vectors)
            }
            _ => Ok(filter(axes, gains, vectors)),
        }
    }
}

fn filter(axes: MatRef<f64>, gains: &[f64], vectors: &Mat<f64>) -> Mat<f64> {
    if vectors.ncols() > FEW_VECTORS {
        return axes * (DiagRef::from_slice(gains) * (axes.transpose() * vectors));
    }
    if axes.nrows() * axes.ncols() > TASK_VALUES && axes.ncols() > 1 {
        let (first, second) = axes.split_at_col(axes.ncols() / 2);
        let (first_gains, second_gains) = gains.split_at(first.ncols());
        let (first, second) = rayon::join(
            || filter(first, first_gains, vectors),
            || filter(second, second_gains, vectors),
        );
        return first + second;
    }
    // With few vectors memory is the limit, so a few axes serve both products from the cache.
    let mut moves = Mat::zeros(vectors.nrows(), vectors.ncols());
    for (index, gains) in gains.chunks(AXES_TOGETHER).enumerate() {
        let axes = axes.subcols(index * AXES_TOGETHER, gains.len());
        let mut along = Mat::zeros(vectors.ncols(), gains.len());
        matmul(&mut along, Accum::Replace, vectors.transpose(), axes, 1.0, Par::Seq);
        let along = along * DiagRef::from_slice(gains);
        matmul(&mut moves, Accum::Add, axes, along.transpose(), 1.0, Par::Seq);
    }
    moves
}
