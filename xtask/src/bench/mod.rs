//! Times Tweedie and PyTorch in turn on the same work. `docs/benchmarks.md` gives the method.

mod closed_form;
mod data;
mod edit;
mod harness;
mod local;
mod networks;
mod python;
mod reports;
mod wide;
mod work;

use anyhow::Result;
use clap::ValueEnum;

use self::harness::Harness;
use crate::{build, output_of};

#[derive(clap::Args)]
pub struct Options {
    /// Names of datasets, or paths to them
    #[arg(default_values = ["fashion_mnist", "cifar10"])]
    datasets: Vec<String>,
    /// The tables to measure
    #[arg(long, value_enum, value_delimiter = ',', default_values = ["sampling", "command", "limits"])]
    suites: Vec<Suite>,
    /// How many times to run each side; the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// Keeps only the rows of the wide table whose names contain this
    #[arg(long, default_value = "")]
    only: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// Everything that a user waits for, beside PyTorch, FAISS or Pillow
    Wide,
    /// optimal and scfdm against PyTorch
    Sampling,
    /// The patch methods and pca_locality against PyTorch, which takes ten minutes a repeat
    Local,
    /// Fitting and sampling wiener against PyTorch
    Wiener,
    /// The cost of a call from Python, training targets, and a wrapped network against its own loop
    Python,
    /// The whole command's time and memory
    Command,
    /// What metrics and reports add to a run, and the size of a large sweep's report
    Reports,
    /// A scaffolded denoiser's tests and experiment, after an edit
    Edit,
    /// Time and memory on ten times the data
    Scale,
    /// A first load of folders of JPEGs, against Pillow
    Jpeg,
    /// The kernels against the machine's memory and arithmetic
    Limits,
    /// The HNSW index against the exact scan; building it takes minutes
    Hnsw,
    /// The two-Gaussians lesson against the same script in PyTorch
    Lesson,
    /// UNet sampling on each back end against PyTorch
    Unet,
}

pub fn run(options: &Options) -> Result<()> {
    let repeats = options.repeats.into();
    let harness = || Harness::new(None, repeats);
    for suite in &options.suites {
        match suite {
            Suite::Wide => wide::run(&options.datasets, &options.only, repeats)?,
            Suite::Sampling => closed_form::sampling(&harness()?, &options.datasets)?,
            Suite::Local => local::sampling(&harness()?, &options.datasets)?,
            Suite::Wiener => local::wiener(&harness()?, &options.datasets)?,
            Suite::Python => python::run(&harness()?, &options.datasets)?,
            Suite::Command => closed_form::whole_command(&harness()?, &options.datasets)?,
            Suite::Reports => reports::run(&harness()?, &options.datasets)?,
            Suite::Edit => edit::run(repeats)?,
            Suite::Scale => data::scale(&harness()?, &options.datasets)?,
            Suite::Jpeg => data::jpeg(&harness()?, &options.datasets)?,
            Suite::Hnsw => closed_form::hnsw(&harness()?, &options.datasets)?,
            Suite::Lesson => networks::lesson(repeats)?,
            Suite::Unet => networks::unet(repeats)?,
            Suite::Limits => {
                let arguments = ["bench", "--quiet", "--package=tweedie-kernels", "--bench=limits"];
                print!("\n{}", output_of(build::cargo().args(arguments))?);
            }
        }
    }
    Ok(())
}
