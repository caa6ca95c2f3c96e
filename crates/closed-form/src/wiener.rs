use ndarray::{Array2, ArrayView2};
use tweedie_denoiser_trait::params::NoParams;
use tweedie_denoiser_trait::{Condition, Context, Denoiser, Key, Level, Result};

use crate::Gaussian;

/// The linear denoiser with the least error on the training set, whose mean is `μ` and whose
/// covariance is `Σ` (Wang and Vastola, arXiv 2412.09726):
///
/// `D(x) = μ + a·Σ·(a²·Σ + v·I)⁻¹·(x - a·μ)`
pub struct Wiener(Gaussian);

impl Wiener {
    /// Fits the dataset, or finds that done in the cache.
    pub fn fit(_: NoParams, context: &Context) -> Result<Self> {
        Gaussian::fit(context.dataset, context.cache)?.on(context.device).map(Self)
    }
}

impl Denoiser for Wiener {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        Ok(self.0.condition(x, &[level])?.0)
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        Ok(self.0.condition(x, &Condition::levels(conditions))?.0)
    }
}
