//! A matrix of factors without its zeros.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, Axis};

use super::sums::{Factor, Part};
use super::{Pack, VECTORS, pack};
use crate::Error;

/// Sums with larger factors could overflow `f64`.
const LARGEST_FACTOR: f64 = 1e100;

/// Rows are taken two at a time, since loading a score takes twice as long as using it.
#[derive(Debug)]
pub struct Factors {
    /// For each pair, the columns where either has a factor.
    pairs: Vec<Vec<(usize, [Factor; 2])>>,
    rows: usize,
}

impl Factors {
    pub fn of(matrix: ArrayView2<f64>) -> Self {
        let pair = |rows: ArrayView2<f64>| {
            let both = rows.row(0).into_iter().zip(rows.row(rows.nrows() - 1)).enumerate();
            let kept = both.filter(|&(_, (&first, &second))| first != 0.0 || second != 0.0);
            kept.map(|(column, (&first, &second))| (column, [first.into(), second.into()]))
                .collect()
        };
        Self {
            pairs: matrix.axis_chunks_iter(Axis(0), 2).map(pair).collect(),
            rows: matrix.nrows(),
        }
    }

    /// Gives `visit` each row's number, and its product with `parts`.
    #[inline(always)]
    pub fn multiply<S: Simd, P: Part<S>>(
        &self,
        simd: S,
        parts: &[Pack<P>],
        mut visit: impl FnMut(usize, Pack<P>),
    ) {
        for (pair, entries) in self.pairs.iter().enumerate() {
            let [mut first, mut second] = [[P::zero(simd); VECTORS]; 2];
            for &(column, factors) in entries {
                let part = parts[column];
                first = pack!(v => first[v].add_times(part[v], factors[0]));
                second = pack!(v => second[v].add_times(part[v], factors[1]));
            }
            for (row, sums) in (2 * pair..self.rows).zip([first, second]) {
                visit(row, sums);
            }
        }
    }
}

pub fn check_factors<'a>(factors: impl IntoIterator<Item = &'a f64>) -> Result<(), Error> {
    match factors.into_iter().find(|factor| factor.is_nan() || factor.abs() > LARGEST_FACTOR) {
        Some(&value) => Err(Error::Parameter { name: "a factor", value }),
        None => Ok(()),
    }
}
