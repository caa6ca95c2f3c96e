//! The two blocks that a UNet repeats.

use burn::tensor::Tensor;
use burn::tensor::module::attention;

use super::activation::silu;
use super::layers::{Conv, GroupNorm, Linear};
use super::{Layout, UnetShape, Weights};

pub struct Residual {
    first: (GroupNorm, Conv),
    time: Linear,
    second: (GroupNorm, Conv),
    shortcut: Option<Conv>,
}

impl Residual {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        unet: &UnetShape,
        inputs: usize,
        width: usize,
    ) -> Self {
        let mut half = |number, inputs| {
            let norm = GroupNorm::new(
                layout,
                &format!("{name}.norm{number}"),
                inputs,
                unet.groups,
                unet.norm_epsilon,
            );
            (norm, Conv::new(layout, &format!("{name}.conv{number}"), inputs, width, 3))
        };
        Self {
            first: half(1, inputs),
            second: half(2, width),
            time: Linear::new(layout, &format!("{name}.time_emb_proj"), unet.time_width, width),
            shortcut: (inputs != width)
                .then(|| Conv::new(layout, &format!("{name}.conv_shortcut"), inputs, width, 1)),
        }
    }

    /// `time` has been through its SiLU already.
    pub fn forward(&self, weights: &Weights, x: Tensor<4>, time: &Tensor<2>) -> Tensor<4> {
        let half = |(norm, conv): &(GroupNorm, Conv), x| {
            conv.forward(weights, silu(norm.forward(weights, x)))
        };
        let time = self.time.forward(weights, time.clone()).unsqueeze_dims(&[2, 3]);
        let change = half(&self.second, half(&self.first, x.clone()) + time);
        match &self.shortcut {
            Some(shortcut) => change + shortcut.forward(weights, x),
            None => change + x,
        }
    }
}

/// Every pixel attends to every other.
pub struct Attention {
    norm: GroupNorm,
    query_key_value: [Linear; 3],
    output: Linear,
    heads: usize,
}

impl Attention {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        unet: &UnetShape,
        width: usize,
        groups: usize,
    ) -> Self {
        let head_width = unet.head_width.unwrap_or(width);
        let heads = width / head_width;
        let inner = heads * head_width;
        Self {
            norm: GroupNorm::new(
                layout,
                &format!("{name}.group_norm"),
                width,
                groups,
                unet.norm_epsilon,
            ),
            query_key_value: ["q", "k", "v"]
                .map(|part| Linear::new(layout, &format!("{name}.to_{part}"), width, inner)),
            output: Linear::new(layout, &format!("{name}.to_out.0"), inner, width),
            heads,
        }
    }

    pub fn forward(&self, weights: &Weights, x: Tensor<4>) -> Tensor<4> {
        let [batch, width, rows, columns] = x.dims();
        let pixels = rows * columns;
        let tokens =
            self.norm.forward(weights, x.clone()).reshape([batch, width, pixels]).swap_dims(1, 2);
        let tokens = tokens.reshape([batch * pixels, width]);
        let mixed = attend(weights, &self.query_key_value, tokens, batch, self.heads);
        let change = self.output.forward(weights, mixed);
        x + change.reshape([batch, rows, columns, width]).permute([0, 3, 1, 2])
    }
}

/// Self-attention within each of `batch` equal runs of `tokens`, which are one to a row.
pub fn attend(
    weights: &Weights,
    query_key_value: &[Linear; 3],
    tokens: Tensor<2>,
    batch: usize,
    heads: usize,
) -> Tensor<2> {
    let count = tokens.dims()[0];
    let [query, key, value] = query_key_value.each_ref().map(|part| {
        let projected = part.forward(weights, tokens.clone());
        let head_width = projected.dims()[1] / heads;
        projected.reshape([batch, count / batch, heads, head_width]).swap_dims(1, 2)
    });
    let mixed = attention(query, key, value, None, None, Default::default()).swap_dims(1, 2);
    let width = heads * mixed.dims()[3];
    mixed.reshape([count, width])
}
