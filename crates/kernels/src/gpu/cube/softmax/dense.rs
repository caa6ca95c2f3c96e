//! Averages every row, weighted by the softmax of its coarse score.

use ndarray::ArrayViewMut1;
use rayon::prelude::*;

use super::judge::{Survey, gain};
use crate::gpu::cube::kernels::softmax::{add_totals, weigh};
use crate::gpu::cube::layouts::origins;
use crate::gpu::cube::matrix::{Kind, Matrix, padded, per_task};
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Buffer, Fallible, Grid, Work, launch};
use crate::softmax::{Query, coarsest_step, decode};
use crate::store::Store;

/// These hold more bits than the `f32` that a weight starts as.
const MOST_DIGITS: usize = 4;

pub struct Job<'a> {
    pub query: &'a Query<'a>,
    /// Which of the scores are its own.
    pub index: usize,
    pub survey: Survey,
    pub output: ArrayViewMut1<'a, f32>,
}

impl Job<'_> {
    /// The bytes that each of its weights needs.
    fn digits(&self) -> usize {
        let step = coarsest_step(self.query, self.survey.mass.into());
        let is_enough = |&digits: &usize| step * 127.0 * 256_f32.powi(digits as i32 - 1) >= 1.0;
        (1..MOST_DIGITS).find(is_enough).unwrap_or(MOST_DIGITS)
    }
}

pub fn means<P: Platform>(
    work: &Work<P>,
    table: &Store,
    scores: &Buffer,
    jobs: Vec<Job>,
) -> Fallible<()> {
    let Some(digits) = jobs.iter().map(Job::digits).max() else { return Ok(()) };
    let (rows, width, bytes) = (table.rows(), table.width(), table.holds_bytes());
    let (kind, digits) = (Kind::of(table), if bytes { digits } else { 1 });
    let (words, stride) = (kind.elements(padded(rows)), padded(width + 1));
    // The rows that pad the weights stay stale, and so do their products, which nothing reads.
    let weights = work.empty::<u32>(padded(jobs.len() * digits) * words);
    let indices = work.buffer(jobs.iter().map(|job| job.index as u32));
    let scales = work.buffer(jobs.iter().flat_map(|job| [job.survey.highest, gain(job.query)]));
    let grid = Grid::over(jobs.len() * words);
    launch!(work, grid, weigh, [scores, indices, scales, weights], rows, words, digits, bytes);

    let (weights, totals) =
        (Matrix::new(weights, kind, padded(rows)), work.empty::<f32>(jobs.len() * stride));
    for block in work.blocks(table, rows) {
        let products =
            P::multiply(work, &weights.columns(block.clone()), &work.columns(table, &block)?)?;
        let (grid, fresh) = (Grid::over(totals.len), usize::from(block.start == 0));
        match bytes {
            true => launch!(work, grid, add_totals<i32>, [products, totals], stride, digits, fresh),
            false => {
                launch!(work, grid, add_totals<f32>, [products, totals], stride, digits, fresh)
            }
        }
    }
    let origins = origins(table);
    P::download(work, &totals, |totals: &[f32]| {
        let pairs = jobs.into_par_iter().zip(totals.par_chunks(stride));
        pairs.with_min_len(per_task(4 * width)).for_each(|(job, totals)| {
            let share = f64::from(totals[width]).recip();
            let mean = |(&total, &origin)| f64::from(total) * share + f64::from(origin);
            decode(table, &Vec::from_iter(totals.iter().zip(&origins).map(mean)), job.output);
        });
    })
}
