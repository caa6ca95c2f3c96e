//! Where float data lies, when that is not where schedules expect it.

use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};
use serde::{Deserialize, Serialize};

use crate::schedule::Stretch;
use crate::{Dataset, Level};

/// The spreads that a schedule suits as it is. They leave a margin around 0.2 to 5.
const SUITED: std::ops::RangeInclusive<f64> = 0.15..=6.5;
/// The same for the narrowest and the widest of a point's coordinates.
const SUITED_ALONE: [f64; 2] = [0.01, 13.0];
/// A mean this far from zero, in each value, is near the origin whatever the spread.
const NEAR: f64 = 3.0;
/// Wider examples, such as images and embeddings, have values that hardly vary and do not matter.
const MOST_COORDINATES: usize = 64;
/// A spread below this share of the widest is lost in the rounding of `f32`.
const ROUNDING: f64 = 1e-7;
/// About how many values stand for a large dataset.
const SAMPLED_VALUES: usize = 1 << 20;

/// The mean and the spread of data that is far from the origin, or far from a spread of 1.
///
/// Sampling starts around the centre, and visits noise levels in proportion to the spread.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The mean of each value.
    pub centre: Vec<f64>,
    /// What counts as a spread of 1, for each value.
    spreads: Vec<f64>,
}

impl Placement {
    /// `None` for pixels, and for floats that a schedule suits already.
    pub fn of(dataset: &Dataset) -> Option<Self> {
        if dataset.has_pixel_range() {
            return None;
        }
        let sample = sample_of(dataset)?;
        let (centre, spreads) = (sample.mean_axis(Axis(0))?, sample.std_axis(Axis(0), 0.0));
        let [offset, spread] = [&centre, &spreads].map(|all| all.pow2().mean().map(f64::sqrt));
        let (offset, spread, widest) =
            (offset?, spread?, spreads.fold(0.0, |most, &one| one.max(most)));

        let is_narrow = dataset.shape().len() == 1 && dataset.width() <= MOST_COORDINATES;
        let own = spreads.mapv(|own| match is_narrow {
            true if own > ROUNDING * widest => own,
            true => spread,
            false => own.max(spread),
        });
        let [least, most] = SUITED_ALONE;
        let is_scale_suited = spread == 0.0
            || SUITED.contains(&spread) && own.iter().all(|own| (least..=most).contains(own));
        if is_scale_suited && offset <= NEAR.max(spread) {
            return None;
        }
        let spreads = if is_scale_suited { vec![1.0; own.len()] } else { own.to_vec() };
        Some(Self { centre: centre.to_vec(), spreads })
    }

    /// Whether it is for examples of so many values. Its other methods panic on any others.
    pub fn is_for(&self, width: usize) -> bool {
        [self.centre.len(), self.spreads.len()] == [width; 2]
    }

    /// What takes a schedule from the finest of the spreads to the widest.
    pub fn stretch(&self) -> Stretch {
        let spreads = || self.spreads.iter().copied();
        Stretch {
            finest: spreads().fold(f64::MAX, f64::min),
            widest: spreads().fold(0.0, f64::max),
        }
    }

    /// The noisy `x`, as it would be if the data had mean 0 and spread 1.
    pub fn standardise(&self, x: ArrayView2<f32>, level: Level) -> Array2<f32> {
        let (a, v) = (level.signal(), level.variance());
        let stds = self.spreads.iter().map(|spread| ((a * spread).powi(2) + v).sqrt());
        ((x.mapv(f64::from) - &aview1(&self.centre) * a) / Array1::from_iter(stds))
            .mapv(|x| x as f32)
    }

    /// Clean examples, as they would be if the data had mean 0 and spread 1.
    pub fn standardise_clean(&self, y: ArrayView2<f32>) -> Array2<f32> {
        ((y.mapv(f64::from) - aview1(&self.centre)) / aview1(&self.spreads)).mapv(|y| y as f32)
    }

    /// Takes standard values back to the data's own units.
    pub fn restore(&self, standard: ArrayView2<f32>) -> Array2<f32> {
        (standard.mapv(f64::from) * aview1(&self.spreads) + aview1(&self.centre)).mapv(|y| y as f32)
    }

    /// Each value's own `a` and `√v`, once it is standardised. A narrow value drowns sooner than a wide one.
    pub fn shares(&self, level: Level) -> [Array1<f32>; 2] {
        let angles =
            aview1(&self.spreads).mapv(|spread| level.noise().atan2(level.signal() * spread));
        [f64::cos, f64::sin].map(|share| angles.mapv(|angle| share(angle) as f32))
    }
}

/// The steps of the golden ratio follow no pattern that the data's order might have.
fn sample_of(dataset: &Dataset) -> Option<Array2<f64>> {
    let (len, count) = (dataset.len(), (SAMPLED_VALUES / dataset.width()).max(64));
    let scattered =
        |step: usize| ((step as f64 * 0.618_033_988_749_895).fract() * len as f64) as usize;
    let indices = Vec::from_iter(
        (0..count.min(len)).map(|step| if len <= count { step } else { scattered(step) }),
    );
    Some(dataset.select(&indices)?.mapv(f64::from))
}
