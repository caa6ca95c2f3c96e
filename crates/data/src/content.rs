//! Tells which examples are the same, wherever they were read from.

use crate::{Dataset, PIXEL_SCALE, Values, from_pixel};

/// An example's sketch has so many weighted sums, over about so many of its values in all.
const SUMS: usize = 4;
const SUMMED_VALUES: usize = 64;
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
        let parts = || weights.chunks(weights.len().div_ceil(SUMS));
        let sketch = |value: &dyn Fn(usize) -> f64| {
            let mut sums =
                parts().map(|part| part.iter().map(|&(at, weight)| weight * value(at)).sum());
            std::array::from_fn::<f64, SUMS, _>(|_| sums.next().unwrap_or(0.0))
        };
        let reach = sketch(&|_| slack);
        let mut theirs =
            Vec::from_iter((0..other.len()).map(|row| (sketch(&|at| other.value(row, at)), row)));
        // Images differ more in the middle than at their edges.
        let middle = parts().count() / 2;
        theirs.sort_unstable_by(|left, right| left.0[middle].total_cmp(&right.0[middle]));
        let is_apart = |&own: &usize| {
            let sums = sketch(&|at| self.value(own, at));
            let is_near = |theirs: &[f64; SUMS], part: usize| {
                (theirs[part] - sums[part]).abs() <= reach[part]
            };
            let from = theirs.partition_point(|(theirs, _)| {
                theirs[middle] < sums[middle] && !is_near(theirs, middle)
            });
            let mut near = theirs[from..].iter().take_while(|(theirs, _)| is_near(theirs, middle));
            !near.any(|&(theirs, row)| {
                (0..SUMS).all(|part| is_near(&theirs, part))
                    && (0..width)
                        .all(|at| (self.value(own, at) - other.value(row, at)).abs() <= slack)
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
