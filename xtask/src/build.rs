//! Builds the `tweedie` binary.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{output_of, workspace};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Backend {
    #[default]
    Cpu,
}

/// The cargo that started xtask, in the workspace.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(workspace());
    // Build scripts watch some of the variables that describe xtask's own package.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds with optimisations, and returns the binary's path.
pub fn tweedie() -> Result<PathBuf> {
    let arguments =
        ["build", "--release", "--package=tweedie", "--message-format=json-render-diagnostics"];
    let messages = output_of(cargo().args(arguments))?;
    let executable =
        |line| serde_json::from_str::<Value>(line).ok()?["executable"].as_str().map(PathBuf::from);
    messages.lines().find_map(executable).context("cargo built no binary")
}

/// A folder for xtask's own files, beside cargo's.
pub fn scratch(name: &str) -> Result<PathBuf> {
    let xtask = std::env::current_exe()?;
    Ok(xtask.ancestors().nth(2).context("xtask is not in a target folder")?.join(name))
}
