//! The settings of the two models. With a `path`, the checkpoint decides the architecture.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tweedie_denoiser_trait::params::{Params, count, refuse_unused};
use tweedie_denoiser_trait::{Error, Result};

use crate::model::{Architecture, Middle, MlpShape, Stage, TimeFeatures, UnetShape};

pub trait NetworkParams: Params + Default {
    fn path(&self) -> Option<&Path>;

    fn check(&self) -> Result<()> {
        let cause =
            "the network at `path` has an architecture of its own: set one of the two to null";
        self.path().map_or(Ok(()), |_| refuse_unused(self, &["path"], cause))
    }

    /// A new network for examples of `shape`.
    fn architecture(&self, shape: &[usize]) -> Result<Architecture>;
}

/// Beside a `path` it writes out no default architecture, which would not be that of the network.
pub struct AsUsed<P>(pub P);

impl<P: NetworkParams> Params for AsUsed<P> {
    fn schema() -> Value {
        P::schema()
    }

    fn from_value(value: &Value, key: &str) -> Result<Self> {
        P::from_value(value, key).map(Self)
    }

    fn to_value(&self) -> Value {
        let (mut own, defaults) = (self.0.to_value(), P::default().to_value());
        if let (Some(_), Some(entries)) = (self.0.path(), own.as_object_mut()) {
            entries.retain(|name, value| *value != defaults[name]);
        }
        own
    }
}

/// The settings of `mlp`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MlpParams {
    /// A checkpoint from `tweedie train`. Null trains one, as the `train` section says.
    pub path: Option<PathBuf>,
    /// The width of each hidden layer.
    pub width: NonZeroUsize,
    /// How many hidden layers there are.
    pub layers: NonZeroUsize,
    /// How many sines and cosines encode the timestep.
    pub time_features: NonZeroUsize,
}

impl Default for MlpParams {
    fn default() -> Self {
        Self { path: None, width: count(128), layers: count(2), time_features: count(32) }
    }
}

impl NetworkParams for MlpParams {
    fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn architecture(&self, shape: &[usize]) -> Result<Architecture> {
        Ok(Architecture::Mlp(MlpShape {
            example: shape.to_vec(),
            width: self.width.get(),
            layers: self.layers.get(),
            time_features: self.time_features.get(),
        }))
    }
}

/// The settings of `unet`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UnetParams {
    /// A checkpoint, a diffusers folder or a Hugging Face id. Null trains one, as the `train`
    /// section says.
    pub path: Option<PathBuf>,
    /// The channels at each resolution, from the full one down.
    pub widths: Vec<NonZeroUsize>,
    /// Residual blocks at each resolution on the way down.
    pub blocks: NonZeroUsize,
    /// Which resolutions have attention, counted from 0. The middle always has it.
    pub attention: Vec<usize>,
    /// Groups in each normalisation.
    pub groups: NonZeroUsize,
}

impl Default for UnetParams {
    fn default() -> Self {
        let widths = [32, 64, 64].map(count).into();
        Self { path: None, widths, blocks: count(1), attention: Vec::new(), groups: count(8) }
    }
}

impl NetworkParams for UnetParams {
    fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn architecture(&self, shape: &[usize]) -> Result<Architecture> {
        let &[channels, height, width] = shape else {
            return Err(Error::setting(
                "model.name",
                format!("unet needs images, not shape {shape:?}: use mlp"),
            ));
        };
        if let Some(stage) = self.attention.iter().find(|&&stage| stage >= self.widths.len()) {
            let cause =
                format!("there is no resolution {stage} among {} widths", self.widths.len());
            return Err(Error::setting("model.params.attention", cause));
        }
        let stage = |(index, width): (usize, &NonZeroUsize)| {
            let attention = self.attention.contains(&index);
            Stage { width: width.get(), attention_down: attention, attention_up: attention }
        };
        Ok(Architecture::Unet(UnetShape {
            channels,
            size: Some([height, width]),
            stages: self.widths.iter().enumerate().map(stage).collect(),
            blocks: self.blocks.get(),
            middle: Some(Middle { attention_groups: Some(self.groups.get()), output_scale: 1.0 }),
            groups: self.groups.get(),
            norm_epsilon: 1e-5,
            head_width: None,
            time_features: TimeFeatures::Waves { cosines_first: false, shift: 0.0 },
            time_width: self.widths.first().map_or(0, |width| width.get().saturating_mul(4)),
            downsample_padding: 1,
            centre_input: false,
        }))
    }
}
