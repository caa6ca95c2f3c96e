//! What a softmax says about itself.

use std::num::NonZeroUsize;

use super::passes::{Outcome, each_judged};
use super::query::Query;
use super::{Formula, Softmax, sparse};
use crate::Error;

/// Weights are made as fine as for a mean over this half range. An entropy is a mean of logits, which
/// spread about so far.
const LOGIT_RANGE: f64 = 8.0;

/// One query's softmax in numbers. Each is within [`TOLERANCE`](crate::TOLERANCE).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Figures {
    /// `ln Σ exp(logit)`, with the logits of [`Softmax`] plus any log prior.
    pub log_mass: f64,
    /// `-Σ weight · ln(weight)`, in nats.
    pub entropy: f64,
    /// The heaviest rows with their weights, heaviest first.
    pub top: Vec<(u32, f64)>,
}

/// Sums over rows of `w = exp(logit)` and `w·logit`, with logits counted from the score `peak`.
pub struct Sums {
    pub peak: f64,
    pub mass: f64,
    pub moment: f64,
}

pub fn of(formula: &Formula, top: usize) -> Result<Vec<Figures>, Error> {
    let query = |index, softmax, half_range| {
        let mut formula = *formula;
        formula.half_range = half_range;
        Query::new(&formula, index, softmax)
    };
    let whole = |index| query(index, formula.softmax(index), LOGIT_RANGE);
    let (mut all, sums): (Vec<_>, Vec<_>) =
        each_judged(formula, whole, |index, query, outcome| {
            let sums = match outcome {
                Outcome::Listed(scored) => sparse::sums(query, scored),
                Outcome::Summed(sums) => sums,
            };
            let peak = query.logit(sums.peak, formula.queries.row(index), formula.softmax(index));
            let entropy = (sums.mass.ln() - sums.moment / sums.mass).max(0.0);
            (Figures { log_mass: peak + sums.mass.ln(), entropy, top: Vec::new() }, sums)
        })?
        .into_iter()
        .unzip();

    let Some(top) = NonZeroUsize::new(top) else { return Ok(all) };
    // With an infinite range, no row is dropped for its low weight.
    let best = |index| {
        let own = formula.softmax(index);
        query(
            index,
            Softmax { top: Some(own.top.map_or(top, |own| own.min(top))), ..own },
            f64::INFINITY,
        )
    };
    let tops = each_judged(formula, best, |index, query, outcome| {
        let (mut rows, Sums { peak, mass, .. }) = (outcome.listed(query), &sums[index]);
        rows.sort_unstable_by(sparse::better_first);
        rows.iter_mut()
            .for_each(|(_, score)| *score = ((query.gain * (*score - peak)).exp() / mass).min(1.0));
        rows
    })?;
    all.iter_mut().zip(tops).for_each(|(figures, top)| figures.top = top);
    Ok(all)
}
