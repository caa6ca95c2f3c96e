//! The `patch_size` param, and the size that it gives at each level.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tweedie_denoiser_trait::params::{ByLevel, LevelTable};
use tweedie_denoiser_trait::{Context, Error, Nested, Result};

use super::{PatchMethod, check_form, check_size, fit};

pub const KEY: &str = "model.params.patch_size";

/// The settings that every patch method has.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PatchParams {
    /// The window's side: a number, a table by the noise, or `auto` to fit such a table.
    #[schemars(with = "Value", title = "integer | table by sigma or timestep | auto")]
    pub patch_size: PatchSize,
    /// A model, such as a network, whose predictions `auto` should match in place of clean images.
    pub fit_to: Option<Nested>,
}

/// The side of the window.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "Value")]
pub enum PatchSize {
    /// At each of up to ten levels, the size with the least error on held-out images.
    #[default]
    Auto,
    /// The same at every level.
    #[serde(untagged)]
    Fixed(usize),
    /// By the noise.
    #[serde(untagged)]
    Table(LevelTable<usize>),
}

impl TryFrom<Value> for PatchSize {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let size = |value: &Value| {
            usize::deserialize(value).map_err(|_| {
                format!("expected a whole number, `auto`, or a table such as {{0: 3, 500: 7}}, with a space after each colon, not {value}")
            })
        };
        match &value {
            Value::Null => Ok(Self::Auto),
            Value::String(word) if word.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            Value::Object(_) | Value::Array(_) => LevelTable::parse(&value, size).map(Self::Table),
            _ => size(&value).map(Self::Fixed),
        }
    }
}

impl PatchParams {
    pub(crate) fn check<M: PatchMethod>(&self) -> Result<()> {
        let sizes = match &self.patch_size {
            PatchSize::Auto => return Ok(()),
            PatchSize::Fixed(size) => vec![size],
            PatchSize::Table(table) => table.values(),
        };
        if self.fit_to.is_some() {
            return Err(Error::setting("model.params.fit_to", "it needs `patch_size: auto`"));
        }
        sizes.into_iter().try_for_each(|&size| check_form::<M>(size).map(drop))
    }

    /// With `auto` or a table by timestep replaced by a table by sigma, which leaves `fit_to` nothing to do.
    pub(crate) fn settled(&self, method: &impl PatchMethod, context: &Context) -> Result<Self> {
        let patch_size = match self.patch_size {
            PatchSize::Fixed(size) => PatchSize::Fixed(size),
            _ => PatchSize::Table(self.by_level(method, context)?.into_table()),
        };
        Ok(Self { patch_size, fit_to: None })
    }

    pub(super) fn sizes<M: PatchMethod>(
        &self,
        method: &M,
        shape: [usize; 3],
        context: &Context,
    ) -> Result<ByLevel<NonZeroUsize>> {
        self.check::<M>()?;
        self.by_level(method, context)?.try_map(|size| check_size(method, shape, size))
    }

    fn by_level(&self, method: &impl PatchMethod, context: &Context) -> Result<ByLevel<usize>> {
        match &self.patch_size {
            PatchSize::Auto => {
                let fitted = fit::sizes(method, self.fit_to.as_ref(), context)?;
                ByLevel::nearest(fitted, context.schedule, KEY)
            }
            &PatchSize::Fixed(size) => Ok(ByLevel::always(size)),
            PatchSize::Table(table) => table.by_level(context.schedule, KEY),
        }
    }
}
