//! What decides the weights of a batch of queries.

use std::num::NonZeroUsize;
use std::slice;

use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use crate::gpu::Gpu;
use crate::store::{Store, in_range};
use crate::{Error, MAX_MAGNITUDE};

/// The fewest values of queries that are worth another thread to check.
const TASK_VALUES: usize = 1 << 16;

/// Weighs a row `y` in proportion to `exp(sharpness · (query·y - shrink·|y|²/2))`.
///
/// For a positive `shrink` that is a Gaussian in the distance from the query to `shrink·y`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Softmax {
    /// From 0, which weighs all rows alike, to infinity, which keeps only the best.
    pub sharpness: f64,
    /// From 0 to 1.
    pub shrink: f64,
    /// Keeps only this many of the best rows.
    pub top: Option<NonZeroUsize>,
}

impl Softmax {
    /// How many of `rows` to keep, unless that is all of them.
    pub(crate) fn fewer_than(self, rows: usize) -> Option<usize> {
        self.top.map(usize::from).filter(|&top| top < rows)
    }
}

/// Lets one softmax serve a whole batch, where each query could have its own.
impl AsRef<[Self]> for Softmax {
    fn as_ref(&self) -> &[Self] {
        slice::from_ref(self)
    }
}

/// Checked queries, with how each weighs the rows of `table`.
#[derive(Clone, Copy)]
pub struct Formula<'a> {
    pub table: &'a Store,
    pub queries: ArrayView2<'a, f32>,
    /// One for all the queries, or one for each.
    softmaxes: &'a [Softmax],
    pub prior: Option<Prior<'a>>,
    /// Half the range of what the weights will average. The wider, the finer they must be.
    pub half_range: f64,
    pub gpu: Option<&'static dyn Gpu>,
}

impl<'a> Formula<'a> {
    pub fn new<'q: 'a>(
        table: &'a Store,
        queries: ArrayView2<'q, f32>,
        softmaxes: &'a [Softmax],
    ) -> Result<Self, Error> {
        if softmaxes.len() != 1 {
            Error::check_count("softmaxes", queries.nrows(), softmaxes.len())?;
        }
        for &Softmax { sharpness, shrink, .. } in softmaxes {
            for (name, value, most) in
                [("sharpness", sharpness, f64::INFINITY), ("shrink", shrink, 1.0)]
            {
                if !(0.0..=most).contains(&value) {
                    return Err(Error::Parameter { name, value });
                }
            }
        }
        if queries.ncols() != table.width() {
            return Err(Error::Width { expected: table.width(), found: queries.ncols() });
        }
        // With no early end, a row is checked a vector at a time.
        let faulty = |row: ArrayView1<f32>| row.fold(false, |faulty, &x| faulty | !in_range(x));
        let rows = queries.outer_iter().into_par_iter().with_min_len(TASK_VALUES / table.width());
        if let Some(row) = rows.position_first(faulty) {
            return Err(Error::Value { what: "input", row });
        }
        let queries = queries.reborrow();
        Ok(Self {
            table,
            queries,
            softmaxes,
            prior: None,
            half_range: table.half_range(),
            gpu: None,
        })
    }

    pub fn on(self, gpu: Option<&'static dyn Gpu>) -> Self {
        Self { gpu, ..self }
    }

    /// That of query number `index`.
    pub fn softmax(&self, index: usize) -> Softmax {
        self.softmaxes[index.min(self.softmaxes.len() - 1)]
    }
}

/// What each row's logit gains, whatever the query.
#[derive(Clone, Copy)]
pub struct Prior<'a> {
    logs: &'a [f64],
    pub highest: f64,
    /// How far the lowest of the finite logs is below the highest.
    pub depth: f64,
}

impl<'a> Prior<'a> {
    pub fn new(logs: &'a [f64], table: &Store) -> Result<Self, Error> {
        Error::check_count("log priors", table.rows(), logs.len())?;
        let (mut lowest, mut highest) = (f64::INFINITY, f64::NEG_INFINITY);
        for &value in logs.iter().filter(|&&log| log != f64::NEG_INFINITY) {
            if value.is_nan() || value.abs() > MAX_MAGNITUDE.into() {
                return Err(Error::Parameter { name: "a log prior", value });
            }
            (lowest, highest) = (lowest.min(value), highest.max(value));
        }
        if highest < lowest {
            return Err(Error::Parameter { name: "every log prior", value: highest });
        }
        Ok(Self { logs, highest, depth: highest - lowest })
    }

    /// How far below the highest the logs are, from row `first` on. Infinity rules a row out.
    #[inline(always)]
    pub fn shortfalls(&self, first: usize) -> impl Iterator<Item = f64> {
        self.logs[first..].iter().map(|log| self.highest - log)
    }
}
