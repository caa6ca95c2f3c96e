//! Scores the images at half their size, and averages them at their full size.

use tweedie::ndarray::{Array2, ArrayView2};
use tweedie::params::NoParams;
use tweedie::{Context, Denoiser, Key, Level, Registry, Result, Table, posterior};

/// `D(x) = Σ softmax_i(-|H·x - a·H·y_i|² / (2·v/4)) · y_i`, where `H` averages each 2x2 block.
struct HalfSize {
    small: Table,
    full: Table,
    shape: [usize; 3],
}

/// An odd last row or column is left out.
fn halve(images: ArrayView2<f32>, [channels, height, width]: [usize; 3]) -> Array2<f32> {
    let (rows, columns) = (height / 2, width / 2);
    let corner =
        |n| (n / (rows * columns) * height + n / columns % rows * 2) * width + n % columns * 2;
    let corners = Vec::from_iter((0..channels * rows * columns).map(corner));
    Array2::from_shape_fn((images.nrows(), corners.len()), |(image, n)| {
        [0, 1, width, width + 1].map(|step| images[[image, corners[n] + step]] / 4.0).iter().sum()
    })
}

impl Denoiser for HalfSize {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        // The mean of four pixels has a quarter of their noise's variance.
        let (halved, softmax) = (halve(x, self.shape), posterior(level, 0.25));
        Ok(self.small.weigh(halved.view(), &softmax).mean_of(&self.full)?)
    }
}

fn fit(_: NoParams, context: &Context) -> Result<HalfSize> {
    let shape = context.image_shape()?;
    let small = Table::of_rows(halve(context.dataset.to_array().view(), shape).view())?;
    Ok(HalfSize { small, full: context.table()?, shape })
}

pub(crate) fn register(registry: &mut Registry) {
    registry.add("half_size", "optimal, scored on half-size images", fit);
}

fn main() -> std::process::ExitCode {
    let mut registry = tweedie::registry();
    register(&mut registry);
    tweedie::main(&registry)
}

#[test]
fn conforms() -> Result<(), tweedie::conformance::Violation> {
    use tweedie::conformance::{Conformance, Property::*, json};
    let kit = Conformance::of_model(register, "half_size", json!({})).on_images();
    kit.check(&[WithinDataRange, IgnoresDataOrder, MeanAtZeroSignal])
}
