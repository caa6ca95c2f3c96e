//! The [`Denoiser`] trait, and all that a crate needs to offer a model of its own.
//!
//! ```
//! use tweedie_denoiser_trait::ndarray::{Array2, ArrayView2};
//! use tweedie_denoiser_trait::params::Positive;
//! use tweedie_denoiser_trait::{Context, Denoiser, Key, Level, Registry, Result};
//!
//! /// The ideal denoiser for data that is Gaussian around zero.
//! #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
//! struct Shrink {
//!     /// The variance of the data.
//!     variance: Positive,
//! }
//!
//! impl Denoiser for Shrink {
//!     fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
//!         let (a, v, s) = (level.signal(), level.variance(), self.variance.get());
//!         Ok(&x * (a * s / (a * a * s + v)) as f32)
//!     }
//! }
//!
//! let mut registry = Registry::default();
//! registry.add("shrink", "shrinks towards zero", |params: Shrink, _: &Context| Ok(params));
//! ```

#[cfg(feature = "conformance")]
pub mod conformance;
mod context;
mod denoiser;
mod error;
mod held_out;
mod memory;
mod nested;
pub mod params;
mod placement;
mod registry;
mod training;

pub use context::{Context, Device};
pub use denoiser::{Denoiser, Diagnostic, sample, trajectory};
pub use error::{Error, Result};
pub use held_out::{HeldOut, Purpose};
pub use memory::{check_memory, check_memory_for};
pub use ndarray;
pub use nested::Nested;
pub use placement::Placement;
pub use registry::{Added, Model, Registry};
pub use training::{Pretrained, Trained, Training};
pub use tweedie_data::{self as data, Cache, Dataset};
pub use tweedie_schedule::{self as schedule, Key, Level};
