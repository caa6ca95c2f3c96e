//! What compiling kernels at run time needs: NVRTC, and CUDA's headers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::build;
use crate::python::Python;

/// NVIDIA's wheels of the CUDA that PyTorch 2.9.0 is built with.
const WHEELS: [&str; 3] = [
    "nvidia-cuda-nvrtc-cu12==12.8.93",
    "nvidia-cuda-runtime-cu12==12.8.90",
    "nvidia-cuda-nvcc-cu12==12.8.93",
];

pub struct Toolkit {
    /// What `CUDA_PATH` should be.
    pub root: PathBuf,
    /// The folder that holds NVRTC.
    pub libraries: PathBuf,
}

/// An installed toolkit, else one that is put together from the wheels.
pub fn toolkit() -> Result<Toolkit> {
    let named = std::env::var_os("CUDA_PATH").map(PathBuf::from);
    let installed = named.into_iter().chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let is_whole = |root: &PathBuf| {
        root.join("include/crt").is_dir() && root.join("lib64/libnvrtc.so").exists()
    };
    if let Some(root) = installed.into_iter().find(is_whole) {
        return Ok(Toolkit { libraries: root.join("lib64"), root });
    }
    let wheels = build::scratch("cuda")?;
    let part = |name: &str| wheels.join("nvidia").join(name);
    let headers = part("cuda_runtime/include/crt");
    // The runtime's headers include the compiler's. Moving those comes last, so it marks the end.
    if !headers.exists() {
        Python::install_into(&wheels, &WHEELS)?;
        fs::rename(part("cuda_nvcc/include/crt"), headers)?;
    }
    let libraries = part("cuda_nvrtc").join(Path::new(if cfg!(windows) { "bin" } else { "lib" }));
    Ok(Toolkit { root: part("cuda_runtime"), libraries })
}
