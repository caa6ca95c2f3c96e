//! The one place that lists the crates of models. `cargo xtask new-denoiser` adds a line to it.

use crate::Registry;

/// The built-in models. Add your own, and pass the result to [`main`](crate::main).
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    tweedie_closed_form::register(&mut registry);
    tweedie_locality::register(&mut registry);
    #[cfg(feature = "networks")]
    tweedie_nn_denoiser::register(&mut registry);
    #[cfg(not(feature = "networks"))]
    {
        registry.add_missing("mlp", "networks");
        registry.add_missing("unet", "networks");
        registry.load_networks_with("unet");
    }
    registry.add_missing("python", "python");
    registry
}
