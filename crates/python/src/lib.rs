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

    /// NVIDIA's wheels keep their libraries in a folder called `nvidia`, beside other packages.
    #[pymodule_init]
    fn find_wheels(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        use pyo3::prelude::*;

        let entries = module.py().import("sys")?.getattr("path")?.try_iter()?;
        let folders = entries.filter_map(|entry| entry.ok()?.extract::<std::path::PathBuf>().ok());
        // A relative entry stands for the working folder, from which no library should be loaded.
        for _wheels in
            folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join("nvidia"))
        {
            #[cfg(feature = "cuda")]
            tweedie::kernels::look_for_cuda_in(_wheels);
        }
        Ok(())
    }
}
