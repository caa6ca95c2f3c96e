use ndarray::{Array2, ArrayView2};
use serde::Serialize;
use tweedie_denoiser_trait::kernels::{Error, Softmax, Table, Windows};

use crate::PatchMethod;

/// Patch set posterior composites of squares (Niedoba, Zwartsenberg, Murphy and Wood,
/// arXiv 2411.19339). Over the windows `Ω` inside the image that cover pixel `p`:
///
/// `D(x)[p] = mean_Ω Σ softmax_i(-|x[Ω] - a·y_i[Ω]|² / (2·v)) · y_i[p]`
#[derive(Debug, Clone, Copy, Serialize)]
pub struct PspcSquare;

impl PatchMethod for PspcSquare {
    const NAME: &str = "pspc_square";
    const CENTRED: bool = false;

    fn stays_inside(&self) -> bool {
        true
    }

    fn cost_per_value(&self, _: usize) -> usize {
        2
    }

    fn mean(
        &self,
        images: &Table,
        x: ArrayView2<f32>,
        posterior: Softmax,
        windows: Windows,
    ) -> Result<Array2<f32>, Error> {
        images.patch_mean(x, posterior, windows)
    }
}
