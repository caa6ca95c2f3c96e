//! Finds what CUDA needs, since its libraries panic or stay silent when something is missing.

#![allow(unsafe_code)]

use std::sync::OnceLock;

use cubecl::cuda::{CudaDevice, CudaRuntime, install};
use libloading::{Library, library_filename};

use super::cube::Images;
use super::{Offload, torch};
use crate::Error;

const FIX: &str = "`cargo xtask experiment --backend cuda` finds or installs it";

pub fn count() -> Result<usize, Error> {
    static COUNT: OnceLock<Result<usize, String>> = OnceLock::new();
    COUNT.get_or_init(count_gpus).clone().map_err(Error::Device)
}

pub fn open(index: usize) -> Result<Offload, Error> {
    let count = count()?;
    if index >= count {
        return Err(Error::Device(format!(
            "libtorch sees {count} GPUs, so there is no cuda:{index}"
        )));
    }
    let images = Images::<CudaRuntime>::new(CudaDevice { index }, check_compiler)?;
    Ok(Offload {
        dense: Some(torch::open(tch::Device::Cuda(index))?),
        fused: Some(Box::new(images)),
    })
}

fn count_gpus() -> Result<usize, String> {
    // SAFETY: it only loads the driver's library, as any CUDA program does.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err("this machine has no NVIDIA driver: install one".into());
    }
    load_libtorch_cuda()?;
    Ok(tch::Cuda::device_count().try_into().unwrap_or(0))
}

/// Nothing names this library, so a linker drops it, and libtorch then sees no GPU.
fn load_libtorch_cuda() -> Result<(), String> {
    // SAFETY: its initialisers only register with the libtorch that is linked in, and it stays loaded.
    let library = unsafe { Library::new(library_filename("torch_cuda")) };
    library
        .map(std::mem::forget)
        .map_err(|error| format!("libtorch's CUDA part is missing ({error}): {FIX}"))
}

/// Only the window kernels are compiled at run time, so only they ask.
fn check_compiler() -> Result<(), Error> {
    // SAFETY: it only loads NVRTC, which has no requirements of its own.
    if !unsafe { cudarc::nvrtc::sys::is_culib_present() } {
        return Err(Error::Device(format!("NVRTC is not on the library path: {FIX}")));
    }
    let has = |header: &str| {
        install::cuda_path().is_some_and(|root| root.join("include").join(header).exists())
    };
    match ["cuda_runtime.h", "crt/host_defines.h"].into_iter().find(|header| !has(header)) {
        Some(header) => Err(Error::Device(format!("$CUDA_PATH/include has no {header}: {FIX}"))),
        None => Ok(()),
    }
}

/// Stops cuDNN from convolving in TF32, whose ten bits are too few for the tolerance.
pub fn forbid_tf32() {
    // tch has no wrapper for `at::globalContext().setAllowTF32CuDNN(false)`.
    #[cfg(unix)]
    {
        unsafe extern "C" {
            #[link_name = "_ZN2at13globalContextEv"]
            fn global_context() -> *mut std::ffi::c_void;
            #[link_name = "_ZN2at7Context17setAllowTF32CuDNNEb"]
            fn allow_tf32(context: *mut std::ffi::c_void, allow: bool);
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: the mangled names fix the parameters, and the context lives as long as the process.
        ONCE.call_once(|| unsafe { allow_tf32(global_context(), false) });
    }
}

#[test]
fn libtorch_gains_cuda_once_its_library_is_loaded() {
    if load_libtorch_cuda().is_ok() {
        assert!(tch::utils::has_cudart());
    }
    forbid_tf32();
}
