use ndarray::{Array2, ArrayView2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::kernels::{Error, Shifts, Softmax, Table, Windows};

use crate::PatchMethod;

/// The equivariant local score machine (Kamb and Ganguli, arXiv 2412.20292). It is [`Ls`](crate::Ls)
/// with patches from every position `q` that the boundary allows:
///
/// `D(x)[p] = Σ softmax_{i,q}(-|x[Ω(p)] - a·y_i[Ω(q)]|² / (2·v)) · y_i[q]`
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Els {
    /// What lies beyond the image: `zeros` or `circular`.
    pub boundary: Boundary,
}

/// What a window sees beyond the image.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Boundary {
    /// Zeros, so a coordinate near a border matches only itself.
    #[default]
    Zeros,
    /// The input wraps around, and matches every patch that is wholly inside a training image.
    Circular,
}

impl PatchMethod for Els {
    const NAME: &str = "els";
    const CENTRED: bool = true;

    fn stays_inside(&self) -> bool {
        self.boundary == Boundary::Circular
    }

    fn cost_per_value(&self, pixels: usize) -> usize {
        pixels
    }

    fn mean(
        &self,
        images: &Table,
        x: ArrayView2<f32>,
        posterior: Softmax,
        windows: Windows,
    ) -> Result<Array2<f32>, Error> {
        let shifts = match self.boundary {
            Boundary::Zeros => Shifts::Inside,
            Boundary::Circular => Shifts::Wrapped,
        };
        images.window_mean(x, posterior, windows, shifts)
    }
}
