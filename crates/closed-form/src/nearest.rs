use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2};
use tweedie_denoiser_trait::{Dataset, Denoiser, Device, Error, Key, Level, Result};
use tweedie_kernels::{Softmax, Table};

use crate::table_of;

/// The training example nearest to `x` itself, whatever the noise:
///
/// `D(x) = argmin_{y_i} |x - y_i|`
pub struct Nearest {
    examples: Table,
}

impl Nearest {
    /// Over the whole dataset.
    pub fn new(dataset: &Dataset, device: Device) -> Result<Self> {
        Ok(Self { examples: table_of(dataset, device)? })
    }
}

impl Denoiser for Nearest {
    fn denoise(&self, x: ArrayView2<f32>, _: Level, _: &[Key]) -> Result<Array2<f32>> {
        let nearest = Softmax { sharpness: 0.0, shrink: 1.0, top: Some(NonZeroUsize::MIN) };
        self.examples.softmax_mean(x, nearest).map_err(Error::model)
    }
}
