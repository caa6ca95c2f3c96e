//! The UNet of DDPM (Ho et al., arXiv 2006.11239), in the variations that checkpoints have.

use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use burn::tensor::{Int, Tensor, TensorData};
use serde::{Deserialize, Serialize};

use super::activation::silu;
use super::blocks::{Attention, Residual};
use super::layers::{Conv, GroupNorm, Linear};
use super::layout::Weight;
use super::time::Waves;
use super::{Layout, MOST_LAYERS, MOST_WIDTH, TimeFeatures, Weights, within};

const MOST_STAGES: usize = 12;
/// For a backward pass, burn keeps about this many tensors of the size of each convolution's input.
const KEPT_OF_EACH: f64 = 6.5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnetShape {
    pub channels: usize,
    /// The height and width that it was trained at, if known.
    pub size: Option<[usize; 2]>,
    /// From the full resolution down.
    pub stages: Vec<Stage>,
    /// Residual blocks to a stage on the way down. The way up has one more.
    pub blocks: usize,
    pub middle: Option<Middle>,
    pub groups: usize,
    pub norm_epsilon: f64,
    /// `None` is one head.
    pub head_width: Option<usize>,
    pub time_features: TimeFeatures,
    pub time_width: usize,
    pub downsample_padding: usize,
    /// Whether the input is first mapped from [0, 1] to [-1, 1].
    pub centre_input: bool,
}

/// One resolution.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub width: usize,
    pub attention_down: bool,
    pub attention_up: bool,
}

/// Two residual blocks at the lowest resolution.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Middle {
    /// The groups of the attention between them, if there is one.
    pub attention_groups: Option<usize>,
    /// Divides each block's output.
    pub output_scale: f64,
}

impl UnetShape {
    fn check(&self, example: &[usize]) -> Result<[usize; 3], String> {
        within("the number of widths", self.stages.len(), MOST_STAGES)?;
        within("blocks", self.blocks, MOST_LAYERS)?;
        within("the time embedding's width", self.time_width, MOST_WIDTH)?;
        let middle_groups = self.middle.as_ref().and_then(|middle| middle.attention_groups);
        for (index, &Stage { width, attention_down, attention_up }) in
            self.stages.iter().enumerate()
        {
            within("a width", width, MOST_WIDTH)?;
            let middle_groups = middle_groups.filter(|_| index + 1 == self.stages.len());
            if let Some(groups) = middle_groups
                .into_iter()
                .chain([self.groups])
                .find(|&groups| !width.is_multiple_of(groups))
            {
                return Err(format!("a width of {width} does not divide into {groups} groups"));
            }
            if attention_down || attention_up || middle_groups.is_some() {
                within("an attention head's width", self.head_width.unwrap_or(width), width)?;
            }
        }
        match *example {
            [channels, ..] if example.len() == 3 && channels != self.channels => {
                Err(format!("it takes {} channels, but the dataset has {channels}", self.channels))
            }
            [channels, height, width] => {
                let stride = 1 << (self.stages.len() - 1);
                let needed = match self.size {
                    Some([h, w]) if [h, w] != [height, width] => format!("{h}x{w}"),
                    _ if height % stride != 0 || width % stride != 0 => {
                        format!("a multiple of {stride}")
                    }
                    _ => return Ok([channels, height, width]),
                };
                Err(format!(
                    "its resolution must be {needed}, but the dataset's is {height}x{width}: set dataset.resolution"
                ))
            }
            _ => Err(format!("it takes images, but the dataset's shape is {example:?}")),
        }
    }
}

/// The network is a flat program of these.
enum Op {
    Conv(Conv),
    Residual(Box<Residual>),
    Attention(Box<Attention>),
    NormAndSilu(GroupNorm),
    Divide(f64),
    /// Repeats each pixel over two by two.
    Enlarge,
    /// Keeps a skip connection.
    Push,
    /// Appends the latest skip connection to the channels.
    Pop,
}

enum Time {
    Waves(Waves),
    Table(Weight<2>),
}

pub struct Unet {
    example: [usize; 3],
    centre_input: bool,
    time: Time,
    time_layers: [Linear; 2],
    ops: Vec<Op>,
    pub kept: f64,
}

impl Unet {
    pub fn new(shape: &UnetShape, example: &[usize], layout: &mut Layout) -> Result<Self, String> {
        let example = shape.check(example)?;
        let base = shape.stages[0].width;
        let time = match shape.time_features {
            TimeFeatures::Waves { cosines_first, shift } => {
                Time::Waves(Waves::new(base, 10_000.0, shift, cosines_first)?)
            }
            TimeFeatures::Table { timesteps } => {
                within("the number of timesteps", timesteps, 1 << 20)?;
                Time::Table(layout.add("time_proj.weight".into(), [timesteps, base], (-1.0, 1.0)))
            }
        };
        let time_layers = [(1, base), (2, shape.time_width)].map(|(number, inputs)| {
            Linear::new(
                layout,
                &format!("time_embedding.linear_{number}"),
                inputs,
                shape.time_width,
            )
        });
        let mut program = Program {
            shape,
            layout,
            ops: Vec::new(),
            width: shape.channels,
            skips: Vec::new(),
            pixels: (example[1] * example[2]) as f64,
            kept: 0.0,
        };
        program.down();
        program.middle();
        program.up();
        Ok(Self {
            example,
            centre_input: shape.centre_input,
            time,
            time_layers,
            ops: program.ops,
            kept: program.kept,
        })
    }

    pub fn pixels(&self) -> usize {
        self.example[1] * self.example[2]
    }

