use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use ndarray::{Array2, ArrayView1};

use crate::{Error, Fingerprint, Shared};

/// One grey level in model units, where pixels run from -1 to 1.
pub const PIXEL_SCALE: f64 = 1.0 / 127.5;

/// The examples in a block, unless `dataset.batch_size` says otherwise.
pub const DEFAULT_BATCH_SIZE: NonZeroUsize = NonZeroUsize::new(512).unwrap();

/// A pixel in model units.
pub fn from_pixel(pixel: u8) -> f32 {
    (f64::from(pixel) * PIXEL_SCALE - 1.0) as f32
}

/// The nearest pixel to a value in model units.
pub fn to_pixel(value: f32) -> u8 {
    ((value + 1.0) * 127.5 + 0.5) as u8
}

/// Every example's values, one example after another.
#[derive(Debug, Clone)]
pub enum Values {
    /// Bytes that stand for [`from_pixel`].
    Pixels(Shared<u8>),
    /// Points or latents, all finite, used as they are.
    Floats(Shared<f32>),
}

/// One or more training examples of the same shape. Clones share their values.
#[derive(Debug, Clone)]
pub struct Dataset {
    values: Values,
    shape: Vec<usize>,
    len: usize,
    labels: Option<Arc<[u32]>>,
    has_pixel_range: bool,
    /// Clones share it, so that a sweep hashes its data once.
    fingerprint: Arc<OnceLock<Fingerprint>>,
    /// What it was before any examples were held out of it.
    whole: Option<Fingerprint>,
}

impl Dataset {
    /// Images whose `shape` is `[channels, height, width]`.
    pub fn from_pixels(pixels: Vec<u8>, shape: &[usize]) -> Result<Self, Error> {
        Self::new(Values::Pixels(Shared::new(pixels)), shape)
    }

    /// Points or latents, where `shape` is that of one example.
    pub fn from_floats(floats: Vec<f32>, shape: &[usize]) -> Result<Self, Error> {
        Self::new(Values::Floats(Shared::new(floats)), shape)
    }

    pub(crate) fn new(values: Values, shape: &[usize]) -> Result<Self, Error> {
        let (count, not_finite) = match &values {
            Values::Pixels(pixels) => (pixels.len(), None),
            Values::Floats(floats) => (floats.len(), first_not_finite(floats)),
        };
        let width = shape.iter().fold(1_usize, |width, &size| width.saturating_mul(size));
        if count == 0 || !count.is_multiple_of(width) {
            return Err(Error::Shape { values: count, shape: shape.to_vec() });
        }
        if let Some(index) = not_finite {
            return Err(Error::NotFinite { example: index / width });
        }
        let (shape, len) = (shape.to_vec(), count / width);
        let has_pixel_range = matches!(values, Values::Pixels(_));
        let (labels, fingerprint, whole) = Default::default();
        Ok(Self { values, shape, len, labels, has_pixel_range, fingerprint, whole })
    }

    /// Says that its floats are pixels, from -1 to 1.
    #[must_use]
    pub fn with_pixel_range(self) -> Self {
        Self { has_pixel_range: true, ..self }
    }

    /// Gives each example a class.
    pub fn with_labels(self, labels: Vec<u32>) -> Result<Self, Error> {
        if labels.len() != self.len {
            return Err(Error::Labels { labels: labels.len(), examples: self.len });
        }
        Ok(Self { labels: Some(labels.into()), fingerprint: Arc::default(), ..self })
    }

    /// The number of examples.
    #[allow(clippy::len_without_is_empty, reason = "a dataset is never empty")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The shape of one example: `[channels, height, width]` or `[dimensions]`.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of values in one example, which is the width of a batch.
    pub fn width(&self) -> usize {
        self.shape.iter().product()
    }

    /// The values as they are stored.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// Whether the values are pixels that are stored as bytes.
    pub fn is_pixels(&self) -> bool {
        matches!(self.values, Values::Pixels(_))
    }

    /// Whether the values are pixels, as bytes or as floats, and so belong in [-1, 1].
    pub fn has_pixel_range(&self) -> bool {
        self.has_pixel_range
    }

