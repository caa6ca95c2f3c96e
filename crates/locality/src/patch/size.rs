//! The `patch_size` param, and the size that it gives at each level.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::params::{ByLevel, Tuned};
use tweedie_denoiser_trait::{Context, Error, Nested, Result};

use super::{PatchMethod, check_form, check_size, fit};

pub const KEY: &str = "model.params.patch_size";

/// The settings that every patch method has.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PatchParams {
    /// The window's side: a number, a table by the noise, or `auto` to fit such a table.
    #[schemars(title = "integer | table by sigma or timestep | auto")]
    pub patch_size: Tuned<usize>,
    /// A model, such as a network, whose predictions `auto` should match in place of clean images.
    pub fit_to: Option<Nested>,
}

impl PatchParams {
    pub(crate) fn check<M: PatchMethod>(&self) -> Result<()> {
        if self.fit_to.is_some() && self.patch_size != Tuned::Auto {
            return Err(Error::setting("model.params.fit_to", "it needs `patch_size: auto`"));
        }
        self.patch_size.given().into_iter().try_for_each(|&size| check_form::<M>(size).map(drop))
    }

    /// With the sizes written out, which leaves `fit_to` nothing to do.
    pub(crate) fn settled(&self, method: &impl PatchMethod, context: &Context) -> Result<Self> {
        let fit = || fit::sizes(method, self.fit_to.as_ref(), context);
        Ok(Self { patch_size: self.patch_size.settled("patch_size", context, fit)?, fit_to: None })
    }

    pub(super) fn sizes<M: PatchMethod>(
        &self,
        method: &M,
        shape: [usize; 3],
        context: &Context,
    ) -> Result<ByLevel<NonZeroUsize>> {
        self.check::<M>()?;
        let fit = || fit::sizes(method, self.fit_to.as_ref(), context);
        self.patch_size
            .by_level("patch_size", context, fit)?
            .try_map(|size| check_size(method, shape, size))
    }
}
