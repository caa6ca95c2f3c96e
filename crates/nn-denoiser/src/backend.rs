//! The one place that knows burn's back ends.

#![allow(deprecated, reason = "burn deprecates two of its back ends, but still ships them")]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use burn::tensor::Device;
use tweedie_denoiser_trait::{Error, Result};

const VARIABLE: &str = "TWEEDIE_BACKEND";

/// libtorch on a CUDA `device`, if this build has it. Otherwise the back end that `TWEEDIE_BACKEND` names,
/// else one that a feature asked for, else `cpu`.
pub fn choose(device: tweedie_denoiser_trait::Device) -> Result<Device> {
    device.check()?;
    #[cfg(all(feature = "cuda", feature = "tch"))]
    if let tweedie_denoiser_trait::Device::Cuda(index) = device
        && tweedie_kernels::ready_libtorch_for_cuda()?
    {
        return Ok(Device::libtorch_cuda(index));
    }
    let asked = std::env::var(VARIABLE).unwrap_or_default();
    match asked.to_lowercase().as_str() {
        #[cfg(feature = "tch")]
        "tch" | "" => Ok(Device::libtorch()),
        #[cfg(feature = "ndarray")]
        name if name == "ndarray" || name.is_empty() => Ok(Device::ndarray()),
        name if name == "cpu" || name.is_empty() => Ok(Device::flex()),
        _ => {
            let advice = "use `cargo xtask experiment --backend`";
            Err(Error::setting(VARIABLE, format!("this build has no `{asked}` back end: {advice}")))
        }
    }
}

/// Whether [`choose`] takes a GPU for `device`.
pub fn is_gpu(device: tweedie_denoiser_trait::Device) -> bool {
    match device {
        #[cfg(all(feature = "cuda", feature = "tch"))]
        tweedie_denoiser_trait::Device::Cuda(_) => {
            tweedie_kernels::ready_libtorch_for_cuda() == Ok(true)
        }
        _ => false,
    }
}

/// libtorch spreads every operation over the cores. The others spread only a few, so they are
/// given a share of the batch on each core.
pub fn is_pure_rust(device: &Device) -> bool {
    let device = device.clone().without_autodiff();
    #[cfg(feature = "ndarray")]
    if device == Device::ndarray() {
        return true;
    }
    device == Device::flex()
}

/// burn panics when libtorch runs out of memory. This makes that an error under the batch size's `key`.
pub fn within_memory<T>(key: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        match panic.downcast_ref::<String>() {
            Some(text) if text.contains("out of memory") => {
                Err(Error::setting(key, "the GPU ran out of memory: lower it"))
            }
            _ => resume_unwind(panic),
        }
    })
}

#[test]
fn running_out_of_memory_is_an_error() {
    let full = || resume_unwind(Box::new(String::from("Torch(\"CUDA out of memory.\")")));
    let error = within_memory::<()>("train.batch_size", full).unwrap_err();
    assert!(error.to_string().starts_with("train.batch_size: the GPU ran out"));
}
