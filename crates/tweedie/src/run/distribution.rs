//! Compares the samples with real examples, as two distributions of features.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use serde_json::{Map, Value};
use tweedie_data::{AtPath, Fingerprint};
use tweedie_eval::{Cloud, Estimate, mean_cosine};

use super::Paired;
use super::features::{Extract, MOST_FEATURES};
use crate::config::{DistributionSpec, Extractor, Features, Reference};
use crate::output::npy;
use crate::setup::Setup;
use crate::{Error, Purpose, Result};

const KEY: &str = "metrics.distribution";
/// Every pair of examples is compared.
const MOST_EXAMPLES: usize = 100_000;
/// The most values in the examples that features are computed from: 4 GB of them.
const MOST_VALUES: usize = 1 << 30;
/// Raise it when the same images would get other features.
const FEATURES_VERSION: u32 = 1;

/// One kind of features, and those of the reference examples.
pub struct Yardstick<'a> {
    name: String,
    extract: Extract<'a>,
    reference: Arc<Cloud>,
    neighbours: usize,
}

impl<'a> Yardstick<'a> {
    /// Those that the config asks for, to measure so many `samples` by.
    pub fn all(setup: &'a Setup, samples: usize) -> Result<Vec<Self>> {
        let Some(spec) = &setup.config.metrics.distribution else { return Ok(Vec::new()) };
        let is_pixels = |features: &Features| matches!(features.extractor(), Extractor::Pixels);
        let values = if spec.features.iter().any(is_pixels) { MOST_FEATURES } else { MOST_VALUES };
        let most = MOST_EXAMPLES.min(values / setup.dataset.width());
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
        features: &'a Features,
        examples: &Array2<f32>,
    ) -> Result<Self> {
        let (identity, neighbours) = (setup.features_key(features)?, spec.num_neighbors.get());
        let extract = setup.open_features(features)?;
        let bytes = bytemuck::cast_slice::<_, u8>(examples.as_slice().unwrap_or_default());
        let key = Fingerprint::of(bytes).with(&(
            FEATURES_VERSION,
            features,
            identity,
            setup.dataset.shape(),
        ));
        let cloud = || {
            let found = match (features.extractor(), identity) {
                (Extractor::Pixels, _) | (_, None) => extract(examples.view()),
                _ => cached(setup, key, || extract(examples.view())),
            };
            Cloud::new(found?.view(), neighbours).map_err(|error| Error::setting(KEY, error))
        };
        let reference = setup.stock.references.get_or_make(&(key, neighbours), cloud)?;
        Ok(Self { name: features.label(), extract, reference, neighbours })
    }

    /// Each figure's key has the features' name, since figures on different ones do not compare.
    pub fn measure(
        &self,
        samples: ArrayView2<f32>,
        paired: Option<&Paired>,
        metrics: &mut Map<String, Value>,
    ) -> Result<()> {
        let features = (self.extract)(samples)?;
        if let Some(Paired { name, samples }) = paired {
            let cosine = mean_cosine(features.view(), (self.extract)(samples.view())?.view());
            let cosine = cosine.map_err(|error| Error::setting(KEY, error))?;
            cosine.record(&format!("cosine_{}_vs_{name}_final", self.name), metrics);
        }
        let cloud = Cloud::new(features.view(), self.neighbours);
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
