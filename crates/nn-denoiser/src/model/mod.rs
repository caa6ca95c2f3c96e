//! The architectures.

mod activation;
mod blocks;
mod layers;
mod layout;
mod mlp;
mod time;
mod unet;

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

pub use self::activation::gelu;
pub use self::blocks::attend;
pub use self::layers::{Conv, Linear};
pub use self::layout::{Layout, Slot, Weight, Weights};
use self::mlp::Mlp;
pub use self::mlp::MlpShape;
pub use self::time::TimeFeatures;
use self::unet::Unet;
pub use self::unet::{Middle, Stage, UnetShape};

/// Limits that no real network reaches, which keep a bad description from exhausting memory.
pub const MOST_LAYERS: usize = 64;
pub const MOST_WIDTH: usize = 1 << 16;
const MOST_WEIGHTS: usize = 1 << 31;

/// All that decides a network's layers. Checkpoints store it, so its fields are a file format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Architecture {
    Mlp(MlpShape),
    Unet(UnetShape),
}

impl Architecture {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Mlp(_) => "mlp",
            Self::Unet(_) => "unet",
        }
    }

    /// The layers for examples of `shape`, or why there can be none.
    pub fn build(&self, shape: &[usize]) -> Result<Model, String> {
        let mut layout = Layout::default();
        let layers = match self {
            Self::Mlp(mlp) => Layers::Mlp(Mlp::new(mlp, shape, &mut layout)?),
            Self::Unet(unet) => Layers::Unet(Box::new(Unet::new(unet, shape, &mut layout)?)),
        };
        let slots = layout.into_slots();
        within("the number of weights", slots.iter().map(Slot::len).sum(), MOST_WEIGHTS)?;
        Ok(Model { layers, slots })
    }
}

/// Layers, and the weights that they expect.
pub struct Model {
    layers: Layers,
    pub slots: Vec<Slot>,
}

enum Layers {
    Mlp(Mlp),
    Unet(Box<Unet>),
}

impl Model {
    /// # Shapes
    /// `x` and the result are `[batch, values]`. `timesteps` is `[batch]`, or `[1]` for all rows.
    pub fn forward(&self, weights: &Weights, x: Tensor<2>, timesteps: &[f64]) -> Tensor<2> {
        match &self.layers {
            Layers::Mlp(mlp) => mlp.forward(weights, x, timesteps),
            Layers::Unet(unet) => unet.forward(weights, x, timesteps),
        }
    }

    /// About how many values a backward pass holds for each row, at its peak.
    pub fn values_kept_for_gradient(&self) -> f64 {
        match &self.layers {
            Layers::Mlp(mlp) => mlp.kept,
            Layers::Unet(unet) => unet.kept,
        }
    }

    /// How many rows make a pass that repays its overheads and still fits in cache.
    pub fn rows_at_once(&self) -> usize {
        match &self.layers {
            Layers::Mlp(_) => 256,
            Layers::Unet(unet) => (8192 / unet.pixels()).max(1),
        }
    }
}

pub fn within(what: &str, value: usize, most: usize) -> Result<(), String> {
    if (1..=most).contains(&value) {
        Ok(())
    } else {
        Err(format!("{what} must be from 1 to {most}, not {value}"))
    }
}