    pub fn forward(&self, weights: &Weights, x: Tensor<2>, timesteps: &[f64]) -> Tensor<2> {
        let (flat, [channels, height, width]) = (x.dims(), self.example);
        let features = match &self.time {
            Time::Waves(waves) => waves.of(timesteps, &x.device()),
            Time::Table(table) => {
                let rows = timesteps.iter().map(|timestep| timestep.round() as i32).collect();
                let rows = Tensor::<1, Int>::from_data(
                    TensorData::new::<i32, _>(rows, [timesteps.len()]),
                    &x.device(),
                );
                weights.get(*table).select(0, rows)
            }
        };
        let time = self
            .time_layers
            .iter()
            .fold(features, |time, layer| silu(layer.forward(weights, time)));

        let x = if self.centre_input { x * 2.0 - 1.0 } else { x };
        let mut skips = Vec::new();
        let output =
            self.ops.iter().fold(x.reshape([flat[0], channels, height, width]), |x, op| match op {
                Op::Conv(conv) => conv.forward(weights, x),
                Op::Residual(block) => block.forward(weights, x, &time),
                Op::Attention(block) => block.forward(weights, x),
                Op::NormAndSilu(norm) => silu(norm.forward(weights, x)),
                Op::Divide(scale) => x / *scale,
                Op::Enlarge => enlarge(x),
                Op::Push => {
                    skips.push(x.clone());
                    x
                }
                Op::Pop => Tensor::cat([x].into_iter().chain(skips.pop()).collect(), 1),
            });
        output.reshape(flat)
    }
}

fn enlarge(x: Tensor<4>) -> Tensor<4> {
    let [_, _, rows, columns] = x.dims();
    interpolate(
        x,
        InterpolateOptions::new(InterpolateMode::Nearest).with_output_size([2 * rows, 2 * columns]),
    )
}

/// Writes the ops, and keeps track of how many channels flow through them.
struct Program<'a> {
    shape: &'a UnetShape,
    layout: &'a mut Layout,
    ops: Vec<Op>,
    width: usize,
    skips: Vec<usize>,
    pixels: f64,
    /// The values that a backward pass holds for one image.
    kept: f64,
}

impl Program<'_> {
    fn down(&mut self) {
        let UnetShape { stages, blocks, groups, downsample_padding, .. } = self.shape;
        self.conv("conv_in", stages[0].width);
        self.push();
        for (index, stage) in stages.iter().enumerate() {
            let name = format!("down_blocks.{index}");
            for block in 0..*blocks {
                self.block(&name, block, stage.width, stage.attention_down.then_some(*groups), 1.0);
                self.push();
            }
            if index + 1 < stages.len() {
                let name = format!("{name}.downsamplers.0.conv");
                self.ops.push(Op::Conv(Conv::halving(
                    self.layout,
                    &name,
                    self.width,
                    *downsample_padding,
                )));
                self.pixels /= 4.0;
                self.push();
            }
        }
    }

    fn middle(&mut self) {
        if let Some(middle) = &self.shape.middle {
            self.block("mid_block", 0, self.width, middle.attention_groups, middle.output_scale);
            self.block("mid_block", 1, self.width, None, middle.output_scale);
        }
    }

    fn up(&mut self) {
        let UnetShape { stages, blocks, groups, norm_epsilon, channels, .. } = self.shape;
        for (index, stage) in stages.iter().rev().enumerate() {
            let name = format!("up_blocks.{index}");
            for block in 0..=*blocks {
                self.ops.push(Op::Pop);
                self.width += self.skips.pop().unwrap_or(0);
                self.block(&name, block, stage.width, stage.attention_up.then_some(*groups), 1.0);
            }
            if index + 1 < stages.len() {
                self.ops.push(Op::Enlarge);
                self.pixels *= 4.0;
                self.conv(&format!("{name}.upsamplers.0.conv"), self.width);
            }
        }
        let norm = GroupNorm::new(self.layout, "conv_norm_out", self.width, *groups, *norm_epsilon);
        self.ops.push(Op::NormAndSilu(norm));
        self.conv("conv_out", *channels);
    }

    /// A residual block, then attention if it has `groups`. Each output is divided by `scale`.
    fn block(
        &mut self,
        stage: &str,
        index: usize,
        width: usize,
        groups: Option<usize>,
        scale: f64,
    ) {
        let residual = Residual::new(
            self.layout,
            &format!("{stage}.resnets.{index}"),
            self.shape,
            self.width,
            width,
        );
        self.kept += KEPT_OF_EACH * self.pixels * (self.width + width) as f64;
        let attention = groups.map(|groups| {
            let heads = width / self.shape.head_width.unwrap_or(width);
            self.kept += self.pixels
                * (2.0 * KEPT_OF_EACH * width as f64 + 3.5 * heads as f64 * self.pixels);
            Attention::new(
                self.layout,
                &format!("{stage}.attentions.{index}"),
                self.shape,
                width,
                groups,
            )
        });
        for op in [Op::Residual(residual.into())]
            .into_iter()
            .chain(attention.map(|block| Op::Attention(block.into())))
        {
            self.ops.push(op);
            self.ops.extend((scale != 1.0).then_some(Op::Divide(scale)));
        }
        self.width = width;
    }

    fn conv(&mut self, name: &str, width: usize) {
        self.ops.push(Op::Conv(Conv::new(self.layout, name, self.width, width, 3)));
        self.width = width;
    }

    fn push(&mut self) {
        self.ops.push(Op::Push);
        self.skips.push(self.width);
    }
}
