//! Denoisers that are a formula over whole training examples.
//!
//! ```
//! use ndarray::array;
//! use tweedie_closed_form::Optimal;
//! use tweedie_denoiser_trait::{Dataset, Denoiser, Key, Level};
//!
//! let optimal = Optimal::exact(&Dataset::from_floats(vec![-1.0, 1.0], &[1])?)?;
//! let x0 = optimal.denoise(array![[0.9]].view(), Level::from_sigma(0.1)?, &[Key::new(0, 0)])?;
//! assert_eq!(x0, array![[1.0]]);
//! # Ok::<(), tweedie_denoiser_trait::Error>(())
//! ```

mod blend;
mod examples;
mod gaussian;
mod hnsw;
mod k_means;
mod mixture;
mod nearest;
mod optimal;
mod scfdm;
mod smoothed;
mod spectrum;
mod wiener;

pub use blend::{Blend, BlendParams, Mix, Weights};
pub use examples::{kernel_device, posterior, table_of};
pub use gaussian::Gaussian;
pub use mixture::{Component, Components, Covariance, Mixture, MixtureParams};
pub use nearest::Nearest;
pub use optimal::{Index, Optimal, OptimalParams};
pub use smoothed::{Noise, Smoothed, SmoothingParams};
use tweedie_denoiser_trait::params::NoParams;
use tweedie_denoiser_trait::{Context, Registry};
pub use wiener::Wiener;

/// Adds `optimal`, `scfdm`, `nearest_dataset`, `wiener`, `gaussian_mixture` and `blend`.
pub fn register(registry: &mut Registry) {
    let about = "the exact posterior mean of the training set";
    registry
        .add("optimal", about, |params: OptimalParams, context: &Context| {
            Optimal::on(context.device, context.dataset, &params, context.cache)
        })
        .checked_by(OptimalParams::check);
    let about = "optimal, or any model, averaged over perturbed copies of its input";
    registry.add("scfdm", about, scfdm::build).checked_by(scfdm::check).settled_by(scfdm::settle);
    let about = "the training example nearest to the input";
    registry.add("nearest_dataset", about, |_: NoParams, context: &Context| {
        Ok(Nearest::new(context.dataset, context.device)?.placed(context.placement))
    });
    let about = "the best linear denoiser: exact for a Gaussian with the data's covariance";
    registry.add("wiener", about, |_: NoParams, context: &Context| {
        Wiener::fit(context.dataset, context.cache, context.device)
    });
    let about = "the exact posterior mean of a mixture of Gaussians, given or fitted";
    registry
        .add("gaussian_mixture", about, |params: MixtureParams, context: &Context| {
            Mixture::new(&params, context)
        })
        .settled_by(|params, context| Ok(params.settled(context.dataset)));
    let about = "a sum of other models, with weights for each level that are given or fitted";
    let build = |params: BlendParams, context: &Context| Blend::new(&params, context);
    registry
        .add("blend", about, build)
        .checked_by(BlendParams::check)
        .settled_by(BlendParams::settled);
}
