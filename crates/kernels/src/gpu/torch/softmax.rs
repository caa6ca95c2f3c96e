//! The softmax-weighted mean of whole rows: one product to score them, and one to sum them.

use ndarray::{ArrayView2, Axis};
use tch::{Kind, TchError, Tensor};

use super::blocks::{Blocks, origin};
use super::{download, upload};
use crate::softmax::{Formula, Softmax, TOLERANCE};
use crate::store::Store;

/// Beyond these, `f64` would round the sum of the digits' products.
const MOST_DIGITS: i64 = 6;

/// One row after another, in stored units.
pub fn means(blocks: &mut Blocks, formula: &Formula) -> Result<Vec<f64>, TchError> {
    let (table, mut means) = (formula.table, Vec::with_capacity(formula.queries.len()));
    let together = (blocks.room() / table.rows().max(table.width())).max(1);
    let softmaxes =
        Vec::from_iter((0..formula.queries.nrows()).map(|index| formula.softmax(index)));
    let batches = formula.queries.axis_chunks_iter(Axis(0), together);
    for (queries, softmaxes) in batches.zip(softmaxes.chunks(together)) {
        let scores = scores(blocks, table, queries, softmaxes)?;
        let sharpness = column(softmaxes, blocks, |softmax| softmax.sharpness.min(1e200))?;
        let logits = scores.f_sub(&scores.f_amax(1, true)?)?.f_mul_(&sharpness)?;
        // What rounds to zero is at most `rows / 2^(8·digits - 1)` of the weight.
        let digits = if table.rows() as f64 * table.half_range() < 2e5 { 4 } else { MOST_DIGITS };
        let mut weights = logits.f_exp()?.f_mul_scalar_(largest(digits))?.f_round_()?;
        if let Some(top) = softmaxes[0].fewer_than(table.rows()) {
            let (_, best) = scores.f_topk(top as i64, 1, true, false)?;
            weights =
                weights.f_zeros_like()?.f_scatter(1, &best, &weights.f_gather(1, &best, false)?)?;
        }
        let (mass, weights) = (weights.f_sum_dim_intlist(1, true, None)?, whole(&weights, digits)?);
        let mut total = mass.f_mul_scalar(origin(table))?;
        blocks.each(table, |block| {
            let weights = weights.f_narrow(1, block.rows.start as i64, block.rows.len() as i64)?;
            total = total.f_add(&block.sum(&weights, digits)?)?;
            Ok(())
        })?;
        means.extend(download(&total.f_div(&mass)?)?);
    }
    Ok(means)
}

/// `query·y - shrink·|y|²/2` for each query and row, less a constant for each query.
fn scores(
    blocks: &mut Blocks,
    table: &Store,
    queries: ArrayView2<f32>,
    softmaxes: &[Softmax],
) -> Result<Tensor, TchError> {
    let (scale, origin) = (table.coding.scale, table.coding.decode(origin(table)));
    let most = |of: fn(&Softmax) -> f64| softmaxes.iter().map(of).fold(0.0, f64::max);
    let steepest = f64::from(queries.fold(0.0, |largest, x| x.abs().max(largest)))
        + most(|softmax| softmax.shrink) * origin.abs();
    // Rounding a query to `step` moves the gap between two rows' scores by about `step·√width·range`.
    let effect = most(|softmax| softmax.sharpness)
        * (table.width() as f64).sqrt()
        * table.half_range().powi(2);
    let enough = |&digits: &i64| effect * steepest / largest(digits) < TOLERANCE / 5.0;
    let digits =
        (2..MOST_DIGITS).find(enough).filter(|_| softmaxes[0].top.is_none()).unwrap_or(MOST_DIGITS);
    let step = steepest.max(1e-30) / largest(digits);
    let centres = column(softmaxes, blocks, |softmax| softmax.shrink * origin)?;
    let bends = column(softmaxes, blocks, |softmax| -softmax.shrink * scale * scale / 2.0)?;

    let queries = queries.as_standard_layout();
    let x = upload(queries.as_slice().unwrap_or_default(), queries.shape(), blocks.device)?;
    let slopes = whole(
        &x.f_to_kind(Kind::Double)?.f_sub(&centres)?.f_div_scalar_(step)?.f_round_()?,
        digits,
    )?;
    let mut parts = Vec::new();
    blocks.each(table, |block| {
        let mut products = block.score(&slopes, digits)?.f_mul_scalar_(step * scale)?;
        parts.push(products.f_addcmul_(&bends, &block.norms)?);
        Ok(())
    })?;
    if parts.len() == 1 { Ok(parts.remove(0)) } else { Tensor::f_cat(&parts, 1) }
}

/// A number for each query, on the device.
fn column(
    softmaxes: &[Softmax],
    blocks: &Blocks,
    of: impl Fn(&Softmax) -> f64,
) -> Result<Tensor, TchError> {
    upload(&Vec::from_iter(softmaxes.iter().map(of)), &[softmaxes.len(), 1], blocks.device)
}

/// The largest number that so many digits are used for.
fn largest(digits: i64) -> f64 {
    2_f64.powi(8 * digits as i32 - 2)
}

fn whole(rounded: &Tensor, digits: i64) -> Result<Tensor, TchError> {
    rounded.f_to_kind(if digits <= 4 { Kind::Int } else { Kind::Int64 })
}
