//! The `{{name}}` denoiser. It starts with a round mask about each pixel, for you to change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::kernels::{Mask, Masks};
use tweedie_denoiser_trait::ndarray::{Array2, ArrayView2};
use tweedie_denoiser_trait::params::{Positive, count};
use tweedie_denoiser_trait::{Context, Denoiser, Key, Level, Registry, Result, Table, posterior};

const RADIUS: usize = 3;

/// What a config may set under `model.params`. `tweedie list` shows these comments.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Params {
    /// Divides the logits: above 1 it blends more examples.
    temperature: Positive,
}

/// `D(x)[m] = Σ softmax_i(-Σ_{n in mask m} (x[n] - a·y_i[n])² / (2·v·temperature)) · y_i[m]`
struct Model {
    images: Table,
    masks: Masks,
    params: Params,
}

impl Denoiser for Model {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _keys: &[Key]) -> Result<Array2<f32>> {
        let softmax = posterior(level, self.params.temperature.get());
        Ok(self.images.masked_mean(x, softmax, &self.masks, None)?)
    }
}

fn fit(params: Params, context: &Context) -> Result<Model> {
    let ([_, height, width], values) = (context.image_shape()?, context.dataset.width());
    let is_near = |m: usize, n: usize| {
        let down = (m / width % height).abs_diff(n / width % height);
        down.pow(2) + (m % width).abs_diff(n % width).pow(2) <= RADIUS.pow(2)
    };
    let sets = (0..values).map(|m| Mask::from_fn(values, |n| is_near(m, n)));
    let masks = Masks::of_sets(sets.collect(), count(height * width))?;
    Ok(Model { images: context.table()?, masks, params })
}

/// Offers the model to configs.
pub fn register(registry: &mut Registry) {
    let about = "each value weighs the training images on a disc around it";
    registry.add("{{name}}", about, fit);
}

#[test]
fn conforms() -> Result<(), tweedie_denoiser_trait::conformance::Violation> {
    use tweedie_denoiser_trait::conformance::{Conformance, Property::*, json};
    let kit = Conformance::of_model(register, "{{name}}", json!({}));
    // Declare only what your formula should do.
    kit.on_images().check(&[WithinDataRange, IgnoresDataOrder, RestoresExamples, MeanAtZeroSignal])
}
