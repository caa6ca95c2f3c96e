//! Compares the samples with real examples, as two distributions of features.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use serde_json::{Map, Value};
use tweedie_data::{AtPath, Fingerprint};
use tweedie_eval::{Cloud, Estimate};

use crate::config::{DistributionSpec, Reference, is_pixels};
use crate::output::npy;
use crate::setup::Setup;
use crate::{Error, Purpose, Result};

const KEY: &str = "metrics.distribution";
/// Every pair of examples is compared, and their features are held as `f64`.
const MOST_EXAMPLES: usize = 100_000;
const MOST_VALUES: usize = 1 << 28;
/// Raise it when the same images would get other features.
const FEATURES_VERSION: u32 = 1;

type Extractor<'a> = Box<dyn Fn(ArrayView2<f32>) -> Result<Array2<f32>> + 'a>;

/// One kind of features, and those of the reference examples.
pub struct Yardstick<'a> {
    name: String,
    extract: Extractor<'a>,
    reference: Arc<Cloud>,
    neighbours: usize,
}

impl<'a> Yardstick<'a> {
    /// Those that the config asks for, to measure so many `samples` by.
    pub fn all(setup: &'a Setup, samples: usize) -> Result<Vec<Self>> {
        let Some(spec) = &setup.config.metrics.distribution else { return Ok(Vec::new()) };
        let most = MOST_EXAMPLES.min(MOST_VALUES / setup.dataset.width());
        let examples = reference(setup, spec, most)?;
        for (what, count) in [("samples", samples), ("reference examples", examples.nrows())] {
            if count <= spec.num_neighbors.get() || count > most {
                let cause = format!("it needs more {what} than num_neighbors, and at most {most}");
                return Err(Error::setting(KEY, cause));
            }
        }
        let all: Vec<_> = spec
            .features
            .iter()
            .map(|features| Self::new(setup, spec, features, &examples))
            .collect::<Result<_>>()?;
        match (1..all.len())
            .find(|&index| all[..index].iter().any(|one| one.name == all[index].name))
        {
            Some(index) => Err(Error::setting(
                KEY,
                format!("two of its features are called {}", all[index].name),
            )),
            None => Ok(all),
        }
    }

    fn new(
        setup: &'a Setup,
        spec: &DistributionSpec,
        features: &str,
        examples: &Array2<f32>,
    ) -> Result<Self> {
        let (path, neighbours) = (Path::new(features), spec.num_neighbors.get());
        let extract: Extractor =
            if is_pixels(features) { Box::new(|x| Ok(x.to_owned())) } else { dinov2(setup, path)? };
        let bytes = bytemuck::cast_slice::<_, u8>(examples.as_slice().unwrap_or_default());
        let source =
            (FEATURES_VERSION, features, setup.features_key(features)?, setup.dataset.shape());
        let key = Fingerprint::of(bytes).with(&source);
        let cloud = || {
            let features = if is_pixels(features) {
                examples.clone()
            } else {
                cached(setup, key, || extract(examples.view()))?
            };
            Cloud::new(features.view(), neighbours).map_err(|error| Error::setting(KEY, error))
        };
        let reference = setup.stock.references.get_or_make(&(key, neighbours), cloud)?;
        let name =
            path.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace('_', "-");
        Ok(Self { name, extract, reference, neighbours })
    }

    /// Each figure's key ends in the features' name, since figures on different ones do not compare.
    pub fn measure(
        &self,
        samples: ArrayView2<f32>,
        metrics: &mut Map<String, Value>,
    ) -> Result<()> {
        let cloud = Cloud::new((self.extract)(samples)?.view(), self.neighbours);
        let likeness = cloud.and_then(|cloud| cloud.likeness(&self.reference));
        let likeness = likeness.map_err(|error| Error::setting(KEY, error))?;
        for (figure, estimate) in [
            ("frechet_distance", Estimate::from(likeness.frechet_distance)),
            ("kid", likeness.kid.into()),
            ("precision", likeness.precision),
            ("recall", likeness.recall),
        ] {
            estimate.record(&format!("{figure}_{}", self.name), metrics);
        }
        Ok(())
    }
}

/// Past `most` examples it stops at one more, which is enough to refuse them.
fn reference(setup: &Setup, spec: &DistributionSpec, most: usize) -> Result<Array2<f32>> {
    let count = spec.num_examples.min(std::num::NonZeroUsize::MIN.saturating_add(most));
    if spec.reference == Reference::Training {
        return Ok(setup.some_examples(count.get()));
    }
    // A reference needs far more examples than `denoising_error` sets aside, so it shares those of fits.
    let held = setup.holdout(Purpose::Fitting, count)?.map(|held| held.to_array());
    held.ok_or_else(|| {
        Error::setting(KEY, "there is no test split to refer to: set dataset.holdout_path")
    })
}

fn cached(
    setup: &Setup,
    key: Fingerprint,
    extract: impl FnOnce() -> Result<Array2<f32>>,
) -> Result<Array2<f32>> {
    let (shape, bytes): ((usize, usize), _) =
        setup.cache.get_or_build("features", key, |file| {
            let features = extract()?;
            npy::append(file, &features).at(setup.cache.folder())?;
            Ok::<_, Error>(features.dim())
        })?;
    Array2::from_shape_vec(shape, bytemuck::pod_collect_to_vec(&bytes)).map_err(Error::model)
}

impl Setup<'_> {
    /// Stands for the files of the network that computes `features`, if one does.
    pub fn features_key(&self, features: &str) -> Result<Option<Fingerprint>> {
        if is_pixels(features) {
            return Ok(None);
        }
        self.content_of(&dinov2_folder(self, features.as_ref())?)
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
fn dinov2<'a>(setup: &'a Setup, path: &Path) -> Result<Extractor<'a>> {
    let network = setup.in_context(|context| tweedie_nn_denoiser::Dinov2::open(path, context));
    let network = network.map_err(|error| Error::setting(format!("{KEY}.features"), error))?;
    Ok(Box::new(move |images| {
        let task = setup.cache.progress().start("computing features", images.nrows() as u64);
        network.features(images, &*task)
    }))
}

#[cfg(not(feature = "networks"))]
fn dinov2<'a>(_: &'a Setup, _: &Path) -> Result<Extractor<'a>> {
    Err(Error::NotBuiltIn { model: "DINOv2", feature: "networks" })
}
