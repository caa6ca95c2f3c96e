//! What the runner and a model that learns say to each other.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Placement;
use crate::params::{Fraction, Positive, count};
use crate::schedule::Schedule;

/// The `train` section of a config.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Training {
    /// How many batches to learn from.
    pub steps: NonZeroUsize,
    /// Examples in a batch.
    pub batch_size: NonZeroUsize,
    /// Adam's step size.
    pub learning_rate: Positive,
    /// How much of the weights' moving average each step keeps; 0 samples with the last weights.
    pub ema_decay: Fraction,
    /// Steps between the checkpoints that a killed run resumes from.
    pub checkpoint_every: NonZeroUsize,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            steps: count(1000),
            batch_size: count(32),
            learning_rate: Positive::literal(1e-3),
            ema_decay: Fraction::literal(0.999),
            checkpoint_every: count(100),
        }
    }
}

/// The outcome of training.
#[derive(Debug, Clone)]
pub struct Trained {
    /// The file that holds the finished model.
    pub checkpoint: PathBuf,
    /// The loss at each step.
    pub losses: Vec<f32>,
}

/// What a run needs to know of a model that was trained elsewhere, before it loads it.
#[derive(Debug, Clone)]
pub struct Pretrained {
    /// Every file that it is read from.
    pub files: Vec<PathBuf>,
    /// What it was trained on, if its files say. It is not yet stretched to the placement.
    pub schedule: Option<Schedule>,
    /// Where its training data lay, if training allowed for that.
    pub placement: Option<Placement>,
}
