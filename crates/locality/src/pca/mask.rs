//! How strongly the Wiener filter ties each value to each other one.
//!
//! The filter is `S = U·diag(gains)·Uᵀ`, and the tie of `n` to `m` is `S[n, m] / S[n, n]`. A mask must
//! be that of `f64`, since one wrong entry changes the result. But `S` is a large product, so it is
//! taken in `f32`, and only the entries that are too close to call are taken again.

use faer::{Mat, MatMut, MatRef};
use ndarray::Array2;
use rayon::prelude::*;
use tweedie_closed_form::Gaussian;
use tweedie_denoiser_trait::Level;
use tweedie_denoiser_trait::kernels::{Mask, add_lower, touched_zeros};

/// A row of `S` whose diagonal entry is below this is not divided by it.
const SMALLEST_DIAGONAL: f64 = 1e-6;
/// What `f32` may get wrong in `S[n, m] / √(S[n, n]·S[m, m])`, which is at most 1: over a hundred
/// times the rounding of one such number.
const DOUBT: f32 = 1e-5;
/// Columns that are mirrored together. More would crowd each other out of the cache.
const STRIP: usize = 8;
/// The values of each axis that one task reads.
const PART: usize = 512;

pub struct Ties<'a> {
    gaussian: &'a Gaussian,
    gains: Vec<f64>,
    diagonal: Vec<f64>,
}

impl<'a> Ties<'a> {
    pub fn new(gaussian: &'a Gaussian, level: Level) -> Self {
        let signal = level.alpha_bar();
        let gain = |variance| signal * variance / (signal * variance + level.variance());
        let gains = Vec::from_iter(gaussian.variances().iter().map(gain));
        let mut diagonal = vec![0.0; gaussian.mean().len()];
        diagonal.par_chunks_mut(PART).enumerate().for_each(|(part, totals)| {
            for (index, gain) in gains.iter().enumerate() {
                let axis = &gaussian.axis(index)[part * PART..];
                totals.iter_mut().zip(axis).for_each(|(total, u)| *total += gain * u * u);
            }
        });
        Self { gaussian, gains, diagonal }
    }

    fn divisor(&self, n: usize) -> f64 {
        if self.diagonal[n] < SMALLEST_DIAGONAL { 1.0 } else { self.diagonal[n] }
    }

    /// The tie of `n` to `m`, at `[m, n]`.
    pub fn all(&self) -> Array2<f64> {
        let axes = self.gaussian.axes();
        let scaled =
            Mat::from_fn(axes.nrows(), axes.ncols(), |n, axis| axes[(n, axis)] * self.gains[axis]);
        let filter = scaled * axes.transpose();
        Array2::from_shape_fn(filter.shape(), |(m, n)| filter[(n, m)] / self.divisor(n))
    }

    /// The size of the tie of `n` to `m` for each `[n, m]`, in one pass over the axes.
    fn exact(&self, pairs: &[[usize; 2]]) -> Vec<f64> {
        let of_part = |pairs: &[[usize; 2]]| {
            let mut sums = vec![0.0; pairs.len()];
            for (index, gain) in self.gains.iter().enumerate() {
                let axis = self.gaussian.axis(index);
                sums.iter_mut()
                    .zip(pairs)
                    .for_each(|(sum, &[n, m])| *sum += gain * axis[n] * axis[m]);
            }
            Vec::from_iter(sums.iter().zip(pairs).map(|(sum, &[n, _])| sum.abs() / self.divisor(n)))
        };
        pairs.par_chunks(PART).flat_map_iter(of_part).collect()
    }

