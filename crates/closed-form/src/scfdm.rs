//! The `scfdm` model: [`Smoothed`] around [`Optimal`], or around the model that `inner` names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::params::{Both, refuse_unused};
use tweedie_denoiser_trait::{Context, Denoiser, Nested, Result};

use crate::{Noise, Optimal, OptimalParams, Smoothed, SmoothingParams};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Wrapping {
    /// `fresh` perturbations at every step, or `fixed` ones for a sample's whole trajectory.
    noise: Noise,
    /// The model to smooth in place of optimal: a name, or a table with `name` and `params`.
    inner: Option<Nested>,
}

type ScfdmParams = Both<Both<SmoothingParams, Wrapping>, OptimalParams>;

pub fn fit(params: ScfdmParams, context: &Context) -> Result<Smoothed<Box<dyn Denoiser>>> {
    let Both(Both(smoothing, Wrapping { noise, inner }), optimal) = params;
    let inner = match inner {
        Some(inner) => inner.build("inner", context)?,
        None => Box::new(Optimal::fit(optimal, context)?),
    };
    Ok(Smoothed::new(inner, &smoothing).with_noise(noise))
}

pub fn settle(mut params: ScfdmParams, context: &Context) -> Result<ScfdmParams> {
    let Both(Both(_, Wrapping { inner, .. }), _) = &mut params;
    *inner = inner.as_ref().map(|inner| inner.settle("inner", context)).transpose()?;
    Ok(params)
}

/// Optimal's params would do nothing beside `inner`, and the user would think that they did.
pub fn check(Both(Both(_, wrapping), optimal): &ScfdmParams) -> Result<()> {
    let cause = "it does not reach `inner`: set it to null, or move it to inner.params";
    if wrapping.inner.is_some() { refuse_unused(optimal, &[], cause) } else { optimal.check() }
}
