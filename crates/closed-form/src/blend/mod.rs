mod fit;
mod least_squares;
mod weights;

use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2, Axis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tweedie_denoiser_trait::params::{ByLevel, count, refuse_unused};
use tweedie_denoiser_trait::{Context, Dataset, Denoiser, Error, Key, Level, Nested, Result};

use self::weights::KEY;
pub use self::weights::{Mix, Weights};

/// The settings of [`Blend`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlendParams {
    /// The models to add up: each a name, or a table with `name` and `params`.
    pub terms: Vec<Nested>,
    /// A number for each term, a table of such lists by the noise, or `auto` to fit such a table.
    #[schemars(with = "Value", title = "[number] | table by sigma or timestep | auto")]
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
    pub(crate) fn check(&self) -> Result<()> {
        if self.terms.is_empty() {
            return Err(Error::setting("model.params.terms", "a blend needs at least one"));
        }
        if self.fit_examples.get() > fit::MOST_EXAMPLES {
            let cause = format!("at most {}", fit::MOST_EXAMPLES);
            return Err(Error::setting("model.params.fit_examples", cause));
        }
        if self.weights != Weights::Auto {
            refuse_unused(self, &["terms", "weights"], "it needs `weights: auto`")?;
        }
        self.weights.mixes().into_iter().try_for_each(|mix| mix.check_terms(self.terms.len()))
    }

    /// With the terms settled, and `auto` or a table by timestep replaced by a table by sigma.
    pub(crate) fn settled(self, context: &Context) -> Result<Self> {
        let terms = self.each_term(|term, place| term.settle(place, context))?;
        let settled = Self { terms, ..self };
        let weights = match settled.weights {
            Weights::Fixed(_) => settled.weights,
            _ => Weights::Table(settled.mixes(context)?.into_table()),
        };
        Ok(Self { terms: settled.terms, weights, ..Self::default() })
    }

    fn mixes(&self, context: &Context) -> Result<ByLevel<Mix>> {
        match &self.weights {
            Weights::Auto => ByLevel::nearest(fit::weights(self, context)?, context.schedule, KEY),
            Weights::Fixed(mix) => Ok(ByLevel::always(mix.clone())),
            Weights::Table(table) => table.by_level(context.schedule, KEY),
        }
    }

    fn build_terms(&self, context: &Context) -> Result<Vec<Box<dyn Denoiser>>> {
        self.each_term(|term, place| term.build(place, context))
    }

    fn each_term<T>(&self, work: impl Fn(&Nested, &str) -> Result<T>) -> Result<Vec<T>> {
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
        let channels = channels(context.dataset);
        params.check()?;
        params.weights.mixes().into_iter().try_for_each(|mix| mix.check_offsets(channels))?;
        Ok(Self {
            mixes: params.mixes(context)?,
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

    fn check_level(&self, level: Level) -> Result<()> {
        let weighted = self.terms.iter().zip(&self.mixes.at(level).terms);
        weighted
            .filter(|&(_, &weight)| weight != 0.0)
            .try_for_each(|(term, _)| term.check_level(level))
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
