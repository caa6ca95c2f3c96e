//! `ls` with a Gaussian window in place of its square one.

use tweedie::kernels::Shifts;
use tweedie::ndarray::{Array2, ArrayView2};
use tweedie::{Context, Denoiser, Key, Level, Registry, Result, Table, params, posterior};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Params {
    /// The window's standard deviation, in pixels. It is cut off at three of them.
    std: params::Positive,
}

/// `D(x)[p] = Σ softmax_i(-Σ_q g(q - p)·(x[q] - a·y_i[q])² / (2·v)) · y_i[p]`
struct GaussianWindow {
    images: Table,
    shape: [usize; 3],
    /// `g` along one side.
    taper: Vec<f64>,
}

impl Denoiser for GaussianWindow {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        let softmax = posterior(level, 1.0);
        Ok(self.images.tapered_mean(x, softmax, self.shape, &self.taper, Shifts::None)?)
    }
}

fn fit(params: Params, context: &Context) -> Result<GaussianWindow> {
    let (shape, std) = (context.image_shape()?, params.std.get());
    let radius = (3.0 * std).min(shape[1].max(shape[2]) as f64) as i32;
    let taper = (-radius..=radius).map(|step| (-(f64::from(step) / std).powi(2) / 2.0).exp());
    Ok(GaussianWindow { images: context.table()?, shape, taper: taper.collect() })
}

pub(crate) fn register(registry: &mut Registry) {
    registry.add("gaussian_window", "ls with a Gaussian window", fit);
}

fn main() -> std::process::ExitCode {
    let mut registry = tweedie::registry();
    register(&mut registry);
    tweedie::main(&registry)
}

#[test]
fn conforms() -> Result<(), tweedie::conformance::Violation> {
    use tweedie::conformance::{Conformance, Property::*, json};
    let kit = Conformance::of_model(register, "gaussian_window", json!({"std": 1.5})).on_images();
    kit.check(&[WithinDataRange, IgnoresDataOrder, MeanAtZeroSignal])
}
