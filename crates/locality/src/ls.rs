use ndarray::{Array2, ArrayView2};
use serde::Serialize;
use tweedie_denoiser_trait::kernels::{Error, Shifts, Softmax, Table, Windows};

use crate::PatchMethod;

/// The local score machine (Kamb and Ganguli, arXiv 2412.20292). With `Ω(p)` the window around
/// pixel `p`, cut off at the border:
///
/// `D(x)[p] = Σ softmax_i(-|x[Ω(p)] - a·y_i[Ω(p)]|² / (2·v)) · y_i[p]`
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Ls;

impl PatchMethod for Ls {
    const NAME: &str = "ls";
    const CENTRED: bool = true;

    fn stays_inside(&self) -> bool {
        false
    }

    fn mean(
        &self,
        images: &Table,
        x: ArrayView2<f32>,
        posterior: Softmax,
        windows: Windows,
    ) -> Result<Array2<f32>, Error> {
        images.window_mean(x, posterior, windows, Shifts::None)
    }
}
