mod components;

use ndarray::{Array1, Array2, ArrayView2, Zip};
use tweedie_denoiser_trait::{Context, Denoiser, Key, Level, Result};

pub use self::components::{Component, Components, Covariance, MixtureParams};
use crate::Gaussian;

/// The exact posterior mean of a mixture of Gaussians (Wang and Vastola, arXiv 2412.09726).
/// With `W_k` the [`Wiener`](crate::Wiener) filter of component `k`:
///
/// `D(x) = Σ softmax_k(log π_k + log N(x; a·μ_k, a²·Σ_k + v·I)) · W_k(x)`
pub struct Mixture {
    /// Each with its weight `π`. There is at least one.
    components: Vec<(f64, Gaussian)>,
}

impl Mixture {
    /// Takes the components that `params` gives, or fits them to the context's dataset.
    pub fn new(params: &MixtureParams, context: &Context) -> Result<Self> {
        let rank = params.rank.unwrap_or(usize::MAX);
        let prepare =
            |(weight, one): (f64, Gaussian)| Ok((weight, one.truncated(rank).on(context.device)?));
        let components = params.components.gaussians(context)?.into_iter().map(prepare);
        Ok(Self { components: components.collect::<Result<_>>()? })
    }
}

impl Denoiser for Mixture {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        let mut means = Array2::<f64>::zeros(x.dim());
        let mut log_masses = Array1::from_elem(x.nrows(), f64::NEG_INFINITY);
        for (weight, gaussian) in &self.components {
            let own = gaussian.condition(x, level)?;
            let rows = Zip::from(means.rows_mut()).and(own.means.rows());
            rows.and(&mut log_masses).and(&own.log_densities).for_each(
                |mut mean, own, log_mass, log_density| {
                    let logit = weight.ln() + log_density;
                    *log_mass = log_mass.max(logit) + (-(*log_mass - logit).abs()).exp().ln_1p();
                    let share = (logit - *log_mass).exp();
                    mean.zip_mut_with(&own, |mean, own| *mean += share * (own - *mean));
                },
            );
        }
        Ok(means.mapv(|mean| mean as f32))
    }
}
