//! The one place that knows burn's back ends.

#![allow(deprecated, reason = "burn deprecates two of its back ends, but still ships them")]

use burn::tensor::Device;
use tweedie_denoiser_trait::{Error, Result};

const VARIABLE: &str = "TWEEDIE_BACKEND";

/// libtorch on a CUDA `device`. Otherwise the back end that `TWEEDIE_BACKEND` names, else one that a
/// feature asked for, else `cpu`.
pub fn choose(device: tweedie_denoiser_trait::Device) -> Result<Device> {
    if let tweedie_denoiser_trait::Device::Cuda(index) = device {
        tweedie_kernels::Device::Cuda(index).check().map_err(Error::model)?;
        #[cfg(feature = "cuda")]
        {
            tweedie_kernels::forbid_tf32();
            return Ok(Device::libtorch_cuda(index));
        }
        #[cfg(not(feature = "cuda"))]
        return Err(Error::model("networks need their own `cuda` feature to use a GPU"));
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
