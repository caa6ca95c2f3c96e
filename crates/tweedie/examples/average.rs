//! The whole command line, with one more model: `cargo run --release --example average -- run model.name=average`

use std::process::ExitCode;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie::ndarray::{Array2, ArrayView2};
use tweedie::{Context, Denoiser, Key, Level, Nested, Result, predict};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Params {
    /// One of the two models to average.
    first: Nested,
    /// The other.
    second: Nested,
}

impl Default for Params {
    fn default() -> Self {
        Self { first: Nested::Name("optimal".into()), second: Nested::Name("wiener".into()) }
    }
}

struct Average([Box<dyn Denoiser>; 2]);

impl Denoiser for Average {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        Ok((predict(&self.0[0], x, level, keys)? + predict(&self.0[1], x, level, keys)?) / 2.0)
    }
}

fn main() -> ExitCode {
    let mut registry = tweedie::registry();
    registry.add("average", "the mean of two models", |params: Params, context: &Context| {
        Ok(Average([
            params.first.build("first", context)?,
            params.second.build("second", context)?,
        ]))
    });
    tweedie::main(&registry)
}
