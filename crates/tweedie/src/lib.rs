//! A workbench for diffusion denoisers: configs, the built-in models, the runner and the command.
//!
//! [`Workbench`] does what the command does. To take the steps yourself, see [`Workbench::fit`] and
//! [`sample`]. To add a model, see [`Denoiser`] and [`main`].
//!
//! ```
//! use tweedie::{Config, Workbench};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut config = Config::load(None, &["model.name=wiener", "sampling.num_samples=4"])?;
//! # config.paths.root = folder.path().into();
//! let run = Workbench::new(&tweedie::registry()).run(&config)?;
//! assert!(run.folder.join("report.html").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batched;
mod cli;
pub mod config;
mod experiment;
mod identity;
mod models;
mod output;
mod points;
mod program;
mod run;
mod score;
mod setup;
mod stock;
mod training;
mod workbench;

pub use cli::{main, main_with};
pub use config::Config;
pub use experiment::{Failure, Run, Shard};
pub use models::registry;
pub use program::Program;
pub use run::FeatureSource;
pub use tweedie_closed_form as closed_form;
#[cfg(feature = "conformance")]
pub use tweedie_denoiser_trait::conformance;
pub use tweedie_denoiser_trait::{
    Cache, Condition, Context, Dataset, Denoiser, Device, Diagnostic, Error, HeldOut, Key, Level,
    Nested, Parameterisation, Placement, Prediction, Pretrained, Purpose, Registry, Result, Table,
    check_memory, data, kernels, ndarray, params, posterior, predict, predict_rows, sample,
    schedule, table_of,
};
pub use tweedie_eval as eval;
pub use tweedie_locality as locality;
#[cfg(feature = "networks")]
pub use tweedie_nn_denoiser as nn_denoiser;
pub use workbench::{Fitted, Workbench};