    /// For each `m`, the `n` whose tie to it is at least `threshold` times the largest of all.
    pub fn above(&self, threshold: f64) -> Vec<Mask> {
        let roots = Vec::from_iter(self.diagonal.iter().map(|entry| entry.sqrt()));
        let (width, correlations) = (roots.len(), self.correlations(&roots));
        // The tie of `n` to `m` is their correlation, times `factors[n]·roots[m]`.
        let factors = Vec::from_iter((0..width).map(|n| (roots[n] / self.divisor(n)) as f32));
        let reaching = |m: usize, doubt, tie: f64| {
            let bar = (tie / roots[m]) as f32;
            Mask::reaching(&correlations[m * width..][..width], doubt, &factors, bar)
        };

        let own = (0..width).map(|n| self.diagonal[n] / self.divisor(n)).fold(0.0, f64::max);
        if own == 0.0 {
            return vec![Mask::from_fn(width, |_| true); width];
        }
        let surely = (0..width).fold(own, |surely, m| {
            let tie = |n: usize| {
                f64::from((correlations[m * width + n].abs() - DOUBT) * factors[n]) * roots[m]
            };
            reaching(m, -DOUBT, surely).columns().map(tie).fold(surely, f64::max)
        });
        let contenders = (0..width).into_par_iter().flat_map_iter(|m| {
            Vec::from_iter(reaching(m, DOUBT, surely).columns().filter(|&n| n != m).map(|n| [n, m]))
        });
        let least =
            threshold * self.exact(&contenders.collect::<Vec<_>>()).into_iter().fold(own, f64::max);

        let judge = |m| {
            let sure = reaching(m, -DOUBT, least);
            let doubtful = Vec::from_iter(reaching(m, DOUBT, least).without(&sure).map(|n| [n, m]));
            (sure, doubtful)
        };
        let (mut masks, doubtful): (Vec<_>, Vec<_>) = (0..width).into_par_iter().map(judge).unzip();
        let doubtful = doubtful.concat();
        for (&[n, m], tie) in doubtful.iter().zip(self.exact(&doubtful)) {
            if tie >= least {
                masks[m].insert(n);
            }
        }
        masks
    }

    /// `S[n, m] / (roots[n]·roots[m])`, or zero where that is undefined.
    fn correlations(&self, roots: &[f64]) -> Vec<f32> {
        let (width, rank) = self.gaussian.axes().shape();
        let scales =
            Vec::from_iter(roots.iter().map(|&root| if root > 0.0 { root.recip() } else { 0.0 }));
        let mut factor = vec![0.0_f32; width * rank];
        factor.par_chunks_mut(width).enumerate().for_each(|(axis, column)| {
            let gain = self.gains[axis].sqrt();
            for ((entry, u), scale) in column.iter_mut().zip(self.gaussian.axis(axis)).zip(&scales)
            {
                *entry = (u * gain * scale) as f32;
            }
        });
        let factor = MatRef::from_column_major_slice(&factor, width, rank);
        let mut product = touched_zeros(width * width);
        add_lower(
            MatMut::from_column_major_slice_mut(&mut product, width, width),
            1.0,
            factor,
            factor,
        );
        mirror(MatMut::from_column_major_slice_mut(&mut product, width, width));
        product
    }
}

/// Copies the lower triangle of a square matrix to the upper one.
fn mirror(mut square: MatMut<f32>) {
    let side = square.nrows();
    if side <= 8 * STRIP {
        for (row, column) in (0..side).flat_map(|column| (0..column).map(move |row| (row, column)))
        {
            square[(row, column)] = square[(column, row)];
        }
        return;
    }
    let (first, upper, lower, second) = square.split_at_mut(side / 2, side / 2);
    rayon::join(|| transpose(lower.as_ref(), upper), || (mirror(first), mirror(second)));
}

fn transpose(from: MatRef<f32>, to: MatMut<f32>) {
    let strips = to.par_col_chunks_mut(STRIP).zip(from.par_row_chunks(STRIP));
    strips.for_each(|(mut to, from)| {
        for row in 0..to.nrows() {
            (0..to.ncols()).for_each(|column| to[(row, column)] = from[(column, row)]);
        }
    });
}

#[test]
fn masks_are_those_of_double_precision_even_at_the_threshold() {
    use tweedie_denoiser_trait::{Cache, Dataset, Key};

    // Random walks that fade towards one end, so that the largest tie is far above 1.
    let walk = |index| {
        Key::new(0, index).normals().take(150).scan(0.0, |sum, step| {
            *sum += step;
            Some(*sum)
        })
    };
    let faded = (0..400)
        .flat_map(|index| walk(index).enumerate().map(|(n, y)| y * (n as f32 / 150.0).powi(3)));
    let (dataset, folder) =
        (Dataset::from_floats(faded.collect(), &[150]).unwrap(), tempfile::tempdir().unwrap());
    let gaussian = Gaussian::fit(&dataset, &Cache::new(folder.path())).unwrap();
    for sigma in [0.01, 1.0, 100.0] {
        let ties = Ties::new(&gaussian, Level::from_sigma(sigma).unwrap());
        let all = ties.all().abs();
        let largest = all.fold(0.0, |largest, tie| tie.max(largest));
        for least in [1.0 - 1e-9, 1.0 + 1e-9].map(|nudge| nudge * all[[100, 101]]) {
            let expected = (0..150).map(|m| Mask::from_fn(150, |n| all[[m, n]] >= least));
            assert!(ties.above(least / largest) == Vec::from_iter(expected), "{sigma}");
        }
    }
}
