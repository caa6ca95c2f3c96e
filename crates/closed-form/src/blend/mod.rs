mod fit;
mod least_squares;
mod mix;

use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2, Axis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_denoiser_trait::params::{ByLevel, Tuned, count, refuse_unused};
use tweedie_denoiser_trait::{
    Condition, Context, Dataset, Denoiser, Error, Key, Level, Nested, Result, predict, predict_rows,
};

pub use self::mix::Mix;

/// The settings of [`Blend`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlendParams {
    /// The models to add up: each a name, or a table with `name` and `params`.
    pub terms: Vec<Nested>,
    /// A number for each term, a table of such lists by the noise, or `auto` to fit such a table.
    #[schemars(title = "[number] | table by sigma or timestep | auto")]
    pub weights: Tuned<Mix>,
    /// A model, such as a network, whose predictions `auto` should match in place of clean examples.
    pub fit_to: Option<Nested>,
    /// How many held-out examples `auto` fits on, or how many samples of `fit_to`.
    pub fit_examples: NonZeroUsize,
}

impl Default for BlendParams {
    fn default() -> Self {
        Self {
            terms: ["wiener", "optimal"].map(|name| Nested::Name(name.into())).into(),
            weights: Tuned::Auto,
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
        if self.weights != Tuned::Auto {
            refuse_unused(self, &["terms", "weights"], "it needs `weights: auto`")?;
        }
        self.weights.given().into_iter().try_for_each(|mix| mix.check_terms(self.terms.len()))
    }

    /// With the terms settled, and `auto` or a table by timestep replaced by a table by sigma.
    pub(crate) fn settled(self, context: &Context) -> Result<Self> {
        let terms = self.each_term(|term, place| term.settle(place, context))?;
        let settled = Self { terms, ..self };
        let weights =
            settled.weights.settled("weights", context, || fit::weights(&settled, context))?;
        Ok(Self { terms: settled.terms, weights, ..Self::default() })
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
    pub fn fit(params: BlendParams, context: &Context) -> Result<Self> {
        let channels = channels(context.dataset);
        params.check()?;
        params.weights.given().into_iter().try_for_each(|mix| mix.check_offsets(channels))?;
        Ok(Self {
            mixes: params
                .weights
                .by_level("weights", context, || fit::weights(&params, context))?,
            terms: params.build_terms(context)?,
            plane: context.dataset.width() / channels,
        })
    }

    /// `ask` gives a term's answers for some rows, which are those where its weight is not zero.
    fn sum(
        &self,
        x: ArrayView2<f32>,
        mixes: &[&Mix],
        ask: impl Fn(&dyn Denoiser, &[usize]) -> Result<Array2<f32>>,
    ) -> Result<Array2<f32>> {
        let mut total = Array2::<f64>::zeros(x.dim());
        for (index, term) in self.terms.iter().enumerate() {
            let rows = Vec::from_iter((0..x.nrows()).filter(|&row| mixes[row].terms[index] != 0.0));
            if !rows.is_empty() {
                for (&row, x0) in rows.iter().zip(ask(term, &rows)?.rows()) {
                    let weight = mixes[row].terms[index];
                    total
                        .row_mut(row)
                        .zip_mut_with(&x0, |total, &x0| *total += weight * f64::from(x0));
                }
            }
        }
        for (mut row, mix) in total.rows_mut().into_iter().zip(mixes) {
            for (mut channel, &offset) in
                row.axis_chunks_iter_mut(Axis(0), self.plane).zip(&mix.offsets)
            {
                channel += offset;
            }
        }
        Ok(total.mapv(|total| total as f32))
    }
}

impl Denoiser for Blend {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        self.sum(x, &vec![self.mixes.at(level); x.nrows()], |term, _| predict(term, x, level, keys))
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        let mixes = Vec::from_iter(conditions.iter().map(|own| self.mixes.at(own.level)));
        self.sum(x, &mixes, |term, rows| {
            let (conditions, keys): (Vec<_>, Vec<_>) =
                rows.iter().map(|&row| (conditions[row], keys[row])).unzip();
            predict_rows(term, x.select(Axis(0), rows).view(), &conditions, &keys)
        })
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
