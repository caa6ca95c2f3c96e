use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Parser};

use crate::{Config, Result, Shard};

/// A workbench for diffusion denoisers.
#[derive(Parser)]
#[command(name = "tweedie", version)]
#[command(after_help = "Examples:
  tweedie run
  tweedie run model.name=wiener sampling.num_samples=16
  tweedie list keys")]
pub enum Command {
    /// Sample from a model and write a run folder; with no arguments, the quickstart
    #[command(after_help = "Examples:
  tweedie run scfdm/fashion_mnist model.params.smoothing_std=0.3
  tweedie run model.name=ls 'grid.model.params.patch_size=[3,5,7]' metrics.baseline=wiener
  tweedie run studies/memorisation --slurm --sbatch=--time=1:00:00")]
    Run {
        #[command(flatten)]
        config: ConfigArgs,
        #[command(flatten)]
        how: RunArgs,
    },
    /// Denoise one batch at one timestep
    #[command(
        after_help = "Example: tweedie denoise model.name=wiener --input x.npy --timestep 500 --output x0.npy"
    )]
    Denoise {
        #[command(flatten)]
        config: ConfigArgs,
        /// A .npy file of noisy examples, in model units
        #[arg(long)]
        input: PathBuf,
        /// Their position in the schedule, from 0
        #[arg(long)]
        timestep: usize,
        /// The .npy file to write
        #[arg(long)]
        output: PathBuf,
    },
    /// Measure samples that were made elsewhere, and write a run folder with a report
    #[command(
        after_help = "Example: tweedie score dataset.name=cifar10 metrics.distribution=true --input samples.npy"
    )]
    Score {
        #[command(flatten)]
        config: ConfigArgs,
        /// A .npy file of floats in model units, or images in any form that a dataset may have
        #[arg(long)]
        input: PathBuf,
        /// Another model's samples from the same noise, to measure their agreement
        #[arg(long)]
        against: Option<PathBuf>,
    },
    /// Write the dataset, as loaded, to a .npy file
    #[command(after_help = "Example: tweedie export dataset.resolution=16 --output dataset.npy")]
    Export {
        #[command(flatten)]
        config: ConfigArgs,
        /// The .npy file to write
        #[arg(long)]
        output: PathBuf,
    },
    /// Train a network, or resume its training, and write a run folder with the checkpoint
    #[command(
        after_help = "Example: tweedie train model.name=unet dataset.subset_size=64 train.steps=2000"
    )]
    Train {
        #[command(flatten)]
        config: ConfigArgs,
    },
    /// Check every closed form on the config's device, and with --python time it beside PyTorch
    #[command(after_help = "Example: tweedie check dataset.name=cifar10 experiment.device=cuda")]
    Check {
        #[command(flatten)]
        config: ConfigArgs,
        /// An interpreter that has torch and numpy, for the timings
        #[arg(long)]
        python: Option<PathBuf>,
        /// The folder of a diffusers UNet to check too
        #[arg(long, requires = "python")]
        network: Option<PathBuf>,
    },
    /// Show the models with their params, the datasets and the shipped configs
    #[command(after_help = "Example: tweedie list scfdm")]
    List {
        /// Only `models`, `datasets`, `configs` or one model; `keys`, for all of a config's; or `devices`
        topic: Option<String>,
    },
    /// Print a script that makes a shell complete this command
    #[command(after_help = "Example, in bash: source <(tweedie completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct RunArgs {
    /// Print the runs, and do nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Start a sweep again, and keep none of its finished runs
    #[arg(long, conflicts_with_all = ["shard", "slurm"])]
    pub fresh: bool,
    /// Do share I of N; the same command without this then merges them
    #[arg(long, value_name = "I/N", conflicts_with = "slurm")]
    pub shard: Option<Shard>,
    /// Submit the shards to Slurm as a job array, and a job that merges them
    #[arg(long)]
    pub slurm: bool,
    /// How many shards to submit [default: one for each run, up to 1000]
    #[arg(long, requires = "slurm", value_name = "N")]
    pub shards: Option<NonZeroUsize>,
    /// An option for sbatch, such as --sbatch=--partition=gpu; may be repeated
    #[arg(long, requires = "slurm", value_name = "OPTION", allow_hyphen_values = true)]
    pub sbatch: Vec<String>,
}

#[derive(Args)]
pub struct ConfigArgs {
    /// A YAML file or a shipped config, then any overrides
    #[arg(value_name = "CONFIG | key=value")]
    words: Vec<String>,
    /// The same as CONFIG
    #[arg(long)]
    config: Option<String>,
}

impl ConfigArgs {
    /// Loads what the words ask for, or `fallback` if there are none at all.
    pub fn load_or(&self, fallback: &str) -> Result<Config> {
        let is_name = |word: &str| !word.contains('=') || Path::new(word).is_file();
        match (self.config.as_deref(), self.words.as_slice()) {
            (None, []) => Config::load(Some(fallback), &self.words),
            (None, [name, overrides @ ..]) if is_name(name) => Config::load(Some(name), overrides),
            (name, overrides) => Config::load(name, overrides),
        }
    }
}
