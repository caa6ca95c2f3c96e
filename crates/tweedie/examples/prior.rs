//! `optimal` with a prior that favours the examples of one class.

use tweedie::ndarray::{Array2, ArrayView2};
use tweedie::{Context, Denoiser, Error, Key, Level, Registry, Result, Table, params, posterior};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Params {
    /// The label of the class to favour.
    class: u32,
    /// How many times as likely each of its examples is.
    odds: params::Positive,
}

/// `D(x) = Σ softmax_i(ln π_i - |x - a·y_i|² / (2·v)) · y_i`
struct Favouring {
    examples: Table,
    log_prior: Vec<f64>,
}

impl Denoiser for Favouring {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        Ok(self.examples.weigh(x, &posterior(level, 1.0)).with_prior(&self.log_prior).mean()?)
    }
}

fn fit(Params { class, odds }: Params, context: &Context) -> Result<Favouring> {
    let labels = context.dataset.labels().ok_or_else(|| Error::model("a prior needs labels"))?;
    let log_prior = labels.iter().map(|&label| if label == class { odds.get().ln() } else { 0.0 });
    Ok(Favouring { examples: context.table()?, log_prior: log_prior.collect() })
}

pub(crate) fn register(registry: &mut Registry) {
    registry.add("prior", "optimal, favouring one class", fit);
}

fn main() -> std::process::ExitCode {
    let mut registry = tweedie::registry();
    register(&mut registry);
    tweedie::main(&registry)
}

#[test]
fn conforms() -> Result<(), tweedie::conformance::Violation> {
    use tweedie::conformance::{Conformance, Property::*, json};
    let kit = Conformance::of_model(register, "prior", json!({"class": 1, "odds": 20}));
    kit.check(&[WithinDataRange, IgnoresDataOrder, RestoresExamples, SymmetricPsdJacobian])
}
