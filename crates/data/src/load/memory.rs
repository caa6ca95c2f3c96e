//! Reads an array that another language holds, by the rules for arrays in files.

use std::path::Path;

use npyz::DType;

use super::arrays::{Array, Arrays, npy};
use super::{DatasetSpec, Labels, write_examples};
use crate::{AtPath, Cache, Dataset, Error, Shared};

/// An array without gaps, whose last axis varies fastest.
pub struct RawArray {
    /// What errors call it.
    pub name: String,
    /// Its numbers.
    pub bytes: Vec<u8>,
    /// Their type as NumPy writes it, such as `<f4`.
    pub dtype: String,
    /// `[N, D]`, `[N, H, W]`, `[N, C, H, W]` or `[N, H, W, C]`.
    pub shape: Vec<usize>,
}

impl RawArray {
    /// The examples that `spec` chooses. Its caller knows what the values are, so none is doubted.
    pub fn into_dataset(
        self,
        labels: Option<Vec<u32>>,
        spec: &DatasetSpec,
    ) -> Result<Dataset, Error> {
        spec.check()?;
        let name = Path::new(&self.name);
        let element = npy::element(&DType::Plain(self.dtype.parse().at(name)?)).at(name)?;
        let array = Array::packed(name, (Shared::new(self.bytes), 0), element, &self.shape)?;
        if let Some(labels) = labels.as_ref().filter(|labels| labels.len() != array.len()) {
            return Err(Error::Labels { labels: labels.len(), examples: array.len() });
        }
        let undoubted = DatasetSpec { literal: true, ..spec.clone() };
        let arrays = Arrays::new(vec![array], labels.map(Labels::numbered), &undoubted)?;
        let mut bytes = Vec::new();
        let contents = write_examples(&arrays, spec, &mut bytes, &Cache::new(name))?;
        contents.into_dataset(Shared::new(bytes), spec, name)
    }
}
