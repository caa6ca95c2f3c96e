//! Builds the `tweedie` binary for a back end.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{output_of, python, workspace};

/// What networks compute on.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Backend {
    /// burn-flex, in pure Rust
    #[default]
    Cpu,
    /// burn-ndarray, in pure Rust
    Ndarray,
    /// burn-tch, on PyTorch's own library
    Tch,
}

type Environment = Vec<(&'static str, OsString)>;

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Ndarray => "ndarray",
            Self::Tch => "tch",
        }
    }

    /// The variables that both building and running need.
    pub fn environment(self) -> Result<Environment> {
        let mut environment = vec![("TWEEDIE_BACKEND", self.name().into())];
        if self == Self::Tch {
            let libtorch = python::libtorch()?;
            let search = match env::consts::OS {
                "windows" => "PATH",
                "macos" => "DYLD_LIBRARY_PATH",
                _ => "LD_LIBRARY_PATH",
            };
            let others: Vec<_> = env::var_os(search).iter().flat_map(env::split_paths).collect();
            environment
                .push((search, env::join_paths([libtorch.join("lib")].into_iter().chain(others))?));
            environment.push(("LIBTORCH", libtorch.into()));
        }
        Ok(environment)
    }
}

/// A built binary. The next build puts another in its place.
pub struct Tweedie {
    path: PathBuf,
    environment: Environment,
}

impl Tweedie {
    /// With optimisations, and with networks only if there is a back end for them.
    pub fn build(backend: Option<Backend>) -> Result<Self> {
        let environment = backend.map(Backend::environment).transpose()?.unwrap_or_default();
        let mut cargo = cargo();
        cargo.args([
            "build",
            "--release",
            "--package=tweedie",
            "--message-format=json-render-diagnostics",
        ]);
        cargo.args(match backend {
            None => Some("--no-default-features".into()),
            Some(Backend::Cpu) => None,
            Some(other) => Some(format!("--features={}", other.name())),
        });
        let messages = output_of(cargo.envs(environment.clone()))?;
        let executable = |line| {
            serde_json::from_str::<Value>(line).ok()?["executable"].as_str().map(PathBuf::from)
        };
        Ok(Self {
            path: messages.lines().find_map(executable).context("cargo built no binary")?,
            environment,
        })
    }

    pub fn command(&self, action: &str) -> Command {
        let mut command = Command::new(&self.path);
        command.envs(self.environment.clone()).arg(action);
        command
    }
}

/// The cargo that started xtask, in the workspace.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(workspace());
    // Build scripts watch some of the variables that describe xtask's own package.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// A folder for xtask's own files, beside cargo's.
pub fn scratch(name: &str) -> Result<PathBuf> {
    let xtask = env::current_exe()?;
    Ok(xtask.ancestors().nth(2).context("xtask is not in a target folder")?.join(name))
}
