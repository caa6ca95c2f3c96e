//! Python environments: the user's, and one of xtask's own.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::{build, output_of, workspace};

pub const TORCH: &str = "torch==2.9.0";
const SYSTEM: &str = if cfg!(windows) { "python" } else { "python3" };
const IN_ENVIRONMENT: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };

/// The interpreter of the virtual environment that is active, else the first on the path, as conda's is.
pub fn active() -> PathBuf {
    std::env::var_os("VIRTUAL_ENV")
        .map_or(SYSTEM.into(), |folder| Path::new(&folder).join(IN_ENVIRONMENT))
}

pub struct Python(PathBuf);

impl Python {
    /// The interpreter that `TWEEDIE_PYTHON` names, else one in the target folder with `packages`.
    pub fn with(packages: &[&str]) -> Result<Self> {
        if let Some(own) = std::env::var_os("TWEEDIE_PYTHON") {
            return Ok(Self(own.into()));
        }
        let folder = build::scratch("python")?;
        let marker = |package: &str| folder.join(format!("installed-{package}"));
        let python = folder.join(IN_ENVIRONMENT);
        let missing: Vec<_> = packages.iter().filter(|package| !marker(package).exists()).collect();
        if !missing.is_empty() {
            eprintln!("installing {missing:?} into {}", folder.display());
            output_of(Command::new(SYSTEM).args(["-m", "venv"]).arg(&folder))?;
            output_of(
                Command::new(&python)
                    .args(["-m", "pip", "install", "--disable-pip-version-check"])
                    .args(&missing),
            )?;
            missing.into_iter().try_for_each(|package| std::fs::write(marker(package), ""))?;
        }
        Ok(Self(python))
    }

    /// Unpacks wheels into `folder`, apart from any environment.
    pub fn install_into(folder: &Path, packages: &[&str]) -> Result<()> {
        eprintln!("installing {packages:?} into {}", folder.display());
        let arguments = [
            "-m",
            "pip",
            "install",
            "--disable-pip-version-check",
            "--no-deps",
            "--upgrade",
            "--target",
        ];
        output_of(Command::new(Self::with(&["pip"])?.0).args(arguments).arg(folder).args(packages))
            .map(drop)
    }

    pub fn interpreter(&self) -> &Path {
        &self.0
    }

    /// Runs a script from `tests/oracle`.
    pub fn script(&self, name: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.arg(workspace().join("tests/oracle").join(name));
        command
    }
}

/// The folder of a libtorch that burn can use: the one in `LIBTORCH`, else that of a PyTorch 2.9 on
/// this machine, with CUDA if that is wanted, else that of one which is installed now.
pub fn libtorch(cuda: bool) -> Result<PathBuf> {
    // It finds the package without importing it, which would take seconds.
    const FIND: &str = "import importlib.metadata as m; t = m.distribution('torch'); \
                        assert t.version.startswith('2.9.0'); print(t.locate_file('torch'))";
    let ask = |python: &Path| {
        let output = Command::new(python).args(["-c", FIND]).output().ok()?;
        output
            .status
            .success()
            .then(|| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()))
    };
    let has_cuda = |folder: &Path| {
        ["libtorch_cuda.so", "torch_cuda.dll"]
            .iter()
            .any(|name| folder.join("lib").join(name).exists())
    };
    let suits = |folder: &PathBuf| !cuda || has_cuda(folder);
    match std::env::var_os("LIBTORCH")
        .map(PathBuf::from)
        .or_else(|| ask(Path::new(SYSTEM)).filter(suits))
    {
        Some(folder) => Ok(folder),
        None if cuda && !cfg!(all(target_os = "linux", target_arch = "x86_64")) => bail!(
            "PyPI's PyTorch has no CUDA on this system: install {TORCH} with CUDA from pytorch.org, or set LIBTORCH"
        ),
        None => {
            ask(&Python::with(&[TORCH])?.0).with_context(|| format!("that Python lacks {TORCH}"))
        }
    }
}
