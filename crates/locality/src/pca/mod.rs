mod mask;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{Array2, ArrayView2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_closed_form::Gaussian;
use tweedie_denoiser_trait::kernels::{Masks, Table};
use tweedie_denoiser_trait::params::{NonNegative, Positive};
use tweedie_denoiser_trait::{
    Context, Denoiser, Error, Key, Level, Result, check_memory, posterior,
};

/// The settings of [`PcaLocality`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PcaParams {
    /// Divides the logits: above 1 it blends more images.
    pub temperature: Positive,
    /// The share of the largest tie from which a tie counts. 0 uses the ties themselves as weights.
    pub mask_threshold: NonNegative,
    /// The images in each softmax: a number, `batch_size` for the dataset's, or null for all.
    pub softmax_block: Option<Block>,
}

impl Default for PcaParams {
    fn default() -> Self {
        Self {
            temperature: Positive::ONE,
            mask_threshold: NonNegative::literal(0.02),
            softmax_block: Some(Block::BatchSize),
        }
    }
}

/// How many images share one softmax.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", expecting = "expected a positive integer, `batch_size` or null")]
pub enum Block {
    /// `dataset.batch_size`, as in the published method.
    BatchSize,
    /// So many.
    #[serde(untagged)]
    Of(NonZeroUsize),
}

impl PcaParams {
    pub(crate) fn check(&self) -> Result<()> {
        if self.mask_threshold.get() > 1.0 {
            let cause = "it is a share of the largest tie, so it must be at most 1";
            return Err(Error::setting("model.params.mask_threshold", cause));
        }
        Ok(())
    }

    fn block(&self, context: &Context) -> Option<NonZeroUsize> {
        self.softmax_block.map(|block| match block {
            Block::BatchSize => context.batch_size,
            Block::Of(size) => size,
        })
    }

    pub(crate) fn settled(self, context: &Context) -> Self {
        Self { softmax_block: self.block(context).map(Block::Of), ..self }
    }
}

/// Locality from the data's covariance (Lukoianov, Yuan, Solomon and Sitzmann, arXiv 2509.09672).
/// With `M` the Wiener filter's matrix, each row over its diagonal entry, and then thresholded:
///
/// `D(x)[m] = Σ softmax_i(-Σ_n M[n, m]·(x[n] - a·y_i[n])² / (2·v·temperature)) · y_i[m]`
///
/// The softmax is taken in each block of images, and the blocks are averaged.
pub struct PcaLocality {
    examples: Table,
    gaussian: Gaussian,
    /// The values in one channel.
    plane: NonZeroUsize,
    temperature: f64,
    threshold: f64,
    block: Option<NonZeroUsize>,
    /// A sampler finishes every batch at one level before it goes on.
    latest: Mutex<Option<(Level, Arc<Masks>)>>,
}

impl PcaLocality {
    /// Fits the covariance, or finds that done in the cache, which it shares with `wiener`.
    pub fn fit(params: PcaParams, context: &Context) -> Result<Self> {
        let (dataset, threshold) = (context.dataset, params.mask_threshold.get());
        params.check()?;
        // With no threshold, the kernels keep a second copy of the ties, at 20 bytes each.
        let (width, bytes_each) = (dataset.width(), if threshold > 0.0 { 8.0 } else { 44.0 });
        check_memory(bytes_each * (width as f64).powi(2), &format!("a mask over {width} values"))?;
        let plane = dataset.shape().iter().rev().take(2).product();
        Ok(Self {
            gaussian: Gaussian::fit(dataset, context.cache)?,
            examples: context.table()?,
            plane: NonZeroUsize::new(plane).unwrap_or(NonZeroUsize::MIN),
            temperature: params.temperature.get(),
            threshold,
            block: params.block(context),
            latest: Mutex::default(),
        })
    }

    fn masks(&self, level: Level) -> Result<Arc<Masks>, tweedie_denoiser_trait::kernels::Error> {
        // The lock is not held while masks are made, since that lends this thread to other work.
        let latest = || self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, masks)) = latest().as_ref().filter(|(made_for, _)| *made_for == level) {
            return Ok(masks.clone());
        }
        let ties = mask::Ties::new(&self.gaussian, level);
        let masks = if self.threshold > 0.0 {
            Masks::of_sets(ties.above(self.threshold), self.plane)?
        } else {
            Masks::of_factors(ties.all())?
        };
        Ok(latest().insert((level, Arc::new(masks))).1.clone())
    }
}

impl Denoiser for PcaLocality {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        let (masks, posterior) = (self.masks(level), posterior(level, self.temperature));
        let mean =
            masks.and_then(|masks| self.examples.masked_mean(x, posterior, &masks, self.block));
        mean.map_err(Error::model)
    }
}
