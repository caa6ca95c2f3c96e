use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2};
use tweedie_denoiser_trait::{Dataset, Denoiser, Device, Error, Key, Level, Placement, Result};
use tweedie_kernels::{Softmax, Table};

use crate::table_of;

/// The training example nearest to `x` itself, whatever the noise:
///
/// `D(x) = argmin_{y_i} |x - y_i|`
pub struct Nearest {
    examples: Table,
    placement: Option<Placement>,
}

impl Nearest {
    /// Over the whole dataset.
    pub fn new(dataset: &Dataset, device: Device) -> Result<Self> {
        Ok(Self { examples: table_of(dataset, device)?, placement: None })
    }

    /// Unlike a posterior mean, the formula assumes data around zero with a spread of about 1.
    pub(crate) fn placed(self, placement: Option<&Placement>) -> Self {
        Self { placement: placement.cloned(), ..self }
    }
}

impl Denoiser for Nearest {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        let moved = self
            .placement
            .as_ref()
            .filter(|place| place.is_for(x.ncols()))
            .map(|place| place.restore(place.standardise(x, level).view()));
        let x = moved.as_ref().map_or(x.view(), |moved| moved.view());
        let nearest = Softmax { sharpness: 0.0, shrink: 1.0, top: Some(NonZeroUsize::MIN) };
        self.examples.softmax_mean(x, nearest).map_err(Error::model)
    }
}
