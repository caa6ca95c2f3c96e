//! What one window's training patches say of a noisy one.

use std::num::NonZeroUsize;

use faer::prelude::Solve;
use faer::{Col, ColRef, Mat, Side};
use ndarray::{Array2, ArrayView2, Axis};
use tweedie_denoiser_trait::data::Shared;
use tweedie_denoiser_trait::kernels::{Error, Table};
use tweedie_denoiser_trait::{Level, posterior};

use super::basis::Basis;
use super::neighbours::Neighbours;

/// A covariance is off by less than this share of the variances along its two axes.
const ROUNDING: f64 = 1e-12;

pub struct Examples {
    pub basis: Basis,
    /// Each patch, in that basis.
    pub coordinates: Shared<f32>,
    /// The same values.
    pub table: Table,
}

impl Examples {
    /// A column for each row of `x`: the estimate from its neighbours, less that of the Wiener filter.
    pub fn corrections(
        &self,
        x: ArrayView2<f32>,
        level: Level,
        neighbours: NonZeroUsize,
    ) -> Result<Mat<f64>, Error> {
        let (a, v, Basis { mean, variances, .. }) = (level.signal(), level.variance(), &self.basis);
        let offsets = Mat::from_fn(x.ncols(), x.nrows(), |n, i| f64::from(x[[i, n]]) - a * mean[n]);
        let seen = self.basis.axes().transpose() * offsets;
        let queries =
            Array2::from_shape_fn((x.nrows(), seen.nrows()), |(i, n)| seen[(n, i)] as f32);
        let (patches, width) = (&*self.coordinates, seen.nrows());
        let estimate = |i, gaps| estimate(seen.col(i), &Neighbours { patches, width, gaps }, level);
        let estimates = self.table.neighbourhoods(queries.view(), a, neighbours, estimate)?;
        let (mut estimates, trusts): (Vec<_>, Vec<_>) = estimates.into_iter().unzip();

        // Where the posterior is wider than the neighbours, its plain mean has examples enough.
        let doubted = Vec::from_iter((0..x.nrows()).filter(|&i| trusts[i] < 1.0));
        let queries = queries.select(Axis(0), &doubted);
        let means = self.table.softmax_mean(queries.view(), posterior(level, 1.0))?;
        for (&i, mean) in doubted.iter().zip(means.rows()) {
            for (estimate, &mean) in estimates[i].iter_mut().zip(mean) {
                *estimate += (1.0 - trusts[i]) * (f64::from(mean) - *estimate);
            }
        }
        let wiener = |n: usize, i| a * variances[n] / (a * a * variances[n] + v) * seen[(n, i)];
        let changes = Mat::from_fn(seen.nrows(), x.nrows(), |n, i| estimates[i][n] - wiener(n, i));
        Ok(self.basis.axes() * changes)
    }
}

/// The posterior mean under a Gaussian fitted to the `nearest` patches, and how far to trust it.
fn estimate(seen: ColRef<f64>, nearest: &Neighbours, level: Level) -> (Col<f64>, f64) {
    let (a, v, rank) = (level.signal(), level.variance(), seen.nrows());
    let mean_gap = nearest.mean_gap() * a / v;
    if mean_gap <= 0.5 {
        return (Col::zeros(rank), 0.0);
    }
    let (mean, covariance) = nearest.moments();
    // The neighbours' weights have used about `1 / mean_gap` of the likelihood. This is the rest.
    let precision = (1.0 - 1.0 / mean_gap).max(0.0) * a * a / v;
    let mut system = precision.min(1e200) * covariance;
    // Each axis has a margin of its own, so that a wide one does not blur a narrow one.
    (0..rank).for_each(|n| system[(n, n)] = 1.0 + system[(n, n)].max(0.0) * (1.0 + ROUNDING));
    let mut offset = a * mean - seen;
    if let Ok(factor) = system.llt(Side::Lower) {
        factor.solve_in_place(&mut offset);
    }
    ((seen + offset) / a, (2.0 * mean_gap - 1.0).min(1.0))
}
