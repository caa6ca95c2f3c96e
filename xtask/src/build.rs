//! Builds the `tweedie` binary for a back end.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{cuda, output_of, package, python, workspace};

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
    /// Any GPU, for the closed forms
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

    /// Whether it is a device, and not just a library for networks.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Wgpu)
    }

    /// The variables that both building and running need.
    pub fn environment(self, networks: bool) -> Result<Environment> {
        let (mut environment, mut libraries) = (Environment::new(), Vec::new());
        if !self.is_gpu() {
            environment.push(("TWEEDIE_BACKEND", self.name().into()));
        }
        let mut wheels = listed("TWEEDIE_CUDA");
        if self.links_libtorch(networks) {
            let libtorch = python::libtorch(self == Self::Cuda)?;
            libraries.push(libtorch.join("lib"));
            wheels.push(libtorch.with_file_name("nvidia"));
            environment.push(("LIBTORCH", libtorch.into()));
        }
        if self == Self::Cuda {
            libraries.push(cuda::nvrtc()?);
            wheels.push(cuda::wheels()?);
            environment.push(("TWEEDIE_CUDA", env::join_paths(wheels)?));
        }
        if !libraries.is_empty() {
            let search = match env::consts::OS {
                "windows" => "PATH",
                "macos" => "DYLD_LIBRARY_PATH",
                _ => "LD_LIBRARY_PATH",
            };
            environment.push((search, env::join_paths([libraries, listed(search)].concat())?));
        }
        Ok(environment)
    }

    fn links_libtorch(self, networks: bool) -> bool {
        networks && matches!(self, Self::Tch | Self::Cuda)
    }
}

fn listed(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).iter().flat_map(env::split_paths).collect()
}

/// A built `tweedie` command. The next build puts another in its place.
pub struct Tweedie {
    program: PathBuf,
    /// What the program runs, if it is Python.
    package: Option<PathBuf>,
    environment: Environment,
}

impl Tweedie {
    /// With optimisations, and with networks only if there is a back end for them.
    pub fn build(backend: Option<Backend>) -> Result<Self> {
        Self::build_for(backend.unwrap_or_default(), backend.is_some())
    }

    pub fn build_for(backend: Backend, networks: bool) -> Result<Self> {
        let backend = if networks || backend.is_gpu() { backend } else { Backend::Cpu };
        let environment = backend.environment(networks)?;
        let mut cargo = cargo();
        cargo.args(["build", "--release", "--package=tweedie", "--bin=tweedie"]);
        cargo.args((!networks).then_some("--no-default-features"));
        cargo.args((backend != Backend::Cpu).then(|| format!("--features={}", backend.name())));
        cargo.args(backend.links_libtorch(networks).then_some("--features=tch"));
        let name = format!("tweedie{}", env::consts::EXE_SUFFIX);
        let built = artifacts(cargo.envs(environment.clone()))?
            .into_iter()
            .rfind(|path| path.ends_with(&name));
        let built =
            Self { program: built.context("cargo built no binary")?, package: None, environment };
        // The binary knows what suits the card, and names this variable if it finds nothing that does.
        if backend == Backend::Cuda
            && output_of(built.command("list").arg("devices"))?.contains("TWEEDIE_CUDA")
        {
            cuda::install()?;
        }
        Ok(built)
    }

    /// The command of the Python package, in the active environment.
    pub fn in_python(networks: bool) -> Result<Self> {
        let package = Some(package::assemble(networks)?);
        Ok(Self { program: python::active(), package, environment: Environment::new() })
    }

    pub fn command(&self, action: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.envs(self.environment.clone()).args(&self.package).arg(action);
        command
    }
}

/// The files that a cargo `build` makes.
pub fn artifacts(build: &mut Command) -> Result<Vec<PathBuf>> {
    let messages = output_of(build.arg("--message-format=json-render-diagnostics"))?;
    let files = |line| {
        let mut message: Value = serde_json::from_str(line).ok()?;
        serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take()).ok()
    };
    Ok(messages.lines().filter_map(files).flatten().collect())
}

/// The cargo that started xtask, in the workspace.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    forget_this_package(cargo.current_dir(workspace()));
    cargo
}

/// Build scripts watch some of the variables that describe xtask's own package.
pub fn forget_this_package(command: &mut Command) {
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
}

/// A folder for xtask's own files, beside cargo's.
pub fn scratch(name: &str) -> Result<PathBuf> {
    let xtask = env::current_exe()?;
    Ok(xtask.ancestors().nth(2).context("xtask is not in a target folder")?.join(name))
}
