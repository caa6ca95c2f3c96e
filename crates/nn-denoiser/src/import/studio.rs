//! The state dicts of Analytic Diffusion Studio, whose architecture shows only in their tensors.

use tweedie_data::AtPath;
use tweedie_denoiser_trait::schedule::Schedule;
use tweedie_denoiser_trait::{Context, Prediction, Result};

use super::{Imported, assemble};
use crate::model::{Architecture, Middle, Stage, TimeFeatures, UnetShape};
use crate::tensors::Tensors;

const GROUPS: usize = 32;
const TIME_TABLE: &str = "time_embedding.timembedding.0.weight";
/// The widths that the studio uses at 28 pixels, and at no other size.
const WIDTHS_AT_28: [usize; 3] = [64, 128, 128];

/// Our names for layers, and the studio's.
const LAYERS: [(&str, &str); 17] = [
    ("time_proj.", "time_embedding.timembedding.0."),
    ("linear_1.", "timembedding.1."),
    ("linear_2.", "timembedding.3."),
    ("conv_in.", "head."),
    ("conv_norm_out.", "tail.0."),
    ("conv_out.", "tail.2."),
    ("norm1.", "block1.0."),
    ("conv1.", "block1.2."),
    ("time_emb_proj.", "temb_proj.1."),
    ("norm2.", "block2.0."),
    ("conv2.", "block2.3."),
    ("conv_shortcut.", "shortcut."),
    (".conv.", ".main."),
    ("to_q.", "proj_q."),
    ("to_k.", "proj_k."),
    ("to_v.", "proj_v."),
    ("to_out.0.", "proj."),
];

pub fn open(tensors: Tensors, context: &Context) -> Result<Imported> {
    let tensors = tensors.unwrapped("head.weight")?;
    let unet = infer_shape(&tensors).at(&tensors.path)?;
    let blocks = unet.blocks;
    let training = (Schedule::default(), Prediction::Noise);
    assemble(
        &Architecture::Unet(unet),
        tensors,
        |name| studio_name(name, blocks),
        training,
        context,
    )
}

fn infer_shape(tensors: &Tensors) -> Result<UnetShape, String> {
    if !tensors.names().any(|name| name.starts_with("downblocks.")) {
        return Err(
            "it is from neither Tweedie nor the studio; weights from diffusers need their config.json beside them".into()
        );
    }
    let size = |name: &str, axis: usize| {
        tensors
            .shape(name)
            .and_then(|shape| shape.get(axis).copied())
            .ok_or(format!("tensor `{name}` is missing"))
    };
    let has = |prefix: String| tensors.names().any(|name| name.starts_with(&prefix));
    let entries = (0..).take_while(|index| has(format!("downblocks.{index}."))).count();
    let blocks = (0..entries).take_while(|index| !has(format!("downblocks.{index}.main."))).count();
    let count = entries / (blocks + 1) + 1;
    let stage = |stage: usize| {
        let (down, up) = (stage * (blocks + 1), (count - 1 - stage) * (blocks + 2));
        Ok(Stage {
            width: size(&format!("downblocks.{down}.block1.2.weight"), 0)?,
            attention_down: has(format!("downblocks.{down}.attn.")),
            attention_up: has(format!("upblocks.{up}.attn.")),
        })
    };
    let stages: Vec<_> = (0..count).map(stage).collect::<Result<_, String>>()?;
    Ok(UnetShape {
        channels: size("head.weight", 1)?,
        size: stages.iter().map(|stage| stage.width).eq(WIDTHS_AT_28).then_some([28; 2]),
        time_width: 4 * stages[0].width,
        stages,
        blocks,
        middle: Some(Middle { attention_groups: Some(GROUPS), output_scale: 1.0 }),
        groups: GROUPS,
        norm_epsilon: 1e-5,
        head_width: None,
        time_features: TimeFeatures::Table { timesteps: size(TIME_TABLE, 0)? },
        downsample_padding: 1,
        centre_input: false,
    })
}

/// The studio numbers the blocks of each half in one list, with a resampler after each stage.
fn studio_name(name: &str, blocks: usize) -> String {
    let number = |text: &str| text.parse::<usize>().unwrap_or(0);
    let place =
        |list: &str, first: usize, blocks: usize, kind: &str, index: &str, rest: &[&str]| {
            let index = if kind.ends_with("samplers") { blocks } else { number(index) };
            let attention = if kind == "attentions" { "attn." } else { "" };
            format!("{list}.{}.{attention}{}", first + index, rest.join("."))
        };
    let name = match name.split('.').collect::<Vec<_>>()[..] {
        ["down_blocks", stage, kind, index, ref rest @ ..] => {
            place("downblocks", number(stage) * (blocks + 1), blocks, kind, index, rest)
        }
        ["up_blocks", stage, kind, index, ref rest @ ..] => {
            place("upblocks", number(stage) * (blocks + 2), blocks + 1, kind, index, rest)
        }
        ["mid_block", kind, index, ref rest @ ..] => place("middleblocks", 0, 2, kind, index, rest),
        _ => name.to_owned(),
    };
    LAYERS.iter().fold(name, |name, (ours, theirs)| name.replace(ours, theirs))
}
