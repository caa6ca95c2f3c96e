//! A small problem that takes every path through the softmax's kernels.

use std::num::NonZeroUsize;

use ndarray::Array2;

use super::unproven_means;
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Failure, Fallible, Work, widest_gap};
use crate::softmax::{Formula, Softmax, TOLERANCE, means};
use crate::store::{Coding, Storage, Store};

const ROWS: usize = 300;
const WIDTH: usize = 70;

/// For tables that hold what `like` does.
pub fn prove<P: Platform>(work: &Work<P>, like: &Store) -> Fallible<()> {
    let holds = if like.holds_bytes() { "bytes" } else { "floats" };
    work.prove(format!("the softmax over {holds}"), 2.0 * TOLERANCE, || {
        let scattered = |n: usize| (n as f64).powf(1.7).sin() as f32;
        let values = (0..ROWS * WIDTH).map(|n| 127.5 * (1.0 + scattered(n)));
        let storage = match like.holds_bytes() {
            true => Storage::Bytes(Box::new(Vec::from_iter(values.map(|value| value as u8)))),
            false => Storage::Floats(Box::new(Vec::from_iter(values))),
        };
        let unproven = |error: crate::Error| Failure::Unproven(error.to_string());
        let table = Store::new(storage, WIDTH, Coding { scale: 1.0 / 127.5, offset: -1.0 })
            .map_err(unproven)?;
        // Two dense sums, a long list and a short one.
        let softmaxes = [(0.02, 0), (0.4, 0), (0.3, 40), (50.0, 0)].map(|(sharpness, top)| {
            Softmax { sharpness, shrink: 0.5, top: NonZeroUsize::new(top) }
        });
        let queries =
            Array2::from_shape_fn((4, WIDTH), |(query, n)| scattered(7 * (query * WIDTH + n)));
        let formula = Formula::new(&table, queries.view(), &softmaxes).map_err(unproven)?;
        Ok(widest_gap(
            unproven_means(work, &formula, &table)?,
            means(&formula, &[0, 1, 2, 3], &table),
        ))
    })
}
