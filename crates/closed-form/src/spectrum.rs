//! The principal axes of a covariance.

use faer::{Mat, MatMut, MatRef};
use tweedie_denoiser_trait::data::{PIXEL_SCALE, Progress, Values};
use tweedie_denoiser_trait::kernels::{add_lower, decompose, touched_zeros};
use tweedie_denoiser_trait::{Dataset, Device, Error, Result, check_memory, table_of};

/// Variances below this share of the largest are rounding, and their axes are dropped.
const SMALLEST_SHARE: f64 = 1e-14;
/// The matrix, its eigenvectors, and the two more that `faer` works in.
const MATRICES: f64 = 4.0;
/// About how many values are turned into `f64` at once.
const BLOCK_VALUES: usize = 1 << 22;

pub struct Spectrum {
    mean: Vec<f64>,
    /// Largest first.
    variances: Vec<f64>,
    axes: Mat<f64>,
}

impl Spectrum {
    pub fn of_examples(dataset: &Dataset, progress: &dyn Progress) -> Result<Self> {
        let (count, width) = (dataset.len(), dataset.width());
        let side = count.min(width) as f64;
        let bytes = 8.0 * side * (MATRICES * side).max(2.0 * (side + width as f64));
        check_memory(bytes, &format!("the covariance of {count} examples of {width} values"))?;
        let _task = progress.start("finding the principal axes", 0);
        if count < width {
            return Self::of_few_examples(dataset);
        }
        if dataset.is_pixels()
            && let Some((mean, covariance)) = table_of(dataset, Device::Cpu)?.covariance_of_bytes()
        {
            return Self::of_covariance(mean, covariance);
        }
        let (mean, mut covariance) = (mean_of(dataset), touched_zeros(width * width));
        let block = BLOCK_VALUES.div_ceil(width);
        for start in (0..count).step_by(block) {
            let part = deviations(dataset, &mean, start, block.min(count - start));
            add_square(&mut covariance, part.as_ref());
        }
        Self::of_covariance(mean, covariance)
    }

    /// Reads only the lower triangle, a column after another, and drops what is not positive.
    pub fn of_covariance(mean: Vec<f64>, covariance: Vec<f64>) -> Result<Self> {
        let (values, vectors) = decompose(covariance)
            .map_err(|_| Error::model("the covariance's eigendecomposition did not converge"))?;
        let mut variances = Vec::from_iter(values.column_vector().iter().rev().copied());
        let smallest = SMALLEST_SHARE * variances[0].max(0.0);
        variances.retain(|&variance| variance > smallest);
        let axes = vectors.reverse_cols().subcols(0, variances.len()).to_owned();
        Ok(Self { mean, variances, axes })
    }

    /// With `Y` the deviations, `Yᵀ·Y` is small, and `Y` takes its axes to those of `Y·Yᵀ`.
    fn of_few_examples(dataset: &Dataset) -> Result<Self> {
        let (mean, count) = (mean_of(dataset), dataset.len());
        let all = || deviations(dataset, &mean, 0, count);
        let mut products = touched_zeros(count * count);
        add_square(&mut products, all().transpose());
        let Self { variances, mut axes, .. } = Self::of_covariance(Vec::new(), products)?;
        for (axis, variance) in variances.iter().enumerate() {
            axes.col_as_slice_mut(axis).iter_mut().for_each(|value| *value /= variance.sqrt());
        }
        Ok(Self { axes: all() * axes, mean, variances })
    }

    pub fn width(&self) -> usize {
        self.mean.len()
    }

    pub fn rank(&self) -> usize {
        self.variances.len()
    }

    /// The mean, the variances, and each axis.
    pub fn parts(&self) -> impl Iterator<Item = &[f64]> {
        let axes = (0..self.rank()).map(|axis| self.axes.col_as_slice(axis));
        [&self.mean[..], &self.variances].into_iter().chain(axes)
    }
}

/// Gives each of `targets` a value in model units, with none of the rounding of an `f32` pixel.
pub fn read<T>(
    dataset: &Dataset,
    example: usize,
    targets: impl IntoIterator<Item = T>,
    write: impl Fn(T, f64),
) {
    let (start, targets) = (example * dataset.width(), targets.into_iter());
    match dataset.values() {
        Values::Pixels(pixels) => (targets.zip(&pixels[start..]))
            .for_each(|(target, &pixel)| write(target, f64::from(pixel) * PIXEL_SCALE - 1.0)),
        Values::Floats(floats) => {
            targets.zip(&floats[start..]).for_each(|(target, &value)| write(target, value.into()));
        }
    }
}

fn mean_of(dataset: &Dataset) -> Vec<f64> {
    let (mut totals, count) = (vec![0.0; dataset.width()], dataset.len() as f64);
    (0..dataset.len())
        .for_each(|example| read(dataset, example, &mut totals, |total, value| *total += value));
    totals.into_iter().map(|total| total / count).collect()
}

/// A column for each of `count` examples from `start`: its offset from the mean, over `√(N - 1)`.
fn deviations(dataset: &Dataset, mean: &[f64], start: usize, count: usize) -> Mat<f64> {
    let scale = ((dataset.len() - 1).max(1) as f64).sqrt().recip();
    let mut deviations = Mat::zeros(dataset.width(), count);
    for example in 0..count {
        let column = deviations.col_as_slice_mut(example).iter_mut().zip(mean);
        read(dataset, start + example, column, |(target, mean), value| {
            *target = (value - mean) * scale
        });
    }
    deviations
}

/// Adds the lower triangle of `factor·factorᵀ`.
fn add_square(total: &mut [f64], factor: MatRef<f64>) {
    let total = MatMut::from_column_major_slice_mut(total, factor.nrows(), factor.nrows());
    add_lower(total, 1.0, factor, factor);
}
