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

mod hnsw;
mod optimal;
mod smoothed;

pub use optimal::{Index, Optimal, OptimalParams};
pub use smoothed::{Smoothed, SmoothingParams};
use tweedie_denoiser_trait::params::Both;
use tweedie_denoiser_trait::{Context, Registry};

/// Adds `optimal` and `scfdm`.
pub fn register(registry: &mut Registry) {
    let optimal = |params: OptimalParams, context: &Context| {
        Optimal::new(context.dataset, &params, context.cache)
    };
    registry.add("optimal", "the exact posterior mean of the training set", optimal);
    registry.add(
        "scfdm",
        "optimal, averaged over perturbed copies of its input",
        move |Both(smoothing, params), context: &Context| {
            Ok(Smoothed::new(optimal(params, context)?, &smoothing))
        },
    );
}
