mod components;

use ndarray::{Array1, Array2, ArrayView2, Zip};
use tweedie_denoiser_trait::{Condition, Context, Denoiser, Key, Level, Result};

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
    pub fn fit(params: MixtureParams, context: &Context) -> Result<Self> {
        let rank = params.rank.unwrap_or(usize::MAX);
        let prepare =
            |(weight, one): (f64, Gaussian)| Ok((weight, one.truncated(rank).on(context.device)?));
        let components = params.components.gaussians(context)?.into_iter().map(prepare);
        Ok(Self { components: components.collect::<Result<_>>()? })
    }

    fn means(&self, x: ArrayView2<f32>, levels: &[Level]) -> Result<Array2<f32>> {
        let mut means = Array2::<f64>::zeros(x.dim());
        // Each row's highest logit so far, and its total weight if that one weighs 1.
        let mut tallies = Array1::from_elem(x.nrows(), (f64::MIN, 0.0));
        for (weight, gaussian) in &self.components {
            let ((own, products), log_weight) = (gaussian.condition(x, levels)?, weight.ln());
            let rows = Zip::from(means.rows_mut()).and(own.rows());
            rows.and(&mut tallies).and(&gaussian.log_densities(&products, levels)).for_each(
                |mut mean, own, (top, mass), log_density| {
                    let logit = log_weight + log_density;
                    let lesser = (-(*top - logit).abs()).exp();
                    let (old, new) = if logit > *top { (lesser, 1.0) } else { (1.0, lesser) };
                    (*top, *mass) = (top.max(logit), *mass * old + new);
                    let share = new / *mass;
                    mean.iter_mut()
                        .zip(own)
                        .for_each(|(mean, &own)| *mean += share * (f64::from(own) - *mean));
                },
            );
        }
        Ok(means.mapv(|mean| mean as f32))
    }
}

impl Denoiser for Mixture {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        self.means(x, &[level])
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        self.means(x, &Condition::levels(conditions))
    }
}
