//! The mean squared error of the prediction, and its gradient for each weight.

use std::ops::Range;

use burn::tensor::{Device, Tensor};
use ndarray::{Array2, s};
use tweedie_denoiser_trait::{Error, Result};

use super::batches::Batch;
use crate::backend;
use crate::denoiser::{download, upload};
use crate::model::{Model, Weights};

/// Each share holds a whole gradient, so there are few.
const MOST_SHARES: usize = 8;
/// With very few rows, burn-flex takes a slow path for the gradient of a convolution.
const FEWEST_ROWS: usize = 8;

type Gradient = (f32, Vec<Tensor<1>>);

/// How many parts of a batch are worked on at once. It does not depend on the cores, so neither do the sums.
pub fn shares(model: &Model, rows: usize, device: &Device) -> usize {
    let smallest = FEWEST_ROWS.max(model.rows_at_once() / 2);
    if backend::is_pure_rust(device) { (rows / smallest).clamp(1, MOST_SHARES) } else { 1 }
}

pub fn of_batch(
    model: &Model,
    weights: &Weights,
    batch: &Batch,
    device: &Device,
) -> Result<Gradient> {
    let rows = batch.timesteps.len();
    let size = rows.div_ceil(shares(model, rows, device));
    let of_share =
        |start: usize| of_rows(model, weights, batch, start..rows.min(start + size), device);
    // Not rayon: a worker that waits inside one backward pass could start another, under its locks.
    std::thread::scope(|scope| {
        let others: Vec<_> =
            (size..rows).step_by(size).map(|start| scope.spawn(move || of_share(start))).collect();
        others.into_iter().try_fold(of_share(0)?, |(loss, total), other| {
            let (more, gradients) =
                other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok((
                loss + more,
                total.into_iter().zip(gradients).map(|(total, more)| total + more).collect(),
            ))
        })
    })
}

fn of_rows(
    model: &Model,
    weights: &Weights,
    batch: &Batch,
    rows: Range<usize>,
    device: &Device,
) -> Result<Gradient> {
    let device = device.clone().autodiff();
    let share = |all: &Array2<f32>| upload(all.slice(s![rows.clone(), ..]), &device);
    let tracked = |weight: &Tensor<1>| Tensor::from_inner(weight.clone()).require_grad();
    let weights = Weights(weights.0.iter().map(tracked).collect());
    let predicted = model.forward(&weights, share(&batch.noisy), &batch.timesteps[rows.clone()]);
    let loss = (predicted - share(&batch.target)).square().sum() / batch.target.len() as f32;
    let mut all = loss.backward();
    let gradients =
        weights.0.iter().map(|weight| weight.grad_remove(&mut all)).collect::<Option<_>>();
    Ok((download(loss)?[0], gradients.ok_or_else(|| Error::model("a weight got no gradient"))?))
}
