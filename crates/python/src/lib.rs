//! The private module `tweedie_diffusion._native`: arrays in and out, and Python's models in the registry.
//!
//! It has no maths and no runner. `../tweedie_diffusion` adapts it to NumPy and PyTorch, and `_native.pyi`
//! there describes it.

mod arrays;
mod bench;
mod conformance;
mod crew;
mod dataset;
mod error;
mod factories;
mod fitted;
mod model;
mod progress;
mod wrapped;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::bench::Bench;
    #[pymodule_export]
    use crate::conformance::check;
    #[pymodule_export]
    use crate::dataset::Data;
    #[pymodule_export]
    use crate::model::{Convention, Model};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
