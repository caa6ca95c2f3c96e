//! Denoisers that are a formula over whole training examples.
//!
//! Each is made by its `fit`, from its params and a context, as a model of any other crate is.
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

pub use blend::{Blend, BlendParams, Mix};
pub use gaussian::Gaussian;
pub use mixture::{Component, Components, Covariance, Mixture, MixtureParams};
pub use nearest::Nearest;
pub use optimal::{Index, Optimal, OptimalParams};
pub use smoothed::{Noise, Smoothed, SmoothingParams};
use tweedie_denoiser_trait::Registry;
pub use wiener::Wiener;

/// Adds `optimal`, `scfdm`, `nearest_dataset`, `wiener`, `gaussian_mixture` and `blend`.
pub fn register(registry: &mut Registry) {
    let about = "the exact posterior mean of the training set";
    registry.add("optimal", about, Optimal::fit).checked_by(OptimalParams::check);
    let about = "optimal, or any model, averaged over perturbed copies of its input";
    registry.add("scfdm", about, scfdm::fit).checked_by(scfdm::check).settled_by(scfdm::settle);
    let about = "the training example nearest to the input";
    registry.add("nearest_dataset", about, Nearest::fit);
    let about = "the best linear denoiser: exact for a Gaussian with the data's covariance";
    registry.add("wiener", about, Wiener::fit);
    let about = "the exact posterior mean of a mixture of Gaussians, given or fitted";
    registry
        .add("gaussian_mixture", about, Mixture::fit)
        .settled_by(|params, context| Ok(params.settled(context.dataset)));
    let about = "a sum of other models, with weights for each level that are given or fitted";
    registry
        .add("blend", about, Blend::fit)
        .checked_by(BlendParams::check)
        .settled_by(BlendParams::settled);
}
