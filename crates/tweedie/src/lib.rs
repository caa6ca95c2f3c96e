//! A workbench for diffusion denoisers: configs, the built-in models, the runner and the command.
//!
//! ```
//! use tweedie::{Config, Workbench};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut config = Config::load(Some("quickstart"), &["sampling.num_samples=4"])?;
//! # config.paths.root = folder.path().into();
//! let run = Workbench::new(&tweedie::registry()).run(&config)?;
//! assert!(run.folder.join("grid.png").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cli;
pub mod config;
mod experiment;
mod identity;
mod output;
mod points;
mod run;
mod setup;
mod stock;
mod training;
mod workbench;

pub use cli::main;
pub use config::Config;
pub use experiment::{Failure, Run, Shard};
pub use tweedie_closed_form as closed_form;
pub use tweedie_denoiser_trait::{
    Cache, Context, Dataset, Denoiser, Device, Error, Key, Level, Registry, Result, data, ndarray,
    params, schedule,
};
pub use tweedie_eval as eval;
pub use tweedie_locality as locality;
#[cfg(feature = "networks")]
pub use tweedie_nn_denoiser as nn_denoiser;
pub use workbench::Workbench;

/// The built-in models. Add your own, and pass the result to [`main`].
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    closed_form::register(&mut registry);
    locality::register(&mut registry);
    #[cfg(feature = "networks")]
    nn_denoiser::register(&mut registry);
    #[cfg(not(feature = "networks"))]
    for name in ["mlp", "unet"] {
        registry.add_missing(name, "networks");
    }
    registry
}
