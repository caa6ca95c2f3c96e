//! The `patch_size` param, and the size that it gives at each level.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tweedie_denoiser_trait::params::ByLevel;
use tweedie_denoiser_trait::{Context, Error, Nested, Result};

use super::{PatchMethod, check_size, fit};

pub const KEY: &str = "model.params.patch_size";

/// The settings that every patch method has.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PatchParams {
    /// The window's side: a number, a table by timestep, or `auto` to fit such a table.
    #[schemars(with = "Value", title = "integer | table by timestep | auto")]
    pub patch_size: PatchSize,
    /// A model, such as a network, whose predictions `auto` should match in place of clean images.
    pub fit_to: Option<Nested>,
}

/// The side of the window.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "Value")]
pub enum PatchSize {
    /// At each of up to ten levels, the size with the least error on held-out images.
    #[default]
    Auto,
    /// The same at every level.
    #[serde(untagged)]
    Fixed(usize),
    /// That of the nearest timestep in the table, or of the later of two as near.
    #[serde(untagged)]
    ByTimestep(BTreeMap<usize, usize>),
}

impl TryFrom<Value> for PatchSize {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        if value.is_null() || value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("auto")) {
            return Ok(Self::Auto);
        }
        let fixed = usize::deserialize(&value).map(Self::Fixed);
        fixed.or_else(|_| BTreeMap::deserialize(&value).map(Self::ByTimestep)).map_err(|_| {
            format!("expected a whole number, `auto`, or a table such as {{0: 3, 500: 7}}, with a space after each colon, not {value}")
        })
    }
}

impl PatchParams {
    /// With `auto` replaced by the table that it fits, which leaves `fit_to` nothing to do.
    pub(crate) fn settled(&self, method: &impl PatchMethod, context: &Context) -> Result<Self> {
        let patch_size = match &self.patch_size {
            PatchSize::Fixed(_) => self.check_unfitted().map(|()| self.patch_size.clone())?,
            _ => PatchSize::ByTimestep(self.table(method, context)?),
        };
        Ok(Self { patch_size, fit_to: None })
    }

    pub(super) fn sizes(
        &self,
        method: &impl PatchMethod,
        shape: [usize; 3],
        context: &Context,
    ) -> Result<ByLevel<NonZeroUsize>> {
        let check = |(timestep, size)| Ok((timestep, check_size(method, shape, size)?));
        let table = self.table(method, context)?.into_iter().map(check).collect::<Result<_>>()?;
        ByLevel::nearest(table, context.schedule, KEY)
    }

    fn table(
        &self,
        method: &impl PatchMethod,
        context: &Context,
    ) -> Result<BTreeMap<usize, usize>> {
        let given = match &self.patch_size {
            PatchSize::Auto => return fit::sizes(method, self.fit_to.as_ref(), context),
            &PatchSize::Fixed(size) => BTreeMap::from([(0, size)]),
            PatchSize::ByTimestep(table) => table.clone(),
        };
        self.check_unfitted().map(|()| given)
    }

    fn check_unfitted(&self) -> Result<()> {
        match self.fit_to {
            Some(_) => Err(Error::setting("model.params.fit_to", "it needs `patch_size: auto`")),
            None => Ok(()),
        }
    }
}
