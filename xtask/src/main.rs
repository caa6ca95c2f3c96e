//! Chores for a checkout: `cargo xtask <command>`.

mod bench;
mod build;
mod cuda;
mod package;
mod python;
mod scaffold;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::build::{Backend, Tweedie};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build Tweedie and run an experiment; with no arguments, the quickstart
    Experiment(Words),
    /// Create a crate with a working denoiser, its config and its test, and register it
    NewDenoiser {
        /// What configs will call the model, such as `mirrored`
        name: String,
        /// What it starts from
        #[arg(long, value_enum, default_value_t)]
        kind: scaffold::Kind,
    },
    /// Build the Python package, and install it in the active environment
    Python {
        /// Leave out `mlp`, `unet` and DINOv2, which take most of the time to compile
        #[arg(long)]
        no_networks: bool,
    },
    /// Build Tweedie and run `tweedie check`: every model against the oracle, then their speed
    Check(Words),
    /// Time Tweedie beside PyTorch, and check that they agree
    Bench(bench::Options),
    /// Test every back end and lint the GPU code, with no need of a GPU
    TestBackends,
    /// Remake the test fixtures from the oracle and the Python libraries
    Fixtures,
}

#[derive(clap::Args)]
struct Words {
    /// What to compute on
    #[arg(long, value_enum, default_value_t)]
    backend: Backend,
    /// A config and overrides, as for `tweedie`
    #[arg(allow_hyphen_values = true, value_name = "CONFIG | key=value")]
    words: Vec<String>,
}

impl Words {
    /// With the back end's device, unless they name one themselves.
    fn for_tweedie(&self, fallback: &str) -> Vec<String> {
        let mut words =
            if self.words.is_empty() { vec![fallback.into()] } else { self.words.clone() };
        if self.backend.is_gpu() && !words.iter().any(|word| word.starts_with("experiment.device="))
        {
            words.push(format!("experiment.device={}", self.backend.name()));
        }
        words
    }
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Experiment(words) => experiment(words.backend, &words.for_tweedie("quickstart")),
        Task::NewDenoiser { name, kind } => new_denoiser(&name, kind),
        Task::Python { no_networks } => package::install(!no_networks).map(exit_code),
        Task::Check(words) => check(words.backend, &words.for_tweedie("defaults")),
        Task::Bench(options) => bench::run(&options).map(|()| ExitCode::SUCCESS),
        Task::TestBackends => test_backends(),
        Task::Fixtures => fixtures().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// burn takes minutes to compile and Python may be absent, so each waits until the config is found to need it.
fn experiment(backend: Backend, words: &[String]) -> Result<ExitCode> {
    const NEEDS_NETWORKS: i32 = 3;
    const NEEDS_PYTHON: i32 = 4;
    let (mut networks, mut python) = (false, false);
    loop {
        let tweedie = if python {
            Tweedie::in_python(networks)
        } else {
            Tweedie::build_for(backend, networks)
        };
        let status =
            tweedie?.command("run").args(words).env("TWEEDIE_WILL_REBUILD", "1").status()?;
        match status.code() {
            Some(NEEDS_NETWORKS) if !networks => {
                eprintln!(
                    "This config has a network. The first build for one takes several minutes."
                );
                networks = true;
            }
            Some(NEEDS_PYTHON) if !python => {
                ensure!(
                    backend == Backend::Cpu,
                    "leave out --backend: Python code chooses its own device"
                );
                python = true;
            }
            _ => return Ok(exit_code(status)),
        }
    }
}

fn new_denoiser(name: &str, kind: scaffold::Kind) -> Result<ExitCode> {
    scaffold::new_denoiser(workspace(), name, kind)?;
    println!(
        "Created crates/{name}/src/lib.rs and configs/{name}/quickstart.yaml. Edit them, and run:"
    );
    println!("  cargo test -p tweedie-{name}\n  cargo xtask experiment {name}/quickstart");
    Ok(ExitCode::SUCCESS)
}

fn check(backend: Backend, words: &[String]) -> Result<ExitCode> {
    let networks = words.iter().any(|word| word.starts_with("--network"));
    let packages = [python::TORCH, "numpy", "diffusers"];
    let python = python::Python::with(&packages[..2 + usize::from(networks)])?;
    let mut command = Tweedie::build_for(backend, networks)?.command("check");
    Ok(exit_code(command.args(words).arg("--python").arg(python.interpreter()).status()?))
}

fn test_backends() -> Result<ExitCode> {
    // These take minutes to optimise, and the networks here are tiny.
    const UNOPTIMISED: [&str; 8] = [
        "burn-dispatch",
        "burn-flex",
        "burn-ndarray",
        "burn-nn",
        "hnsw_rs",
        "minijinja",
        "parquet",
        "rustls",
    ];
    cuda::install_for_tests()?;
    let environment = Backend::Cuda.environment(true)?;
    let test = "test --package=tweedie-kernels --package=tweedie-tests --features=tweedie-tests/all-backends \
                --no-fail-fast --tests --";
    let lint = "clippy --package=tweedie-kernels --features=cuda,wgpu --all-targets -- -D warnings";
    // So small a budget cuts every job up, and streams every table.
    let tiny = [("TWEEDIE_GPU_MEMORY", "0.1"), ("PROPTEST_CASES", "24")];
    let passes = [
        (format!("{test} networks:: devices gpu::"), &[][..]),
        (format!("{test} on_devices --skip large_tables"), &tiny),
        (lint.into(), &[]),
    ];
    for (line, settings) in passes {
        let mut cargo = build::cargo();
        cargo.args(
            UNOPTIMISED.map(|name| format!("--config=profile.dev.package.{name}.opt-level=0")),
        );
        cargo
            .args(line.split_whitespace())
            .envs(environment.clone())
            .envs(settings.iter().copied());
        let status = cargo.status()?;
        if !status.success() {
            return Ok(exit_code(status));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn fixtures() -> Result<()> {
    let python = python::Python::with(&[
        python::TORCH,
        "numpy",
        "diffusers",
        "pillow",
        "scipy",
        "transformers",
    ])?;
    for script in ["make_fixtures.py", "make_networks.py", "make_metrics.py"] {
        output_of(python.script(script).arg(workspace().join("tests/fixtures")))?;
    }
    Ok(())
}

fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().map_or(1, |code| code as u8))
}

/// Asked at run time, since checkouts that share a target folder share this binary too.
fn workspace() -> &'static Path {
    static XTASK: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into()).into()
    });
    XTASK.parent().expect("xtask is inside the workspace")
}

/// Runs `command` to a successful end, and returns what it printed.
fn output_of(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.stderr(std::process::Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
