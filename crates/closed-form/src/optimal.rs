use std::num::NonZeroUsize;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::kernels::{Softmax, Table};
use tweedie_denoiser_trait::params::Positive;
use tweedie_denoiser_trait::{
    Condition, Context, Dataset, Denoiser, Device, Diagnostic, Error, Key, Level, Result,
    posterior, table_of,
};

use crate::hnsw::Graph;

/// The settings of [`Optimal`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OptimalParams {
    /// Divides the logits: above 1 it blends more examples.
    pub temperature: Positive,
    /// Keeps only this many nearest examples. Null keeps them all, which is exact.
    pub num_neighbors: Option<NonZeroUsize>,
    /// How the neighbours are found: `exact` or `hnsw`.
    pub index: Index,
}

impl Default for OptimalParams {
    fn default() -> Self {
        Self { temperature: Positive::ONE, num_neighbors: None, index: Index::Exact }
    }
}

impl OptimalParams {
    pub(crate) fn check(&self) -> Result<()> {
        match (self.index, self.num_neighbors) {
            (Index::Hnsw, None) => {
                Err(Error::setting("model.params.index", "hnsw needs num_neighbors"))
            }
            _ => Ok(()),
        }
    }
}

/// A way to find the nearest examples.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Index {
    /// Scans the whole dataset.
    Exact,
    /// Searches a graph, and may miss some (Malkov and Yashunin, arXiv 1603.09320).
    Hnsw,
}

/// The denoiser with the least error on the training set, which can only reproduce it:
///
/// `D(x) = Σ softmax_i(-|x - a·y_i|² / (2·v·temperature)) · y_i`
pub struct Optimal {
    examples: Arc<Table>,
    temperature: f64,
    num_neighbors: Option<NonZeroUsize>,
    graph: Option<Graph>,
}

impl Optimal {
    /// Over the whole dataset, at temperature 1.
    pub fn exact(dataset: &Dataset) -> Result<Self> {
        let examples = Arc::new(table_of(dataset, Device::Cpu)?);
        Ok(Self { examples, temperature: 1.0, num_neighbors: None, graph: None })
    }

    /// With any settings, on the context's device.
    pub fn fit(params: OptimalParams, context: &Context) -> Result<Self> {
        params.check()?;
        let OptimalParams { temperature, num_neighbors, index } = params;
        let examples = Arc::new(context.table()?);
        let open = |count| Graph::open(&examples, context.dataset, count, context.cache);
        let graph = num_neighbors.filter(|_| index == Index::Hnsw).map(open).transpose()?;
        Ok(Self { examples, temperature: temperature.get(), num_neighbors, graph })
    }

    /// `levels` has one for all the rows, or one for each.
    fn means(&self, x: ArrayView2<f32>, levels: &[Level]) -> Result<Array2<f32>> {
        let softmax =
            |&level| Softmax { top: self.num_neighbors, ..posterior(level, self.temperature) };
        let softmaxes = Vec::from_iter(levels.iter().map(softmax));
        let Some(graph) = &self.graph else { return Ok(self.examples.softmax_mean(x, softmaxes)?) };
        let near = |row: usize| graph.search(x.row(row), levels[row % levels.len()]);
        Ok(self.examples.softmax_mean_among(x, softmaxes, near)?)
    }
}

impl Denoiser for Optimal {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        self.means(x, &[level])
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        self.means(x, &Condition::levels(conditions))
    }

    fn diagnose(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Vec<Diagnostic>> {
        self.graph.iter().map(|graph| Ok(("hnsw_recall", graph.recall(x, level)?))).collect()
    }
}
