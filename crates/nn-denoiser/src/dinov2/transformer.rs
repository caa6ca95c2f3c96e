//! The vision transformer, with the tensor names of `transformers`.

use burn::tensor::Tensor;
use burn::tensor::module::{interpolate, layer_norm};
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use serde::Deserialize;

use crate::model::{
    Conv, Layout, Linear, MOST_LAYERS, MOST_WIDTH, Weight, Weights, attend, gelu, within,
};

/// A loaded network draws no values.
const LOADED: (f32, f32) = (0.0, 0.0);

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    mlp_ratio: usize,
    image_size: usize,
    patch_size: usize,
    layer_norm_eps: f64,
}

pub struct Transformer {
    pub width: usize,
    side: usize,
    /// The patches along a side: in training, and here.
    grids: [usize; 2],
    patches: Conv,
    class: Weight<3>,
    positions: Weight<3>,
    blocks: Vec<Block>,
    norm: Norm,
}

impl Transformer {
    /// For square images of `side` pixels.
    pub fn new(config: &Config, side: usize, layout: &mut Layout) -> Result<Self, String> {
        let &Config { hidden_size: width, patch_size, image_size, .. } = config;
        if config.model_type != "dinov2" || config.hidden_act != "gelu" {
            return Err(format!("it describes `{}`, not `dinov2` with GELU", config.model_type));
        }
        within("hidden_size", width, MOST_WIDTH)?;
        within("mlp_ratio", config.mlp_ratio, MOST_LAYERS)?;
        within("num_hidden_layers", config.num_hidden_layers, MOST_LAYERS)?;
        within("image_size", image_size, MOST_WIDTH)?;
        within("patch_size", patch_size, side.min(image_size))?;
        if !width.is_multiple_of(config.num_attention_heads) {
            return Err("num_attention_heads must divide hidden_size".into());
        }
        let grids = [image_size, side].map(|side| side / patch_size);
        let block = |index| Block::new(layout, &format!("encoder.layer.{index}"), config);
        let blocks = (0..config.num_hidden_layers).map(block).collect();
        let positions = [1, 1 + grids[0] * grids[0], width];
        Ok(Self {
            patches: Conv::of_patches(
                layout,
                "embeddings.patch_embeddings.projection",
                width,
                patch_size,
            ),
            class: layout.add("embeddings.cls_token".into(), [1, 1, width], LOADED),
            positions: layout.add("embeddings.position_embeddings".into(), positions, LOADED),
            norm: Norm::new(layout, "layernorm", config),
            width,
            side,
            grids,
            blocks,
        })
    }

    /// Interpolates the positions that it learnt to this size of image, once.
    pub fn with_positions_resized(self, weights: &mut Weights) -> Self {
        let (Self { width, grids: [learnt, grid], .. }, all) = (&self, weights.get(self.positions));
        let plane =
            all.clone().narrow(1, 1, learnt * learnt).reshape([1, *learnt, *learnt, *width]);
        let options = InterpolateOptions::new(InterpolateMode::Bicubic).with_align_corners(false);
        let plane = interpolate(plane.permute([0, 3, 1, 2]), options.with_output_size([*grid; 2]));
        let patches = plane.reshape([1, *width, grid * grid]).swap_dims(1, 2);
        Self { positions: weights.push(Tensor::cat(vec![all.narrow(1, 0, 1), patches], 1)), ..self }
    }

    /// # Shapes
    /// `images` is `[batch, 3·side·side]`, and the result `[batch, width]`.
    pub fn forward(&self, weights: &Weights, images: Tensor<2>) -> Tensor<2> {
        let (batch, width, count) = (images.dims()[0], self.width, self.grids[1].pow(2));
        let patches =
            self.patches.forward(weights, images.reshape([batch, 3, self.side, self.side]));
        let patches = patches.reshape([batch, width, count]).swap_dims(1, 2);
        let class = weights.get(self.class).repeat_dim(0, batch);
        let tokens = Tensor::cat(vec![class, patches], 1) + weights.get(self.positions);
        let tokens = tokens.reshape([batch * (1 + count), width]);
        let tokens =
            self.blocks.iter().fold(tokens, |tokens, block| block.forward(weights, tokens, batch));
        let class = tokens.reshape([batch, 1 + count, width]).narrow(1, 0, 1);
        self.norm.forward(weights, class.reshape([batch, width]))
    }
}

struct Block {
    norms: [Norm; 2],
    query_key_value: [Linear; 3],
    output: Linear,
    dense: [Linear; 2],
    scales: [Weight<1>; 2],
    heads: usize,
}

impl Block {
    fn new(layout: &mut Layout, name: &str, config: &Config) -> Self {
        let (width, hidden) = (config.hidden_size, config.hidden_size * config.mlp_ratio);
        let mut linear = |part: &str, inputs, outputs| {
            Linear::new(layout, &format!("{name}.{part}"), inputs, outputs)
        };
        Self {
            query_key_value: ["query", "key", "value"]
                .map(|part| linear(&format!("attention.attention.{part}"), width, width)),
            output: linear("attention.output.dense", width, width),
            dense: [linear("mlp.fc1", width, hidden), linear("mlp.fc2", hidden, width)],
            norms: [1, 2].map(|number| Norm::new(layout, &format!("{name}.norm{number}"), config)),
            scales: [1, 2].map(|number| {
                layout.add(format!("{name}.layer_scale{number}.lambda1"), [width], LOADED)
            }),
            heads: config.num_attention_heads,
        }
    }

    fn forward(&self, weights: &Weights, x: Tensor<2>, batch: usize) -> Tensor<2> {
        let scale = |index: usize| weights.get(self.scales[index]).unsqueeze();
        let normal = self.norms[0].forward(weights, x.clone());
        let mixed = attend(weights, &self.query_key_value, normal, batch, self.heads);
        let x = x + self.output.forward(weights, mixed) * scale(0);
        let hidden =
            gelu(self.dense[0].forward(weights, self.norms[1].forward(weights, x.clone())));
        x + self.dense[1].forward(weights, hidden) * scale(1)
    }
}

struct Norm {
    scale: Weight<1>,
    shift: Weight<1>,
    epsilon: f64,
}

impl Norm {
    fn new(layout: &mut Layout, name: &str, config: &Config) -> Self {
        let [scale, shift] = ["weight", "bias"]
            .map(|part| layout.add(format!("{name}.{part}"), [config.hidden_size], LOADED));
        Self { scale, shift, epsilon: config.layer_norm_eps }
    }

    fn forward(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        layer_norm(x, weights.get(self.scale), Some(weights.get(self.shift)), self.epsilon)
    }
}
