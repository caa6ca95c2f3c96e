mod fit;
mod least_squares;
mod weights;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2, Axis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tweedie_denoiser_trait::params::{ByLevel, count};
use tweedie_denoiser_trait::{Context, Dataset, Denoiser, Error, Key, Level, Nested, Result};

use self::weights::KEY;
pub use self::weights::{Mix, Weights};

/// The settings of [`Blend`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlendParams {
    /// The models to add up: each a name, or a table with `name` and `params`.
    pub terms: Vec<Nested>,
    /// A number for each term, a table of such lists by timestep, or `auto` to fit such a table.
    #[schemars(with = "Value", title = "[number] | table by timestep | auto")]
    pub weights: Weights,
    /// A model, such as a network, whose predictions `auto` should match in place of clean examples.
    pub fit_to: Option<Nested>,
    /// How many held-out examples `auto` fits on, or how many samples of `fit_to`.
    pub fit_examples: NonZeroUsize,
}

impl Default for BlendParams {
    fn default() -> Self {
        Self {
            terms: ["wiener", "optimal"].map(|name| Nested::Name(name.into())).into(),
            weights: Weights::Auto,
            fit_to: None,
            fit_examples: count(256),
        }
    }
}

impl BlendParams {
    /// With the terms settled, and `auto` replaced by the table that it fits.
    pub(crate) fn settled(self, context: &Context) -> Result<Self> {
        let terms = self.each_term(|term, place| term.settle(place, context))?;
        let settled = Self { terms, ..self };
        if settled.weights != Weights::Auto {
            return Ok(settled);
        }
        Ok(Self { weights: Weights::ByTimestep(settled.table(context)?), fit_to: None, ..settled })
    }

    fn table(&self, context: &Context) -> Result<BTreeMap<usize, Mix>> {
        match (&self.weights, &self.fit_to) {
            (Weights::Auto, _) => fit::weights(self, context),
            (_, Some(_)) => Err(Error::setting("model.params.fit_to", "it needs `weights: auto`")),
            (Weights::Fixed(mix), None) => Ok([(0, mix.clone())].into()),
            (Weights::ByTimestep(table), None) => Ok(table.clone()),
        }
    }

    fn build_terms(&self, context: &Context) -> Result<Vec<Box<dyn Denoiser>>> {
        self.each_term(|term, place| term.build(place, context))
    }

    fn each_term<T>(&self, work: impl Fn(&Nested, &str) -> Result<T>) -> Result<Vec<T>> {
        if self.terms.is_empty() {
            return Err(Error::setting("model.params.terms", "a blend needs at least one"));
        }
        let terms = self.terms.iter().enumerate();
        terms.map(|(index, term)| work(term, &format!("terms[{index}]"))).collect()
    }
}

/// A sum of other denoisers, whose weights `w` and offset `b` for each channel depend on the level:
///
/// `D(x) = Σ_j w_j·D_j(x) + b`
pub struct Blend {
    terms: Vec<Box<dyn Denoiser>>,
    mixes: ByLevel<Mix>,
    /// The values in one channel.
    plane: usize,
}

impl Blend {
    /// Builds the terms, and fits `auto` weights.
    pub fn new(params: &BlendParams, context: &Context) -> Result<Self> {
        let (table, channels) = (params.table(context)?, channels(context.dataset));
        table.values().try_for_each(|mix| mix.check(params.terms.len(), channels))?;
        Ok(Self {
            mixes: ByLevel::nearest(table, context.schedule, KEY)?,
            terms: params.build_terms(context)?,
            plane: context.dataset.width() / channels,
        })
    }
}

impl Denoiser for Blend {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        let (mix, mut total) = (self.mixes.at(level), Array2::<f64>::zeros(x.dim()));
        for (term, &weight) in self.terms.iter().zip(&mix.terms) {
            if weight != 0.0 {
                let x0 = predict(term, x, level, keys)?;
                total.zip_mut_with(&x0, |total, &x0| *total += weight * f64::from(x0));
            }
        }
        for (mut channel, &offset) in
            total.axis_chunks_iter_mut(Axis(1), self.plane).zip(&mix.offsets)
        {
            channel += offset;
        }
        Ok(total.mapv(|total| total as f32))
    }
}

/// Points have one.
fn channels(dataset: &Dataset) -> usize {
    if let &[channels, _, _] = dataset.shape() { channels } else { 1 }
}

/// A term may be anyone's, so the shape of its answer is checked.
fn predict(
    term: &dyn Denoiser,
    x: ArrayView2<f32>,
    level: Level,
    keys: &[Key],
) -> Result<Array2<f32>> {
    let x0 = term.denoise(x, level, keys)?;
    tweedie_denoiser_trait::schedule::Error::check_shape(x.dim(), x0.dim())?;
    Ok(x0)
}
