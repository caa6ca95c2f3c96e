//! Windows that overlap by half, and the datasets that they cut out.

use std::f64::consts::PI;

use rayon::prelude::*;
use tweedie_denoiser_trait::data::Values;
use tweedie_denoiser_trait::{Dataset, Error, Result};

pub struct Window {
    /// Its places in a flattened example.
    pub values: Vec<usize>,
    /// Its say in each of them. Over all windows, those in a place add up to one.
    pub shares: Vec<f64>,
}

impl Window {
    /// Covers examples of `shape`. A point counts as one pixel of many channels.
    pub fn tiling(shape: &[usize], size: usize) -> Vec<Self> {
        let [channels, height, width] = shape.try_into().unwrap_or([shape.iter().product(), 1, 1]);
        let (rows, columns) = (spans(height, size), spans(width, size));
        let window = |rows: &Span, columns: &Span| {
            let (mut values, mut shares) = (Vec::new(), Vec::new());
            for channel in 0..channels {
                for (row, row_share) in rows {
                    let start = (channel * height + row) * width;
                    values.extend(columns.iter().map(|(column, _)| start + column));
                    shares.extend(columns.iter().map(|(_, share)| row_share * share));
                }
            }
            Self { values, shares }
        };
        rows.iter().flat_map(|rows| columns.iter().map(|columns| window(rows, columns))).collect()
    }

    /// This window of each example. The whole image is the dataset itself, and shares its cached fit.
    pub fn crop(&self, dataset: &Dataset) -> Result<Dataset> {
        if self.values.len() == dataset.width() {
            return Ok(dataset.clone());
        }
        gather(dataset, &self.values, &[self.values.len()])
    }
}

/// The positions of a window along one side, each with its share.
type Span = Vec<(usize, f64)>;

/// Spread evenly from end to end, at most half a window apart, and tapered by `sin²`.
fn spans(length: usize, size: usize) -> Vec<Span> {
    let size = size.min(length);
    let steps = (length - size).div_ceil(size.div_ceil(2));
    let starts = (0..=steps).map(|step| step * (length - size) / steps.max(1));
    let taper = |offset: usize| (PI * (offset as f64 + 0.5) / size as f64).sin().powi(2);
    let mut totals = vec![0.0; length];
    for start in starts.clone() {
        (0..size).for_each(|offset| totals[start + offset] += taper(offset));
    }
    let span = |start: usize| {
        (start..start + size).map(|at| (at, taper(at - start) / totals[at])).collect()
    };
    starts.map(span).collect()
}

/// Each image, followed by its left-right mirror image.
pub fn with_mirror_images(dataset: &Dataset) -> Result<Dataset> {
    let &[_, _, width] = dataset.shape() else {
        return Err(Error::setting("model.params.mirror", "points have no mirror images"));
    };
    let mirrored = (0..dataset.width()).map(|at| at / width * width + width - 1 - at % width);
    gather(dataset, &Vec::from_iter((0..dataset.width()).chain(mirrored)), dataset.shape())
}

/// The values at `places` of every example, as examples of `shape`.
fn gather(dataset: &Dataset, places: &[usize], shape: &[usize]) -> Result<Dataset> {
    fn pick<T: Copy + Default + Send + Sync>(
        values: &[T],
        width: usize,
        places: &[usize],
    ) -> Vec<T> {
        let mut picked = vec![T::default(); values.len() / width * places.len()];
        picked.par_chunks_mut(places.len()).zip(values.par_chunks(width)).for_each(
            |(picked, row)| {
                picked.iter_mut().zip(places).for_each(|(picked, &place)| *picked = row[place]);
            },
        );
        picked
    }
    Ok(match dataset.values() {
        Values::Pixels(pixels) => {
            Dataset::from_pixels(pick(pixels, dataset.width(), places), shape)
        }
        Values::Floats(floats) => {
            Dataset::from_floats(pick(floats, dataset.width(), places), shape)
        }
    }?)
}
