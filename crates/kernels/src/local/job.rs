//! The local means as a GPU is asked for them.

use std::num::NonZeroUsize;

use ndarray::Array2;
use rayon::prelude::*;

use super::sweep::{Group, Layout, local_means};
use super::{Masks, Shifts, Tally, Windows};
use crate::Error;
use crate::softmax::Formula;

#[derive(Clone, Copy)]
pub enum Job<'a> {
    Windows { windows: Windows, shifts: Shifts, taper: Option<&'a [f64]> },
    Patches(Windows),
    Masked { masks: &'a Masks, block: NonZeroUsize },
    Spread(&'a Masks),
}

impl Job<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Windows { taper: None, .. } => "windows",
            Self::Windows { .. } => "tapered windows",
            Self::Patches(_) => "patches",
            Self::Masked { .. } => "masks",
            Self::Spread(_) => "spread masks",
        }
    }

    /// What the formula's GPU makes of it, or `on_cpu` if there is none that can do it.
    pub(super) fn means(
        self,
        formula: &Formula,
        layout: &Layout,
        cpu_tasks: usize,
        on_cpu: impl Fn(&Group) -> Vec<Tally> + Sync,
    ) -> Result<Array2<f32>, Error> {
        local_means(formula, layout, formula.gpu.is_none().then_some(cpu_tasks), |group| {
            let Some(gpu) = formula.gpu else { return Ok(on_cpu(group)) };
            let declined = || group.split().flat_map_iter(|group| on_cpu(&group)).collect();
            Ok(gpu.tally(group, self, &on_cpu)?.unwrap_or_else(declined))
        })
    }
}
