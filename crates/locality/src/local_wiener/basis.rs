//! A window's leading principal axes, and every training patch's coordinates along them.

use std::num::NonZeroUsize;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tweedie_closed_form::Gaussian;
use tweedie_denoiser_trait::data::{AtPath, Shared};
use tweedie_denoiser_trait::{Cache, Dataset, Error, Result};

use super::windows::Window;

/// Raise it when a cached basis would be read or fitted differently.
const FORMAT_VERSION: u32 = 2;
/// Patches that are projected at once.
const BLOCK: usize = 128;

#[derive(Serialize, Deserialize)]
pub struct Basis {
    pub mean: Vec<f64>,
    pub variances: Vec<f64>,
    /// One after another.
    axes: Vec<f64>,
}

impl Basis {
    /// With the coordinates of each of `images`, from the `cache` if they are there.
    pub fn fit(
        images: &Dataset,
        window: &Window,
        rank: NonZeroUsize,
        cache: &Cache,
    ) -> Result<(Self, Shared<f32>)> {
        let key = images.fingerprint().with(&(FORMAT_VERSION, &window.values, rank));
        let (basis, bytes) = cache.get_or_build("window", key, |file| {
            let patches = window.crop(images)?;
            let gaussian = Gaussian::fit(&patches, cache)?.truncated(rank.get());
            let (mean, variances) = (gaussian.mean().to_vec(), gaussian.variances().to_vec());
            let axes = (0..variances.len()).flat_map(|axis| gaussian.axis(axis)).copied().collect();
            let basis = Self { mean, variances, axes };
            file.write_all(bytemuck::cast_slice(&basis.project(&patches))).at(cache.folder())?;
            Ok::<_, Error>(basis)
        })?;
        Ok((basis, bytes.cast().ok_or("a cached window is misaligned").at(cache.folder())?))
    }

    /// Unit vectors, as columns.
    pub fn axes(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.axes, self.mean.len(), self.variances.len())
    }

    fn project(&self, patches: &Dataset) -> Vec<f32> {
        let (width, rank) = self.axes().shape();
        let axes = Mat::from_fn(rank, width, |axis, n| self.axes()[(n, axis)] as f32);
        let mut coordinates = vec![0.0; patches.len() * rank];
        let blocks = coordinates.par_chunks_mut(BLOCK * rank.max(1));
        blocks.enumerate().for_each(|(block, coordinates)| {
            let rows = Vec::from_iter((block * BLOCK..).take(coordinates.len() / rank));
            let (mut offsets, _) =
                patches.select(&rows).unwrap_or_default().into_raw_vec_and_offset();
            for row in offsets.chunks_mut(width) {
                // A mean far from zero has digits that `f32` lacks.
                row.iter_mut()
                    .zip(&self.mean)
                    .for_each(|(y, mean)| *y = (f64::from(*y) - mean) as f32);
            }
            let offsets = MatRef::from_column_major_slice(&offsets, width, rows.len());
            let coordinates = MatMut::from_column_major_slice_mut(coordinates, rank, rows.len());
            matmul(coordinates, Accum::Replace, &axes, offsets, 1.0, Par::Seq);
        });
        coordinates
    }
}
