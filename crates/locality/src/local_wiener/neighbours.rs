//! The weighted moments of the patches nearest to a noisy one.

use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::triangular::matmul;
use faer::{Accum, Col, Mat, Par};
use tweedie_denoiser_trait::kernels::vectorised;

/// Patches that are copied and multiplied while they are in the cache.
const BLOCK: usize = 128;

pub struct Neighbours<'a> {
    /// Every patch, one after another.
    pub patches: &'a [f32],
    pub width: usize,
    /// The nearest patches, each with how much higher it scores than the furthest of them. Never empty.
    pub gaps: Vec<(u32, f64)>,
}

impl Neighbours<'_> {
    pub fn mean_gap(&self) -> f64 {
        self.gaps.iter().map(|(_, gap)| gap).sum::<f64>() / self.gaps.len() as f64
    }

    /// The mean, and the lower triangle of the covariance, when each patch weighs its gap squared.
    /// If none has a gap, they are those of the first.
    pub fn moments(&self) -> (Col<f64>, Mat<f64>) {
        let Self { patches, width, gaps } = self;
        let (width, norm) = (*width, Col::from_iter(gaps.iter().map(|&(_, gap)| gap)).norm_l2());
        let scale = if norm > 0.0 { norm.recip() } else { 1.0 };
        let patch = |row: u32| &patches[row as usize * width..][..width];
        let (mut mean, mut moments) = (vec![0.0; width], Mat::zeros(width, width));
        let mut offsets = Mat::zeros(width, BLOCK);
        // Offsets from the heaviest patch are small, so the covariance loses few digits to the mean.
        let heaviest =
            gaps.iter().max_by(|left, right| left.1.total_cmp(&right.1).then(right.0.cmp(&left.0)));
        let origin =
            Vec::from_iter(patch(heaviest.map_or(0, |own| own.0)).iter().map(|&y| f64::from(y)));
        for block in gaps.chunks(BLOCK) {
            vectorised(
                #[inline(always)]
                || {
                    for (column, &(row, gap)) in block.iter().enumerate() {
                        let (root, values) = (gap * scale, patch(row).iter().zip(&origin));
                        let targets = offsets.col_as_slice_mut(column).iter_mut().zip(&mut mean);
                        for ((offset, mean), (&value, origin)) in targets.zip(values) {
                            *offset = root * (f64::from(value) - origin);
                            *mean += root * *offset;
                        }
                    }
                },
            );
            let (left, full) = (offsets.subcols(0, block.len()), Rectangular);
            let (right, lower) = (left.transpose(), TriangularLower);
            matmul(&mut moments, lower, Accum::Add, left, full, right, full, 1.0, Par::Seq);
        }
        (0..width).for_each(|n| (n..width).for_each(|m| moments[(m, n)] -= mean[m] * mean[n]));
        (Col::from_fn(width, |n| origin[n] + mean[n]), moments)
    }
}

#[test]
fn the_moments_match_their_formula() {
    use ndarray::{Array1, Array2};

    for (rows, width) in [(3, 4), (300, 37)] {
        let y = Array2::from_shape_fn((rows, width), |(row, n)| {
            ((row * width + n) as f32).powf(1.7).sin()
        });
        let gaps = Array1::from_shape_fn(rows, |row| (row * 7 % 5) as f64);
        let (patches, listed) = (y.as_slice().unwrap(), (0..).zip(gaps.to_vec()).collect());
        let (mean, covariance) = Neighbours { patches, width, gaps: listed }.moments();
        let (y, weights) = (y.mapv(f64::from), gaps.pow2() / gaps.pow2().sum());
        let centred = &y - &weights.dot(&y);
        let expected = (&centred.t() * &weights).dot(&centred);
        for m in 0..width {
            assert!((mean[m] - weights.dot(&y.column(m))).abs() < 1e-9);
            assert!((0..=m).all(|n| (covariance[(m, n)] - expected[[m, n]]).abs() < 1e-9));
        }
    }
}
