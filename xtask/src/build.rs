//! Builds the `tweedie` binary for a back end.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{cuda, output_of, python, workspace};

/// What to compute on.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Backend {
    /// burn-flex, in pure Rust
    #[default]
    Cpu,
    /// burn-ndarray, in pure Rust
    Ndarray,
    /// burn-tch, on PyTorch's own library
    Tch,
    /// An NVIDIA GPU, for every model
    Cuda,
    /// Any GPU, for the patch methods
    Wgpu,
}

type Environment = Vec<(&'static str, OsString)>;

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Ndarray => "ndarray",
            Self::Tch => "tch",
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
        }
    }

    /// Whether it is a device for all models, and not just a library for networks.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Wgpu)
    }

    /// The variables that both building and running need.
    pub fn environment(self) -> Result<Environment> {
        let mut environment = Environment::new();
        if !self.is_gpu() {
            environment.push(("TWEEDIE_BACKEND", self.name().into()));
        }
        if matches!(self, Self::Tch | Self::Cuda) {
            let libtorch = python::libtorch(self == Self::Cuda)?;
            let mut libraries = vec![libtorch.join("lib")];
            if self == Self::Cuda {
                let toolkit = cuda::toolkit()?;
                libraries.push(toolkit.libraries);
                environment.push(("CUDA_PATH", toolkit.root.into()));
            }
            let search = match env::consts::OS {
                "windows" => "PATH",
                "macos" => "DYLD_LIBRARY_PATH",
                _ => "LD_LIBRARY_PATH",
            };
            libraries.extend(env::var_os(search).iter().flat_map(env::split_paths));
            environment.push((search, env::join_paths(libraries)?));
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
        Self::build_for(backend.unwrap_or_default(), backend.is_some())
    }

    pub fn build_for(backend: Backend, networks: bool) -> Result<Self> {
        let backend = if networks || backend.is_gpu() { backend } else { Backend::Cpu };
        let environment = backend.environment()?;
        let mut cargo = cargo();
        cargo.args([
            "build",
            "--release",
            "--package=tweedie",
            "--message-format=json-render-diagnostics",
        ]);
        cargo.args((!networks).then_some("--no-default-features"));
        cargo.args((backend != Backend::Cpu).then(|| format!("--features={}", backend.name())));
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
