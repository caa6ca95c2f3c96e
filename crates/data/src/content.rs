//! Tells which examples are the same, wherever they were read from.

use crate::{Dataset, PIXEL_SCALE, Values, from_pixel};

/// Examples are sorted by a weighted sum of about so many of their values.
const SUMMED_VALUES: usize = 256;
/// Text keeps a float to about this share of the data's spread.
const PRINTED_DIGITS: f64 = 1e-5;
/// Smaller images are often within a grey level of each other by chance.
const FEWEST_PIXELS: usize = 16;

impl Dataset {
    /// The indices of the examples that `other` does not have. Examples are the same if they differ only
    /// as saving them in another form would make them: by a grey level, or in a float's last digits.
    pub fn apart_from(&self, other: &Self) -> Vec<usize> {
        let (width, slack) = (self.width(), self.slack().max(other.slack()));
        if other.width() != width {
            return (0..self.len()).collect();
        }
        // Uneven weights keep apart examples whose values are the same in another order.
        let places = (0..width).step_by(width.div_ceil(SUMMED_VALUES) | 1);
        let weights = Vec::from_iter(places.map(|at| (at, 1.0 + (at as f64).sqrt().fract())));
        let sum = |dataset: &Self, index| -> f64 {
            weights.iter().map(|&(at, weight)| weight * dataset.value(index, at)).sum()
        };
        let reach = slack * weights.iter().map(|(_, weight)| weight).sum::<f64>();
        let mut sums = Vec::from_iter((0..other.len()).map(|index| (sum(other, index), index)));
        sums.sort_unstable_by(|left, right| left.0.total_cmp(&right.0));
        let is_apart = |&own: &usize| {
            let total = sum(self, own);
            let from = sums.partition_point(|&(sum, _)| sum < total - reach);
            let mut near = sums[from..].iter().take_while(|&&(sum, _)| sum <= total + reach);
            // Images differ sooner in the middle than at their edges.
            let places = || (width / 2..width).chain(0..width / 2);
            !near.any(|&(_, theirs)| {
                places().all(|at| (self.value(own, at) - other.value(theirs, at)).abs() <= slack)
            })
        };
        (0..self.len()).filter(is_apart).collect()
    }

    fn slack(&self) -> f64 {
        if self.has_pixel_range() {
            return PIXEL_SCALE * if self.width() < FEWEST_PIXELS { 0.501 } else { 1.001 };
        }
        // The narrowest column decides, and points on a line are too dense for any slack.
        let spread = |at: usize| {
            let values = (0..self.len().min(64)).map(|index| self.value(index, at));
            values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
        };
        let narrowest =
            (0..self.width()).map(spread).filter(|&spread| spread > 0.0).reduce(f64::min);
        PRINTED_DIGITS * narrowest.filter(|_| self.width() > 1).unwrap_or(0.0)
    }

    fn value(&self, example: usize, at: usize) -> f64 {
        let at = example * self.width() + at;
        f64::from(match self.values() {
            Values::Pixels(pixels) => from_pixel(pixels[at]),
            Values::Floats(floats) => floats[at],
        })
    }
}
