//! Dense layers over the flattened example and its timestep.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::activation::silu;
use super::layers::Linear;
use super::time::Waves;
use super::{Layout, MOST_LAYERS, MOST_WIDTH, Weights, within};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MlpShape {
    pub example: Vec<usize>,
    pub width: usize,
    pub layers: usize,
    pub time_features: usize,
}

pub struct Mlp {
    waves: Waves,
    hidden: Vec<Linear>,
    output: Linear,
    pub kept: f64,
}

impl Mlp {
    pub fn new(shape: &MlpShape, example: &[usize], layout: &mut Layout) -> Result<Self, String> {
        if shape.example != example {
            return Err(format!(
                "it takes shape {:?}, but the dataset's is {example:?}",
                shape.example
            ));
        }
        within("width", shape.width, MOST_WIDTH)?;
        within("layers", shape.layers, MOST_LAYERS)?;
        within("time_features", shape.time_features, MOST_WIDTH)?;
        let values: usize = example.iter().product();
        let inputs = |layer| if layer == 0 { values + shape.time_features } else { shape.width };
        let hidden =
            |layer| Linear::new(layout, &format!("hidden.{layer}"), inputs(layer), shape.width);
        Ok(Self {
            waves: Waves::new(shape.time_features, 1000.0, 0.0, false)?,
            hidden: (0..shape.layers).map(hidden).collect(),
            output: Linear::new(layout, "output", shape.width, values),
            kept: (8 * values + 3 * shape.time_features + 3 * shape.width * (shape.layers + 1))
                as f64,
        })
    }

    pub fn forward(&self, weights: &Weights, x: Tensor<2>, timesteps: &[f64]) -> Tensor<2> {
        let time = self.waves.of(timesteps, &x.device());
        let time = time.clone().expand([x.dims()[0], time.dims()[1]]);
        let input = Tensor::cat(vec![x, time], 1);
        let hidden = self.hidden.iter().fold(input, |x, layer| silu(layer.forward(weights, x)));
        self.output.forward(weights, hidden)
    }
}
