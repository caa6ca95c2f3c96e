use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2, Axis, CowArray};
use tweedie_denoiser_trait::kernels::{Softmax, Table};
use tweedie_denoiser_trait::params::NoParams;
use tweedie_denoiser_trait::{Condition, Context, Denoiser, Key, Level, Placement, Result};

/// The training example nearest to `x` itself, whatever the noise:
///
/// `D(x) = argmin_{y_i} |x - y_i|`
pub struct Nearest {
    examples: Table,
    /// Unlike a posterior mean, the formula assumes data around zero with a spread of about 1.
    placement: Option<Placement>,
}

impl Nearest {
    /// Over the whole dataset.
    pub fn fit(_: NoParams, context: &Context) -> Result<Self> {
        Ok(Self { examples: context.table()?, placement: context.placement.cloned() })
    }

    fn nearest(&self, x: ArrayView2<f32>, conditions: &[Condition]) -> Result<Array2<f32>> {
        let mut x = CowArray::from(x);
        if let Some(place) = self.placement.as_ref().filter(|place| place.is_for(x.ncols())) {
            for (level, rows) in Condition::by_level(conditions) {
                let moved =
                    place.restore(place.standardise(x.select(Axis(0), &rows).view(), level).view());
                rows.iter()
                    .zip(moved.rows())
                    .for_each(|(&row, moved)| x.row_mut(row).assign(&moved));
            }
        }
        let nearest = Softmax { sharpness: 0.0, shrink: 1.0, top: Some(NonZeroUsize::MIN) };
        Ok(self.examples.softmax_mean(x.view(), nearest)?)
    }
}

impl Denoiser for Nearest {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        self.nearest(x, &vec![level.into(); x.nrows()])
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        self.nearest(x, conditions)
    }
}