    /// The lowest and the highest value, in model units.
    pub fn extremes(&self) -> [f32; 2] {
        fn of<T: Copy + PartialOrd>(values: &[T]) -> [T; 2] {
            values.iter().fold([values[0]; 2], |[low, high], &value| {
                [if value < low { value } else { low }, if value > high { value } else { high }]
            })
        }
        match &self.values {
            Values::Pixels(pixels) => of(pixels).map(from_pixel),
            Values::Floats(floats) => of(floats),
        }
    }

    /// Each example's class, if known.
    pub fn labels(&self) -> Option<&[u32]> {
        self.labels.as_deref()
    }

    /// The examples at `indices` as a batch in model units, unless an index is out of range.
    pub fn select(&self, indices: &[usize]) -> Option<Array2<f32>> {
        let width = self.width();
        let mut batch = Array2::zeros((indices.len(), width));
        for (mut row, &index) in batch.rows_mut().into_iter().zip(indices) {
            let span = (index < self.len).then(|| index * width..(index + 1) * width)?;
            match &self.values {
                Values::Pixels(pixels) => {
                    row.zip_mut_with(&ArrayView1::from(&pixels[span]), |x, &p| *x = from_pixel(p));
                }
                Values::Floats(floats) => row.assign(&ArrayView1::from(&floats[span])),
            }
        }
        Some(batch)
    }

    /// All the examples as a batch in model units.
    pub fn to_array(&self) -> Array2<f32> {
        self.select(&Vec::from_iter(0..self.len)).unwrap_or_default()
    }

    /// A copy without the examples at `indices` and their duplicates, unless none is left.
    pub fn without(&self, indices: &[usize]) -> Option<Self> {
        let indices = Vec::from_iter(indices.iter().copied().filter(|&index| index < self.len));
        let Some(dropped) = self.subset(&indices) else { return Some(self.clone()) };
        self.subset(&self.apart_from(&dropped))
    }

    /// A copy of the examples at `indices`, unless there are none or one is out of range.
    pub fn subset(&self, indices: &[usize]) -> Option<Self> {
        fn pick<T: Copy>(values: &[T], width: usize, indices: &[usize]) -> Option<Vec<T>> {
            let rows = indices.iter().map(|&index| values.chunks(width).nth(index));
            Some(rows.collect::<Option<Vec<_>>>()?.concat())
        }
        let subset = match &self.values {
            Values::Pixels(pixels) => {
                Self::from_pixels(pick(pixels, self.width(), indices)?, &self.shape)
            }
            Values::Floats(floats) => {
                Self::from_floats(pick(floats, self.width(), indices)?, &self.shape)
            }
        };
        let labels = self.labels().and_then(|labels| pick(labels, 1, indices)).map(Arc::from);
        Some(Self { labels, has_pixel_range: self.has_pixel_range, ..subset.ok()? })
    }

    /// The [`Self::subset`] that is left when the other examples are held out.
    pub fn remainder(&self, indices: &[usize]) -> Option<Self> {
        Some(Self { whole: Some(self.whole_fingerprint()), ..self.subset(indices)? })
    }

    /// Whether it is `other`, or a [`Self::remainder`] of it.
    pub fn comes_from(&self, other: &Self) -> bool {
        [self.fingerprint(), self.whole_fingerprint()].contains(&other.fingerprint())
    }

    fn whole_fingerprint(&self) -> Fingerprint {
        self.whole.unwrap_or_else(|| self.fingerprint())
    }

    /// Stands for the values, shape and labels, as the key of anything fitted to them.
    pub fn fingerprint(&self) -> Fingerprint {
        let settings = (self.is_pixels(), &self.shape, self.labels());
        *self.fingerprint.get_or_init(|| Fingerprint::of(self.bytes()).with(&settings))
    }

    fn bytes(&self) -> &[u8] {
        match &self.values {
            Values::Pixels(pixels) => pixels,
            Values::Floats(floats) => bytemuck::cast_slice(floats),
        }
    }
}

fn first_not_finite(floats: &[f32]) -> Option<usize> {
    // A pass with no early end takes a vector at a time.
    let any = floats.iter().fold(false, |any, x| any | !x.is_finite());
    any.then(|| floats.iter().position(|x| !x.is_finite()))?
}
