//! What a caller can do with a softmax's weights, and the cheapest way to do each.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use super::formula::Prior;
use super::passes::{decode, means};
use super::{Columns, Figures, Formula, Softmax, figures};
use crate::Error;
use crate::gpu::Gpu;
use crate::store::Store;

/// The weights that each of some queries gives the rows of a table, from
/// [`Table::weigh`](crate::Table::weigh). Nothing is computed until a result is asked for.
///
/// ```
/// use ndarray::array;
/// use tweedie_kernels::{Softmax, Table};
///
/// let features = Table::of_floats(vec![-1.0, 1.0], 1)?;
/// let pixels = Table::of_floats(vec![0.0, 0.0, 4.0, 8.0], 2)?;
/// let (halfway, prior) = (array![[0.0]], [3_f64.ln(), 0.0]);
/// let softmax = Softmax { sharpness: 1.0, shrink: 1.0, top: None };
/// let weights = features.weigh(halfway.view(), &softmax).with_prior(&prior);
/// assert_eq!(weights.mean_of(&pixels)?, array![[1.0, 2.0]]);
/// assert_eq!(weights.figures(1)?[0].top[0].0, 0);
/// # Ok::<(), tweedie_kernels::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Weights<'a> {
    pub(crate) table: &'a Store,
    pub(crate) columns: Option<&'a Columns>,
    pub(crate) gpu: Option<&'static dyn Gpu>,
    pub(crate) queries: ArrayView2<'a, f32>,
    pub(crate) softmaxes: &'a [Softmax],
    pub(crate) log_prior: Option<&'a [f64]>,
}

impl<'a> Weights<'a> {
    /// Adds `log_prior[i]` to the logit of row `i`. The prior need not sum to 1, and negative
    /// infinity leaves a row out.
    pub fn with_prior(self, log_prior: &'a [f64]) -> Self {
        Self { log_prior: Some(log_prior), ..self }
    }

    /// The weighted mean of the rows, as `[queries, width]`. Each value is within
    /// [`TOLERANCE`](crate::TOLERANCE).
    pub fn mean(&self) -> Result<Array2<f32>, Error> {
        let formula = self.formula()?;
        match (self.log_prior, self.gpu, self.columns) {
            (None, None, Some(columns)) => Ok(self.by_columns(&formula, columns)),
            _ => all_means(&formula, self.table),
        }
    }

    /// The weighted mean of the rows of another [`Table`](crate::Table), which has one for each row of
    /// this one. It may be of any width.
    pub fn mean_of(&self, other: &impl AsRef<Store>) -> Result<Array2<f32>, Error> {
        let other = other.as_ref();
        Error::check_count("rows to average", self.table.rows(), other.rows())?;
        let mut formula = self.formula()?;
        formula.half_range = other.half_range();
        all_means(&formula, other)
    }

    /// Each query's log mass and entropy, and its `top` heaviest rows.
    pub fn figures(&self, top: usize) -> Result<Vec<Figures>, Error> {
        figures::of(&self.formula()?, top)
    }

    fn formula(&self) -> Result<Formula<'a>, Error> {
        let mut formula = Formula::new(self.table, self.queries, self.softmaxes)?.on(self.gpu);
        formula.prior = self.log_prior.map(|logs| Prior::new(logs, self.table)).transpose()?;
        Ok(formula)
    }

    /// The means that a narrow table's `columns` give, and by products those that they decline.
    fn by_columns(&self, formula: &Formula, columns: &Columns) -> Array2<f32> {
        let mut all = Array2::zeros(self.queries.dim());
        let outputs = Vec::from_iter(all.rows_mut()).into_par_iter().enumerate();
        let declined = outputs.filter_map(|(index, output)| {
            let mean = columns.mean(self.table, self.queries.row(index), formula.softmax(index));
            mean.map(|mean| decode(self.table, &mean, output)).is_none().then_some(index)
        });
        let declined: Vec<_> = declined.collect();
        for (&index, mean) in declined.iter().zip(means(formula, &declined, self.table).rows()) {
            all.row_mut(index).assign(&mean);
        }
        all
    }
}

fn all_means(formula: &Formula, averaged: &Store) -> Result<Array2<f32>, Error> {
    let found = formula.gpu.map(|gpu| gpu.means(formula, averaged)).transpose()?.flatten();
    Ok(found
        .unwrap_or_else(|| means(formula, &Vec::from_iter(0..formula.queries.nrows()), averaged)))
}
