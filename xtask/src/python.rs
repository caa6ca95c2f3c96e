//! A Python environment of xtask's own.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{build, output_of, workspace};

pub const TORCH: &str = "torch==2.9.0";

pub struct Python(PathBuf);

impl Python {
    /// The interpreter that `TWEEDIE_PYTHON` names, else one in the target folder with `packages`.
    pub fn with(packages: &[&str]) -> Result<Self> {
        if let Some(own) = std::env::var_os("TWEEDIE_PYTHON") {
            return Ok(Self(own.into()));
        }
        let folder = build::scratch("python")?;
        let (system, inner) = if cfg!(windows) {
            ("python", "Scripts/python.exe")
        } else {
            ("python3", "bin/python")
        };
        let marker = |package: &str| folder.join(format!("installed-{package}"));
        let python = folder.join(inner);
        let missing: Vec<_> = packages.iter().filter(|package| !marker(package).exists()).collect();
        if !missing.is_empty() {
            eprintln!("installing {missing:?} into {}", folder.display());
            output_of(Command::new(system).args(["-m", "venv"]).arg(&folder))?;
            output_of(
                Command::new(&python)
                    .args(["-m", "pip", "install", "--disable-pip-version-check"])
                    .args(&missing),
            )?;
            missing.into_iter().try_for_each(|package| std::fs::write(marker(package), ""))?;
        }
        Ok(Self(python))
    }

    /// Runs a script from `tests/oracle`.
    pub fn script(&self, name: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.arg(workspace().join("tests/oracle").join(name));
        command
    }
}
