//! diffusers' `UNet2DModel`, as a pipeline or by itself.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tweedie_data::AtPath;
use tweedie_denoiser_trait::{Context, Prediction, Result};

use super::{Imported, Pipeline, assemble, read_json};
use crate::model::{Architecture, Middle, Stage, TimeFeatures, UnetShape};

/// Today's names for the attention weights, and the names in older checkpoints.
const OLD_NAMES: [(&str, &str); 4] = [
    (".to_q.", ".query."),
    (".to_k.", ".key."),
    (".to_v.", ".value."),
    (".to_out.0.", ".proj_attn."),
];

pub fn open(pipeline: &Pipeline, context: &Context) -> Result<Imported> {
    let unet = read_json::<Config>(&pipeline.config)?.into_shape().at(&pipeline.config)?;
    let known = pipeline.training()?;
    let training = known.clone().unwrap_or_else(|| (context.schedule.clone(), Prediction::Noise));
    let tensors = pipeline.tensors()?.unwrapped("conv_in.weight")?;
    let renames =
        if tensors.names().any(|name| name.contains(".proj_attn.")) { &OLD_NAMES[..] } else { &[] };
    let name_here = |name: &str| {
        renames.iter().fold(name.to_owned(), |name, (new, old)| name.replace(new, old))
    };
    let imported = assemble(&Architecture::Unet(unet), tensors, name_here, training, context)?;
    if known.is_none() {
        let note =
            "has no scheduler config with it: assuming the run's schedule and noise prediction";
        context.cache.progress().note(&format!("{} {note}", pipeline.config.display()));
    }
    Ok(imported)
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Size {
    Square(usize),
    Sides([usize; 2]),
}

/// The defaults are those of diffusers, since older configs leave keys out.
#[derive(Deserialize)]
#[serde(default)]
struct Config {
    sample_size: Option<Size>,
    in_channels: usize,
    out_channels: usize,
    center_input_sample: bool,
    time_embedding_type: String,
    time_embedding_dim: Option<usize>,
    num_train_timesteps: Option<usize>,
    freq_shift: f64,
    flip_sin_to_cos: bool,
    down_block_types: Vec<String>,
    mid_block_type: Option<String>,
    up_block_types: Vec<String>,
    block_out_channels: Vec<usize>,
    layers_per_block: usize,
    mid_block_scale_factor: f64,
    downsample_padding: usize,
    attention_head_dim: Option<usize>,
    norm_num_groups: usize,
    attn_norm_num_groups: Option<usize>,
    norm_eps: f64,
    add_attention: bool,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            sample_size: None,
            in_channels: 3,
            out_channels: 3,
            center_input_sample: false,
            time_embedding_type: "positional".into(),
            time_embedding_dim: None,
            num_train_timesteps: None,
            freq_shift: 0.0,
            flip_sin_to_cos: true,
            down_block_types: Vec::new(),
            mid_block_type: Some("UNetMidBlock2D".into()),
            up_block_types: Vec::new(),
            block_out_channels: Vec::new(),
            layers_per_block: 2,
            mid_block_scale_factor: 1.0,
            downsample_padding: 1,
            attention_head_dim: Some(8),
            norm_num_groups: 32,
            attn_norm_num_groups: None,
            norm_eps: 1e-5,
            add_attention: true,
            rest: Map::new(),
        }
    }
}

impl Config {
    fn into_shape(self) -> Result<UnetShape, String> {
        self.refuse_other_networks()?;
        let stage = |((&width, down), up): ((_, &String), &String)| {
            Ok(Stage {
                width,
                attention_down: has_attention(down, "DownBlock2D")?,
                attention_up: has_attention(up, "UpBlock2D")?,
            })
        };
        let stages = self
            .block_out_channels
            .iter()
            .zip(&self.down_block_types)
            .zip(self.up_block_types.iter().rev());
        let stages: Vec<_> = stages.map(stage).collect::<Result<_, String>>()?;
        let attention_groups =
            self.add_attention.then(|| self.attn_norm_num_groups.unwrap_or(self.norm_num_groups));
        let middle = match self.mid_block_type.as_deref() {
            Some("UNetMidBlock2D") => {
                Some(Middle { attention_groups, output_scale: self.mid_block_scale_factor })
            }
            Some(other) => return Err(format!("block `{other}` is not supported")),
            None => None,
        };
        let time_features = match (self.time_embedding_type.as_str(), self.num_train_timesteps) {
            ("positional", _) => {
                TimeFeatures::Waves { cosines_first: self.flip_sin_to_cos, shift: self.freq_shift }
            }
            ("learned", Some(timesteps)) => TimeFeatures::Table { timesteps },
            (other, _) => return Err(format!("time_embedding_type `{other}` is not supported")),
        };
        Ok(UnetShape {
            channels: self.in_channels,
            size: self.sample_size.map(|size| match size {
                Size::Square(side) => [side; 2],
                Size::Sides(sides) => sides,
            }),
            time_width: self
                .time_embedding_dim
                .unwrap_or(stages.first().map_or(0, |stage| stage.width.saturating_mul(4))),
            stages,
            blocks: self.layers_per_block,
            middle,
            groups: self.norm_num_groups,
            norm_epsilon: self.norm_eps,
            head_width: self.attention_head_dim,
            time_features,
            downsample_padding: self.downsample_padding,
            centre_input: self.center_input_sample,
        })
    }

    fn refuse_other_networks(&self) -> Result<(), String> {
        let supported = [
            ("_class_name", json!(["UNet2DModel"])),
            ("act_fn", json!(["silu", "swish"])),
            ("downsample_type", json!(["conv"])),
            ("upsample_type", json!(["conv"])),
            ("resnet_time_scale_shift", json!(["default"])),
            ("class_embed_type", json!([null])),
            ("num_class_embeds", json!([null])),
        ];
        for (key, choices) in supported {
            if let Some(value) = self
                .rest
                .get(key)
                .filter(|value| !choices.as_array().is_some_and(|all| all.contains(value)))
            {
                return Err(format!("{key} {value} is not supported, only {}", choices[0]));
            }
        }
        let stages = self.block_out_channels.len();
        if self.out_channels != self.in_channels {
            Err("out_channels must equal in_channels".into())
        } else if self.downsample_padding > 1 {
            Err("downsample_padding must be 0 or 1".into())
        } else if [self.down_block_types.len(), self.up_block_types.len()] != [stages; 2] {
            Err("it must have a down block and an up block for each of block_out_channels".into())
        } else {
            Ok(())
        }
    }
}

fn has_attention(block: &str, plain: &str) -> Result<bool, String> {
    match block.strip_suffix(plain) {
        Some("") => Ok(false),
        Some("Attn") => Ok(true),
        _ => Err(format!("block `{block}` is not supported, only {plain} and Attn{plain}")),
    }
}
