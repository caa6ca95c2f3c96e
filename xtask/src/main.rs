//! Chores for a checkout: `cargo xtask <command>`.

mod bench;
mod build;
mod python;

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build Tweedie and run an experiment; with no arguments, the quickstart
    Experiment {
        /// What networks compute on
        #[arg(long, value_enum, default_value_t)]
        backend: build::Backend,
        /// A config and overrides, as for `tweedie run`
        #[arg(allow_hyphen_values = true, value_name = "CONFIG | key=value")]
        words: Vec<String>,
    },
    /// Time Tweedie beside PyTorch, and check that they agree
    Bench(bench::Options),
    /// Remake the test fixtures from the oracle and diffusers
    Fixtures,
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Experiment { backend, words } => experiment(backend, &words),
        Task::Bench(options) => bench::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Fixtures => fixtures().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn experiment(_: build::Backend, words: &[String]) -> Result<ExitCode> {
    let status = Command::new(build::tweedie()?).arg("run").args(words).status()?;
    Ok(ExitCode::from(status.code().map_or(1, |code| code as u8)))
}

fn fixtures() -> Result<()> {
    let mut script = python::Python::with(&[python::TORCH, "numpy", "diffusers", "pillow"])?
        .script("make_fixtures.py");
    output_of(script.arg(workspace().join("tests/fixtures"))).map(drop)
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Runs `command` to a successful end, and returns what it printed.
fn output_of(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.stderr(std::process::Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
