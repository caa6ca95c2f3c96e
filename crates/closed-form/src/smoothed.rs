use std::iter::repeat_n;
use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::params::NonNegative;
use tweedie_denoiser_trait::schedule::task_rows;
use tweedie_denoiser_trait::{
    Condition, Denoiser, Diagnostic, Error, Key, Level, Result, predict, predict_rows,
};

/// The most values in one batch of perturbed copies: 4 GB of them.
const MOST_VALUES: usize = 1 << 30;

/// The settings of [`Smoothed`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SmoothingParams {
    /// How many perturbed copies to average.
    pub num_noise: NonZeroUsize,
    /// The standard deviation of the perturbations.
    pub smoothing_std: NonNegative,
}

impl Default for SmoothingParams {
    fn default() -> Self {
        Self { num_noise: NonZeroUsize::MIN, smoothing_std: NonNegative::ZERO }
    }
}

/// When [`Smoothed`] draws its perturbations.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Noise {
    /// At every call.
    #[default]
    Fresh,
    /// Once for each sample, which keeps them for its whole trajectory.
    Fixed,
}

/// Averages `inner` over Gaussian perturbations of its input. Around [`Optimal`](crate::Optimal)
/// it is SCFDM (Scarvelis, Sáez de Ocáriz Borde and Solomon, arXiv 2310.12395).
///
/// `D(x) = (1/M) Σ_j inner(x + s·ε_j)`
pub struct Smoothed<D> {
    inner: D,
    num_noise: usize,
    smoothing_std: f32,
    noise: Noise,
}

impl<D> Smoothed<D> {
    /// Smooths `inner`.
    pub fn new(inner: D, params: &SmoothingParams) -> Self {
        let (num_noise, smoothing_std) =
            (params.num_noise.get(), params.smoothing_std.get() as f32);
        Self { inner, num_noise, smoothing_std, noise: Noise::default() }
    }

    /// Draws its perturbations as `noise` says.
    #[must_use]
    pub fn with_noise(self, noise: Noise) -> Self {
        Self { noise, ..self }
    }

    /// Each row's copies, next to each other, and a key for each copy.
    fn perturb(&self, x: ArrayView2<f32>, keys: &[Key]) -> Result<(Array2<f32>, Vec<Key>)> {
        Key::check_one_per_row(keys, x.nrows())?;
        if self.num_noise.saturating_mul(x.len().max(x.nrows())) > MOST_VALUES {
            let cause = "the copies of one batch pass 4 GB: lower it, or sampling.batch_size";
            return Err(Error::setting("model.params.num_noise", cause));
        }
        let mut copies = Array2::zeros((x.nrows() * self.num_noise, x.ncols()));
        let Self { num_noise, smoothing_std, noise, .. } = *self;
        let rows = copies.outer_iter_mut().into_par_iter().with_min_len(task_rows(x.ncols()));
        let child_keys = rows.enumerate().map(|(index, mut copy)| {
            let (row, key) = (x.row(index / num_noise), keys[index / num_noise]);
            let key = key.child(index % num_noise);
            let drawn = if noise == Noise::Fixed { key.at_call(0) } else { key };
            for ((copy, x), noise) in copy.iter_mut().zip(row).zip(drawn.normals()) {
                *copy = x + smoothing_std * noise;
            }
            // A key of its own keeps the inner model's randomness apart from this noise.
            key.child(0)
        });
        let child_keys = child_keys.collect();
        Ok((copies, child_keys))
    }

    /// The mean of each row's `denoised` copies.
    fn average(&self, denoised: &Array2<f32>) -> Array2<f32> {
        let mut means = Array2::zeros((denoised.nrows() / self.num_noise, denoised.ncols()));
        let (count, fewest) = (self.num_noise, task_rows(self.num_noise * denoised.ncols()));
        let groups = denoised.axis_chunks_iter(Axis(0), count).into_par_iter().with_min_len(fewest);
        groups.zip(means.outer_iter_mut()).for_each(|(group, mut mean)| {
            // In f64 the mean of equal values is exactly that value.
            let total = group.fold_axis(Axis(0), 0.0, |total, &value| total + f64::from(value));
            mean.zip_mut_with(&total, |mean, total| *mean = (total / count as f64) as f32);
        });
        means
    }
}

impl<D: Denoiser> Denoiser for Smoothed<D> {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        let (copies, keys) = self.perturb(x, keys)?;
        Ok(self.average(&predict(&self.inner, copies.view(), level, &keys)?))
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        let (copies, keys) = self.perturb(x, keys)?;
        let repeated = conditions.iter().flat_map(|&condition| repeat_n(condition, self.num_noise));
        Ok(self.average(&predict_rows(
            &self.inner,
            copies.view(),
            &Vec::from_iter(repeated),
            &keys,
        )?))
    }

    fn diagnose(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Vec<Diagnostic>> {
        let Self { smoothing_std, noise, .. } = *self;
        let one_copy = Smoothed { inner: (), num_noise: 1, smoothing_std, noise };
        let (copies, keys) = one_copy.perturb(x, keys)?;
        self.inner.diagnose(copies.view(), level, &keys)
    }

    fn check_level(&self, level: Level) -> Result<()> {
        self.inner.check_level(level)
    }
}
