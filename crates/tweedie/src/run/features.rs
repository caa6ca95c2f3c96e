//! Turns examples into the features that a config names.

use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView2, Axis, concatenate};
use tweedie_data::Fingerprint;

use crate::config::{Extractor, Features};
use crate::setup::Setup;
use crate::{Dataset, Error, Result};

const KEY: &str = "metrics.distribution.features";
/// The examples that Python is given at once, unless `sampling.batch_size` says otherwise.
const BATCH_ROWS: usize = 64;
/// The most in one set of examples, since they are held as `f64`.
pub const MOST_FEATURES: usize = 1 << 28;

/// Computes the features that a config takes from Python.
pub trait FeatureSource: Send + Sync {
    /// One row for each of `examples`, which are like those of `dataset`.
    fn extract(
        &self,
        features: &Features,
        dataset: &Dataset,
        examples: ArrayView2<f32>,
    ) -> Result<Array2<f32>>;

    /// Stands for their code and weights. If it is `None`, nothing that depends on them is reused.
    fn identity(&self, features: &Features, dataset: &Dataset) -> Result<Option<Fingerprint>>;
}

pub type Extract<'a> = Box<dyn Fn(ArrayView2<f32>) -> Result<Array2<f32>> + 'a>;

impl Setup<'_> {
    pub fn open_features<'a>(&'a self, features: &'a Features) -> Result<Extract<'a>> {
        match features.extractor() {
            Extractor::Pixels => Ok(Box::new(|examples| Ok(examples.to_owned()))),
            Extractor::Dinov2(path) => dinov2(self, path),
            Extractor::Python(_) => {
                Ok(Box::new(|examples| self.python_features(features, examples)))
            }
        }
    }

    /// Stands for whatever computes `features`. `None` if nothing can.
    pub fn features_key(&self, features: &Features) -> Result<Option<Fingerprint>> {
        let content = match features.extractor() {
            Extractor::Pixels => None,
            Extractor::Dinov2(path) => self.content_of(&dinov2_folder(self, path)?)?,
            Extractor::Python(_) => return self.source()?.identity(features, &self.dataset),
        };
        Ok(Some(Fingerprint::of("").with(&content)))
    }

    fn python_features(
        &self,
        features: &Features,
        examples: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        let rows = self.config.sampling.batch_size.map_or(BATCH_ROWS, usize::from);
        let task = self.cache.progress().start("computing features", examples.nrows() as u64);
        let extract = |batch: ArrayView2<f32>| {
            let found = self.source()?.extract(features, &self.dataset, batch)?;
            if found.ncols() * examples.nrows() > MOST_FEATURES {
                let cause = format!(
                    "{} examples of {} features pass {MOST_FEATURES} values",
                    examples.nrows(),
                    found.ncols()
                );
                return Err(Error::setting(KEY, cause));
            }
            task.advance(batch.nrows() as u64);
            Ok(found)
        };
        let batches: Vec<_> =
            examples.axis_chunks_iter(Axis(0), rows).map(extract).collect::<Result<_>>()?;
        concatenate(Axis(0), &Vec::from_iter(batches.iter().map(|batch| batch.view()))).map_err(
            |_| Error::setting(KEY, "the function gave batches different numbers of features"),
        )
    }

    fn source(&self) -> Result<&dyn FeatureSource> {
        self.stock.features.as_deref().ok_or(Error::NotBuiltIn { model: KEY, feature: "python" })
    }
}

#[cfg(feature = "networks")]
fn dinov2_folder(setup: &Setup, path: &Path) -> Result<PathBuf> {
    setup.in_context(|context| tweedie_nn_denoiser::Dinov2::folder(path, context))
}

#[cfg(not(feature = "networks"))]
fn dinov2_folder(_: &Setup, path: &Path) -> Result<PathBuf> {
    Ok(path.into())
}

#[cfg(feature = "networks")]
fn dinov2<'a>(setup: &'a Setup, path: &Path) -> Result<Extract<'a>> {
    let network = setup.in_context(|context| tweedie_nn_denoiser::Dinov2::open(path, context));
    let network = network.map_err(|error| Error::setting(KEY, error))?;
    Ok(Box::new(move |images| {
        let task = setup.cache.progress().start("computing features", images.nrows() as u64);
        network.features(images, &*task)
    }))
}

#[cfg(not(feature = "networks"))]
fn dinov2<'a>(_: &'a Setup, _: &Path) -> Result<Extract<'a>> {
    Err(Error::NotBuiltIn { model: "DINOv2", feature: "networks" })
}
