//! Sets CubeCL up to compile for CUDA: the header that it includes, and a folder for what it has compiled.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl::cuda::install;

use super::libraries::{Version, look_for_cuda_in};
use crate::Error;
use crate::gpu::cube::kernels::SOURCES;

/// A folder that can be written to, and that only this `key` has.
pub fn cache_folder(key: impl Hash) -> Result<PathBuf, Error> {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let name = format!("tweedie/cuda/{:016x}", hasher.finish());
    let folder = dirs::cache_dir().unwrap_or_else(|| ".cache".into()).join(name);
    // The kernels use nothing that NVRTC does not define by itself, so an empty header serves.
    let made = fs::create_dir_all(folder.join("include"))
        .and_then(|()| fs::write(folder.join("include/cuda_runtime.h"), ""));
    let advice = "XDG_CACHE_HOME can name another place for the compiled kernels";
    made.map_err(|error| Error::Device(format!("{}: {error}: {advice}", folder.display())))?;
    Ok(folder)
}

pub fn prepare(nvrtc: Version) -> Result<(), Error> {
    // CubeCL's own key covers none of these, and it has one folder for all of a program's GPUs.
    let mut capabilities = Vec::from_iter(super::driver::all().map(|about| about.needs.capability));
    capabilities.dedup();
    let folder = cache_folder((env!("CARGO_PKG_VERSION"), SOURCES, nvrtc, &capabilities))?;

    if !install::cuda_path().is_some_and(|root| root.join("include/crt/host_defines.h").exists()) {
        install::cuda_path().into_iter().for_each(look_for_cuda_in);
        // SAFETY: CubeCL has no other way to be told. It happens once, when a GPU is first opened, and
        // Rust's own readers of the environment take the same lock.
        unsafe { env::set_var("CUDA_PATH", &folder) };
    }
    CubeClRuntimeConfig::storage().lock().get_or_insert_with(|| {
        let mut config = CubeClRuntimeConfig::default().override_from_env();
        config.compilation.cache = (capabilities.len() == 1).then_some(CacheConfig::File(folder));
        Arc::new(config)
    });
    Ok(())
}
