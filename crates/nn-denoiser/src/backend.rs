//! The one place that knows burn's back ends.

use burn::tensor::Device;
use tweedie_denoiser_trait::{Error, Result};

const VARIABLE: &str = "TWEEDIE_BACKEND";

#[derive(Clone)]
pub struct Backend {
    pub device: Device,
    /// Whether it keeps all cores busy by itself, rather than needing a share of a batch for each.
    pub uses_all_cores: bool,
}

/// The back end that `TWEEDIE_BACKEND` names, else one that a feature asked for, else `cpu`.
#[allow(deprecated, reason = "burn deprecates two of these, but still ships them")]
pub fn choose() -> Result<Backend> {
    let built_in: &[(_, fn() -> Device, _)] = &[
        #[cfg(feature = "tch")]
        ("tch", Device::libtorch, true),
        #[cfg(feature = "ndarray")]
        ("ndarray", Device::ndarray, false),
        ("cpu", Device::flex, false),
    ];
    let asked = std::env::var(VARIABLE).unwrap_or_default();
    match built_in.iter().find(|(name, ..)| asked.is_empty() || asked.eq_ignore_ascii_case(name)) {
        Some(&(_, device, uses_all_cores)) => Ok(Backend { device: device(), uses_all_cores }),
        None => {
            let cause = format!(
                "this build has no `{asked}` back end: use `cargo xtask experiment --backend`"
            );
            Err(Error::setting(VARIABLE, cause))
        }
    }
}
