//! What a report needs of one run. It is stored with the run, so its fields are a file format.

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tweedie_data::{from_pixel, to_pixel};

use crate::plot::plane;
use crate::{Estimate, ImageShape, Nearest};

const MOST_STEPS: usize = 12;
const MOST_IMAGES: usize = 8;
/// Large images are fewer, so that a step holds about this many values at most.
const MOST_VALUES: usize = 1 << 17;
const MOST_POINTS: usize = 1024;

/// All that one run measured.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// What `metrics.json` holds.
    pub metrics: Map<String, Value>,
    /// The figures that depend on the noise level.
    pub curves: Vec<Curve>,
    /// One for each level, if they were asked for.
    pub sensitivity: Vec<SensitivityMap>,
    /// The first samples, on their way.
    pub preview: Preview,
}

/// A figure by noise level.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Curve {
    /// The figure's key.
    pub key: String,
    /// Each finite sigma, and the figure there.
    pub points: Vec<(f64, Estimate)>,
}

impl Curve {
    /// Leaves out what no axis has room for.
    pub fn new(key: impl Into<String>, points: impl IntoIterator<Item = (f64, Estimate)>) -> Self {
        let finite =
            |(sigma, figure): &(f64, Estimate)| sigma.is_finite() && figure.mean.is_finite();
        Self { key: key.into(), points: points.into_iter().filter(finite).collect() }
    }
}

/// A result of [`sensitivity`](crate::sensitivity).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SensitivityMap {
    /// Where in the schedule it was taken.
    pub timestep: usize,
    /// The values in one row.
    pub width: usize,
    /// Row after row.
    pub values: Vec<f32>,
}

/// A few of a run's samples, at a few of its steps.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Preview {
    /// `None` for points.
    pub(super) shape: Option<ImageShape>,
    /// Each with its timestep. The last holds the samples.
    pub(super) steps: Vec<(usize, Batch)>,
    /// For images, the nearest training example to each. For points, some of the data.
    pub(super) training: Batch,
    pub(super) nearest: Vec<Nearest>,
    /// The baseline's name and samples.
    pub(super) baseline: Option<(String, Batch)>,
}

impl Preview {
    /// An empty one, for examples of `shape`.
    pub fn new(shape: &[usize]) -> Self {
        Self { shape: ImageShape::of(shape), ..Self::default() }
    }

    /// How many samples it has room for.
    pub fn room(&self) -> usize {
        self.shape.map_or(MOST_POINTS, |shape| (MOST_VALUES / shape.values()).clamp(1, MOST_IMAGES))
    }

    /// Whether the examples are drawn as images, and not as points.
    pub fn has_images(&self) -> bool {
        self.shape.is_some()
    }

    /// Offers step `index` of `count`. Images show the prediction `x0`. Points show the noisy `x`
    /// drawing together, until the samples.
    pub fn step(
        &mut self,
        (index, count): (usize, usize),
        timestep: usize,
        x: ArrayView2<f32>,
        x0: ArrayView2<f32>,
    ) {
        if spread(count, MOST_STEPS).any(|kept| kept == index) {
            let shown = if self.has_images() || index + 1 == count { x0.view() } else { x.view() };
            self.steps.push((timestep, self.batch(shown)));
        }
    }

    /// For images, `training` has the `nearest` example to each sample. For points it is any data.
    pub fn set_training(&mut self, training: ArrayView2<f32>, nearest: &[Nearest]) {
        self.training = self.batch(training);
        self.nearest = nearest.iter().take(MOST_IMAGES).copied().collect();
    }

    /// The samples that the model `name` made from the same noise.
    pub fn set_baseline(&mut self, name: &str, samples: ArrayView2<f32>) {
        self.baseline = Some((name.into(), self.batch(samples)));
    }

    fn batch(&self, examples: ArrayView2<f32>) -> Batch {
        let rows = examples.axis_iter(Axis(0)).take(self.room());
        match self.shape {
            Some(_) => {
                let pixels = Vec::from_iter(rows.flatten().map(|&value| to_pixel(value)));
                Batch::Pixels(BASE64_STANDARD.encode(pixels))
            }
            None => Batch::Points(rows.map(plane).map(|(x, y)| [x as f32, y as f32]).collect()),
        }
    }

    /// The first `most` examples in `batch`: images in model units, or points in the plane.
    pub(super) fn examples(&self, batch: &Batch, most: usize) -> Array2<f32> {
        let values = match batch {
            Batch::Pixels(text) => {
                BASE64_STANDARD.decode(text).into_iter().flatten().map(from_pixel).collect()
            }
            Batch::Points(points) => points.concat(),
        };
        let width = self.shape.map_or(2, ImageShape::values).max(1);
        let rows = most.min(values.len() / width);
        Array2::from_shape_fn((rows, width), |(row, column)| values[row * width + column])
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Batch {
    /// In Base64.
    Pixels(String),
    Points(Vec<[f32; 2]>),
}

impl Default for Batch {
    fn default() -> Self {
        Self::Points(Vec::new())
    }
}

/// At most `most` evenly spaced indices below `count`, which end at the last.
pub(super) fn spread(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let kept = count.min(most);
    (0..kept).rev().map(move |back| count - 1 - back * (count - 1) / (kept - 1).max(1))
}
