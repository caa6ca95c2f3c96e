//! A mixture's params, and the Gaussians that they stand for.

use std::io::Write;
use std::num::NonZeroUsize;

use faer::{Mat, Side};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tweedie_denoiser_trait::params::{self, Positive, count};
use tweedie_denoiser_trait::{Context, Dataset, Error, Result, check_memory};

use crate::spectrum::Spectrum;
use crate::{Gaussian, k_means};

const KEY: &str = "model.params.components";
/// The clusters that `auto` finds in data without labels.
const DEFAULT_CLUSTERS: NonZeroUsize = NonZeroUsize::new(10).unwrap();
/// Raise it when the same data would be clustered differently.
const CLUSTERS_VERSION: u32 = 2;
/// What a typed matrix may be off by, as a share of its largest entry.
const ROUNDING: f64 = 1e-6;

/// The settings of [`Mixture`](super::Mixture).
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MixtureParams {
    /// `classes`, a number of k-means clusters, or a list of `{weight, mean, covariance}`.
    /// `auto` is `classes` for labelled data, and else 10.
    #[schemars(with = "Value", title = "auto | classes | integer > 0 | [component]")]
    pub components: Components,
    /// Keeps only this many of each component's axes. Null keeps them all.
    pub rank: Option<usize>,
}

impl MixtureParams {
    /// With `auto` replaced by what it comes to.
    pub(crate) fn settled(self, dataset: &Dataset) -> Self {
        let components = match self.components {
            Components::Auto if dataset.labels().is_some() => Components::Classes,
            Components::Auto => {
                Components::Clusters(count(DEFAULT_CLUSTERS.get().min(dataset.len())))
            }
            given => given,
        };
        Self { components, ..self }
    }
}

/// Where a mixture's components come from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "Value")]
pub enum Components {
    /// Classes if there are labels, and else ten clusters.
    #[default]
    Auto,
    /// One for each class, weighted by its size.
    Classes,
    /// One for each of so many k-means clusters, weighted by its size.
    #[serde(untagged)]
    Clusters(NonZeroUsize),
    /// These.
    #[serde(untagged)]
    Given(Vec<Component>),
}

impl TryFrom<Value> for Components {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let word = value.as_str().map(str::to_lowercase);
        let count = serde_json::from_value(value.clone());
        match (word.as_deref(), count, &value) {
            (Some("auto"), ..) | (.., Value::Null) => Ok(Self::Auto),
            (Some("classes"), ..) => Ok(Self::Classes),
            (_, Ok(count), _) => Ok(Self::Clusters(count)),
            (.., Value::Array(items)) if !items.is_empty() => {
                let parse = |(index, item)| params::parse(item, &format!("[{index}]"));
                let given = items.iter().enumerate().map(parse).collect::<Result<_>>();
                given.map(Self::Given).map_err(|error| error.to_string())
            }
            _ => Err(format!(
                "expected `auto`, `classes`, a positive integer or a list of components, not {value}"
            )),
        }
    }
}

/// One given Gaussian, in model units.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Component {
    /// Its weight, relative to the others.
    #[serde(default)]
    pub weight: Positive,
    /// A value for each of an example's, flattened.
    pub mean: Vec<f64>,
    /// Its covariance.
    pub covariance: Covariance,
}

/// A covariance, as briefly as it can be written.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a variance, a list of variances, or a matrix")]
pub enum Covariance {
    /// The same variance in every direction.
    Round(f64),
    /// A variance for each value.
    Diagonal(Vec<f64>),
    /// The rows of the matrix.
    Full(Vec<Vec<f64>>),
}

impl Components {
    /// At least one Gaussian, each with its weight.
    pub(super) fn gaussians(&self, context: &Context) -> Result<Vec<(f64, Gaussian)>> {
        let Context { dataset, cache, seed, .. } = *context;
        let clustered = |count: NonZeroUsize| {
            let key = dataset.fingerprint().with(&(CLUSTERS_VERSION, count, seed));
            let cluster =
                |_: &mut dyn Write| k_means::clusters(dataset, count, seed, cache.progress());
            cache.get_or_build("clusters", key, cluster).map(|(labels, _)| labels)
        };
        let labels = match (self, dataset.labels()) {
            (Self::Given(given), _) if given.is_empty() => {
                return Err(Error::setting(KEY, "a mixture needs at least one"));
            }
            (Self::Given(given), _) => {
                let build = |(index, one): (usize, &Component)| {
                    Ok((one.weight.get(), one.gaussian(dataset.width(), index)?))
                };
                return given.iter().enumerate().map(build).collect();
            }
            (Self::Auto | Self::Classes, Some(labels)) => labels.to_vec(),
            (Self::Classes, None) => {
                return Err(Error::setting(
                    KEY,
                    "this dataset has no labels: give a number of clusters",
                ));
            }
            (Self::Auto, None) => clustered(DEFAULT_CLUSTERS)?,
            (&Self::Clusters(count), _) if count.get() > dataset.len() => {
                let cause = format!("{} examples cannot make {count} clusters", dataset.len());
                return Err(Error::setting(KEY, cause));
            }
            (&Self::Clusters(count), _) => clustered(count)?,
        };
        let members = k_means::members(&labels);
        let parts = members.iter().filter_map(|members| dataset.subset(members));
        parts.map(|part| Ok((part.len() as f64, Gaussian::fit(&part, cache)?))).collect()
    }
}

impl Component {
    fn gaussian(&self, width: usize, index: usize) -> Result<Gaussian> {
        let refuse =
            |part, cause: &str| Err(Error::setting(format!("{KEY}[{index}].{part}"), cause));
        let wrong_size = format!("an example has {width} values, so it needs as many");
        if self.mean.len() != width {
            return refuse("mean", &wrong_size);
        }
        check_memory(48.0 * (width as f64).powi(2), &format!("a covariance of {width} values"))?;
        let diagonal = |variances: &[f64]| {
            Mat::from_fn(
                width,
                width,
                |row, column| if row == column { variances[row] } else { 0.0 },
            )
        };
        let matrix = match &self.covariance {
            &Covariance::Round(variance) => diagonal(&vec![variance; width]),
            Covariance::Diagonal(variances) if variances.len() == width => diagonal(variances),
            Covariance::Full(rows)
                if rows.len() == width && rows.iter().all(|row| row.len() == width) =>
            {
                Mat::from_fn(width, width, |row, column| rows[row][column])
            }
            _ => return refuse("covariance", &wrong_size),
        };
        let slack = ROUNDING * matrix.norm_max();
        let symmetric = (&matrix - matrix.transpose()).norm_max() <= slack;
        if !symmetric
            || !matrix.self_adjoint_eigenvalues(Side::Lower).is_ok_and(|values| values[0] >= -slack)
        {
            return refuse(
                "covariance",
                "it must be symmetric, with no negative variance in any direction",
            );
        }
        let entries = matrix.col_iter().flat_map(|column| column.iter().copied()).collect();
        Ok(Gaussian::of_spectrum(&Spectrum::of_covariance(self.mean.clone(), entries)?))
    }
}
