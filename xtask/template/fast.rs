//! The `{{name}}` denoiser. It starts as the optimal one, for you to change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::ndarray::{Array2, ArrayView2};
use tweedie_denoiser_trait::params::Positive;
use tweedie_denoiser_trait::{Context, Denoiser, Key, Level, Registry, Result, Table, posterior};

/// What a config may set under `model.params`. `tweedie list` shows these comments.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Params {
    /// Divides the logits: above 1 it blends more examples.
    temperature: Positive,
}

/// `D(x) = Σ softmax_i(-|x - a·y_i|² / (2·v·temperature)) · y_i`
struct Model {
    /// One flattened example `y_i` to a row, on the run's device.
    examples: Table,
    params: Params,
}

impl Denoiser for Model {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _keys: &[Key]) -> Result<Array2<f32>> {
        let softmax = posterior(level, self.params.temperature.get());
        // The weights also offer `with_prior`, `mean_of` another table, and `figures`.
        Ok(self.examples.weigh(x, &softmax).mean()?)
    }
}

fn fit(params: Params, context: &Context) -> Result<Model> {
    Ok(Model { examples: context.table()?, params })
}

/// Offers the model to configs.
pub fn register(registry: &mut Registry) {
    let about = "a softmax-weighted mean of the training set";
    registry.add("{{name}}", about, fit);
}

#[test]
fn conforms() -> Result<(), tweedie_denoiser_trait::conformance::Violation> {
    use tweedie_denoiser_trait::conformance::{Conformance, Property::*, json};
    let kit = Conformance::of_model(register, "{{name}}", json!({}));
    // Declare only what your formula should do. Add `.on_images()` if it cannot take points.
    kit.check(&[WithinDataRange, IgnoresDataOrder, RestoresExamples, MeanAtZeroSignal])?;
    kit.check_only(SymmetricPsdJacobian)
}
