use faer::MatRef;
use ndarray::{Array1, Array2, ArrayView2};
use tweedie_denoiser_trait::data::{AtPath, Shared};
use tweedie_denoiser_trait::kernels::{Filter, Products, Scaling};
use tweedie_denoiser_trait::{Cache, Dataset, Device, Error, Level, Result};

use crate::spectrum::Spectrum;

/// Raise it when a cached Gaussian would be read or fitted differently.
const FORMAT_VERSION: u32 = 1;
/// A log density is a difference between squared lengths over `v`. Up to this much more than the noise
/// accounts for, `f32` leaves it within about a thousandth, which is enough for values of about 1.
const ROUGH_LENGTH: f64 = 32_768.0;

/// A normal distribution, held as its principal axes. Off them it has no variance.
pub struct Gaussian {
    /// The mean, the `stored` variances from the largest down, then an axis for each of them.
    values: Shared<f64>,
    width: usize,
    stored: usize,
    rank: usize,
    filter: Filter,
}

impl Gaussian {
    /// The dataset's mean and covariance, from the `cache` if they are there.
    ///
    /// The covariance divides by `N - 1`, and that of one example is zero.
    pub fn fit(dataset: &Dataset, cache: &Cache) -> Result<Self> {
        let key = dataset.fingerprint().with(&FORMAT_VERSION);
        let (rank, bytes) = cache.get_or_build("gaussian", key, |file| {
            let spectrum = Spectrum::of_examples(dataset, cache.progress())?;
            for part in spectrum.parts() {
                file.write_all(bytemuck::cast_slice(part)).at(cache.folder())?;
            }
            Ok::<_, Error>(spectrum.rank())
        })?;
        let values = bytes.cast().ok_or("a cached Gaussian is misaligned").at(cache.folder())?;
        Ok(Self { values, width: dataset.width(), stored: rank, rank, filter: Filter::default() })
    }

    pub(crate) fn of_spectrum(spectrum: &Spectrum) -> Self {
        let values = Shared::new(spectrum.parts().collect::<Vec<_>>().concat());
        Self {
            values,
            width: spectrum.width(),
            stored: spectrum.rank(),
            rank: spectrum.rank(),
            filter: Filter::default(),
        }
    }

    /// Denoises on `device`.
    pub(crate) fn on(self, device: Device) -> Result<Self> {
        Ok(Self { filter: Filter::new(self.axis_values(), self.width, device)?, ..self })
    }

    /// Keeps at most the `rank` axes of most variance.
    #[must_use]
    pub fn truncated(self, rank: usize) -> Self {
        Self { rank: rank.min(self.rank), ..self }
    }

    /// The mean.
    pub fn mean(&self) -> &[f64] {
        &self.values[..self.width]
    }

    /// The variance along each axis, largest first. All are positive.
    pub fn variances(&self) -> &[f64] {
        &self.values[self.width..][..self.rank]
    }

    /// Unit vectors, as the columns of a `[width, rank]` matrix.
    pub fn axes(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(self.axis_values(), self.width, self.rank)
    }

    /// Column `index` of [`Self::axes`], or nothing if there is none.
    pub fn axis(&self, index: usize) -> &[f64] {
        self.axis_values().chunks(self.width).nth(index).unwrap_or_default()
    }

    fn axis_values(&self) -> &[f64] {
        &self.values[self.width + self.stored..][..self.width * self.rank]
    }

    /// `E[y | x]` for each row of `x = a·y + √v·ε`, with `y` drawn from this Gaussian. `levels` has one
    /// for all the rows, or one for each. With it come the products that [`Self::log_densities`] needs.
    pub(crate) fn condition(
        &self,
        x: ArrayView2<f32>,
        levels: &[Level],
    ) -> Result<(Array2<f32>, Vec<Products>)> {
        let squares =
            self.variances().iter().copied().chain(self.mean().iter().map(|mean| mean * mean));
        let size = (squares.sum::<f64>() / self.width as f64).sqrt();
        let scalings = Vec::from_iter(levels.iter().map(|&level| self.scaling(level, size)));
        let (mut means, products) = self.filter.apply(self.axis_values(), x, &scalings)?;
        for row in means.as_slice_mut().unwrap_or_default().chunks_mut(self.width) {
            row.iter_mut()
                .zip(self.mean())
                .for_each(|(step, mean)| *step = (mean + f64::from(*step)) as f32);
        }
        Ok((means, products))
    }

    /// `log p(x)` for each row, less a constant that depends on its level alone.
    pub(crate) fn log_densities(&self, products: &[Products], levels: &[Level]) -> Array1<f64> {
        let terms = Vec::from_iter(levels.iter().map(|level| {
            let (a, v) = (level.signal(), level.variance());
            (a, v, self.variances().iter().map(|s| (a * a * s / v).ln_1p()).sum::<f64>())
        }));
        // (a²·Σ + v·I)⁻¹ takes an offset to (offset - a·step) / v.
        let rows = products.iter().zip(terms.iter().cycle());
        rows.map(|([length, overlap], (a, v, log_volume))| {
            -((length - a * overlap) / v + log_volume) / 2.0
        })
        .collect()
    }

    /// `size` is the root mean square of the values.
    fn scaling(&self, level: Level, size: f64) -> Scaling {
        let (a, v, mean) = (level.signal(), level.variance(), self.mean());
        let gains = self.variances().iter().map(|s| a * s / (a * a * s + v)).collect();
        let rough_below = v * (ROUGH_LENGTH + self.width as f64) / size.max(1.0);
        Scaling { gains, centre: mean.iter().map(|mean| a * mean).collect(), rough_below }
    }
}
