//! Single layers, initialised as PyTorch initialises them.

use burn::tensor::Tensor;
use burn::tensor::module::{conv2d, layer_norm, linear};
use burn::tensor::ops::ConvOptions;

use super::layout::{Layout, Weight, Weights};

/// A weight whose first axis is its outputs, and their bias.
fn affine<const RANK: usize>(
    layout: &mut Layout,
    name: &str,
    shape: [usize; RANK],
) -> (Weight<RANK>, Weight<1>) {
    let bound = (shape[1..].iter().product::<usize>() as f32).sqrt().recip();
    let weight = layout.add(format!("{name}.weight"), shape, (-bound, bound));
    (weight, layout.add(format!("{name}.bias"), [shape[0]], (-bound, bound)))
}

pub struct Linear {
    weight: Weight<2>,
    bias: Weight<1>,
}

impl Linear {
    pub fn new(layout: &mut Layout, name: &str, inputs: usize, outputs: usize) -> Self {
        let (weight, bias) = affine(layout, name, [outputs, inputs]);
        Self { weight, bias }
    }

    /// Acts on the last axis.
    pub fn forward<const RANK: usize>(&self, weights: &Weights, x: Tensor<RANK>) -> Tensor<RANK> {
        linear(x, weights.get(self.weight).transpose(), Some(weights.get(self.bias)))
    }
}

pub struct Conv {
    weight: Weight<4>,
    bias: Weight<1>,
    options: ConvOptions<2>,
}

impl Conv {
    /// Keeps the height and width.
    pub fn new(
        layout: &mut Layout,
        name: &str,
        inputs: usize,
        outputs: usize,
        kernel: usize,
    ) -> Self {
        let (weight, bias) = affine(layout, name, [outputs, inputs, kernel, kernel]);
        Self { weight, bias, options: ConvOptions::new([1; 2], [kernel / 2; 2], [1; 2], 1) }
    }

    /// Halves the height and width, with `padding` at the top and left and one at the far sides.
    pub fn halving(layout: &mut Layout, name: &str, width: usize, padding: usize) -> Self {
        let mut conv = Self::new(layout, name, width, width, 3);
        conv.options.stride = [2; 2];
        conv.options.padding = [(padding, 1); 2];
        conv
    }

    /// Turns each square of `side` colour pixels into one.
    pub fn of_patches(layout: &mut Layout, name: &str, width: usize, side: usize) -> Self {
        let options = ConvOptions::new([side; 2], [0; 2], [1; 2], 1);
        Self { options, ..Self::new(layout, name, 3, width, side) }
    }

    pub fn forward(&self, weights: &Weights, x: Tensor<4>) -> Tensor<4> {
        conv2d(x, weights.get(self.weight), Some(weights.get(self.bias)), self.options.clone())
    }
}

pub struct GroupNorm {
    scale: Weight<1>,
    shift: Weight<1>,
    groups: usize,
    epsilon: f64,
}

impl GroupNorm {
    pub fn new(layout: &mut Layout, name: &str, width: usize, groups: usize, epsilon: f64) -> Self {
        let scale = layout.add(format!("{name}.weight"), [width], (1.0, 1.0));
        Self {
            scale,
            shift: layout.add(format!("{name}.bias"), [width], (0.0, 0.0)),
            groups,
            epsilon,
        }
    }

    pub fn forward(&self, weights: &Weights, x: Tensor<4>) -> Tensor<4> {
        // Back ends have a fused layer norm but no group norm, and each group is one row of it.
        let [batch, width, rows, columns] = x.dims();
        let group = width / self.groups * rows * columns;
        let ones = Tensor::ones([group], &x.device());
        let normal = layer_norm(x.reshape([batch * self.groups, group]), ones, None, self.epsilon);
        let per_channel = |weight| weights.get(weight).reshape([1, width, 1, 1]);
        normal.reshape([batch, width, rows, columns]) * per_channel(self.scale)
            + per_channel(self.shift)
    }
}
