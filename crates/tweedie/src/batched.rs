//! How the runner calls a model.

use std::sync::atomic::{AtomicBool, Ordering};

use ndarray::{Array2, ArrayView2, Axis, Zip};
use rayon::prelude::*;
use tweedie_kernels::device_jobs;
use tweedie_schedule::TASK_VALUES;

use crate::{Denoiser, Key, Level, Result, predict};

/// Calls a model on a bounded number of rows at a time, and checks what it returns.
pub struct Batched {
    pub denoiser: Box<dyn Denoiser>,
    rows: usize,
    used_a_device: AtomicBool,
}

impl Batched {
    pub fn new(denoiser: Box<dyn Denoiser>, rows: usize) -> Self {
        Self { denoiser, rows, used_a_device: AtomicBool::new(false) }
    }

    /// Whether any of its work so far was done off the CPU.
    pub fn used_a_device(&self) -> bool {
        self.used_a_device.load(Ordering::Relaxed)
    }

    /// Refuses, before the slow work, any of `levels` that the model cannot work at.
    pub fn check_levels(&self, mut levels: impl Iterator<Item = Level>) -> Result<()> {
        levels.try_for_each(|level| self.denoiser.check_level(level))
    }

    /// Tells `done` the number of rows in each batch that it finishes.
    pub fn denoise(
        &self,
        x: ArrayView2<f32>,
        level: Level,
        keys: &[Key],
        done: impl Fn(usize),
    ) -> Result<Array2<f32>> {
        let one_batch = |x, keys: &[Key]| {
            let (jobs, batch) = (device_jobs(), predict(&self.denoiser, x, level, keys)?);
            self.used_a_device.fetch_or(device_jobs() > jobs, Ordering::Relaxed);
            done(keys.len());
            Ok(batch)
        };
        if (1..=self.rows).contains(&x.nrows()) {
            // Callers count on rows that lie one after another.
            let laid_out = |x0: Array2<f32>| {
                if x0.is_standard_layout() { x0 } else { x0.as_standard_layout().into_owned() }
            };
            return one_batch(x.view(), keys).map(laid_out);
        }
        let mut x0 = Array2::zeros(x.dim());
        let batches = x.axis_chunks_iter(Axis(0), self.rows).zip(keys.chunks(self.rows));
        for ((x, keys), x0) in batches.zip(x0.axis_chunks_iter_mut(Axis(0), self.rows)) {
            let batch = one_batch(x, keys)?;
            let values = Zip::from(x0).and(&batch).into_par_iter().with_min_len(TASK_VALUES);
            values.for_each(|(x0, &value)| *x0 = value);
        }
        Ok(x0)
    }
}
