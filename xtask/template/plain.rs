//! The `{{name}}` denoiser. It starts as the optimal one, for you to change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::ndarray::{Array2, ArrayView2, Axis};
use tweedie_denoiser_trait::params::Positive;
use tweedie_denoiser_trait::{Context, Denoiser, Key, Level, Registry, Result};

/// What a config may set under `model.params`. `tweedie list` shows these comments.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Params {
    /// Divides the logits: above 1 it blends more examples.
    temperature: Positive,
}

/// `D(x) = Σ softmax_i(-|x - a·y_i|² / (2·v·temperature)) · y_i`
struct Model {
    /// One flattened example `y_i` to a row, with pixels from -1 to 1.
    examples: Array2<f64>,
    params: Params,
}

impl Denoiser for Model {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _keys: &[Key]) -> Result<Array2<f32>> {
        let (y, a, v) = (&self.examples, level.signal(), level.variance());
        // |x|² is the same for every example, so it is left out.
        let norms = y.map_axis(Axis(1), |y| y.dot(&y));
        let logits = x.mapv(f64::from).dot(&y.t()) * a - norms * (a * a / 2.0);
        let mut weights = logits / (v * self.params.temperature.get());
        for mut row in weights.rows_mut() {
            let most = row.fold(f64::MIN, |most, &logit| most.max(logit));
            row.mapv_inplace(|logit| (logit - most).exp());
            row /= row.sum();
        }
        Ok(weights.dot(y).mapv(|value| value as f32))
    }
}

/// Offers the model to configs.
pub fn register(registry: &mut Registry) {
    let about = "a softmax-weighted mean of the training set";
    registry.add("{{name}}", about, |params: Params, context: &Context| {
        Ok(Model { examples: context.dataset.to_array().mapv(f64::from), params })
    });
}

#[test]
fn conforms() -> Result<(), tweedie_denoiser_trait::conformance::Violation> {
    use tweedie_denoiser_trait::conformance::{Conformance, Property::*, json};
    let kit = Conformance::of_model(register, "{{name}}", json!({}));
    // Declare only what your formula should do. Add `.on_images()` if it cannot take points.
    kit.check(&[WithinDataRange, IgnoresDataOrder, RestoresExamples, MeanAtZeroSignal])?;
    kit.check_only(SymmetricPsdJacobian)
}
