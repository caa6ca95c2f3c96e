//! The [`Denoiser`] trait, and all that a crate needs to offer a model of its own.
//!
//! | To | use |
//! |---|---|
//! | write the formula | [`Denoiser`] |
//! | weigh the examples fast, on the run's device | [`Context::table`], [`posterior`] and [`kernels`] |
//! | take settings from a config | [`params`], with [`Tuned`](params::Tuned) for one that depends on the noise |
//! | fit a setting | [`HeldOut`] and [`Cache`] |
//! | wrap another model | [`Nested`] and [`predict`] |
//! | adapt a network that predicts the noise, or a flow | [`Parameterisation`] |
//! | refuse work that is too large | [`check_memory`] |
//! | offer the model to configs | [`Registry::add`] |
//!
//! ```
//! use tweedie_denoiser_trait::ndarray::{Array2, ArrayView2};
//! use tweedie_denoiser_trait::params::NoParams;
//! use tweedie_denoiser_trait::{Context, Denoiser, Key, Level, Registry, Result, Table, posterior};
//!
//! /// The optimal denoiser at a temperature of 2.
//! struct Warm(Table);
//!
//! impl Denoiser for Warm {
//!     fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
//!         Ok(self.0.softmax_mean(x, posterior(level, 2.0))?)
//!     }
//! }
//!
//! let fit = |_: NoParams, context: &Context| Ok(Warm(context.table()?));
//! Registry::default().add("warm", "blends more examples", fit);
//! ```

#[cfg(feature = "conformance")]
pub mod conformance;
mod context;
mod denoiser;
mod error;
mod examples;
mod held_out;
mod memory;
mod nested;
mod parameterisation;
pub mod params;
mod placement;
mod registry;
mod sampling;
mod training;

pub use context::Context;
pub use denoiser::{Condition, Denoiser, Diagnostic, predict, predict_rows};
pub use error::{Error, Result};
pub use examples::{posterior, table_of};
pub use held_out::{HeldOut, Purpose};
pub use memory::{check_memory, check_memory_for};
pub use ndarray;
pub use nested::Nested;
pub use parameterisation::{Parameterisation, Prediction};
pub use placement::Placement;
pub use registry::{Added, Model, Registry};
pub use sampling::{sample, trajectory};
pub use training::{Pretrained, Trained, Training};
pub use tweedie_data::{self as data, Cache, Dataset};
pub use tweedie_kernels::{self as kernels, Device, Table};
pub use tweedie_schedule::{self as schedule, Key, Level};
