//! Builds the Python package for the active environment.

use std::env::consts;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus};

use anyhow::{Context, Result};

use crate::{build, python, workspace};

const NAME: &str = "tweedie_diffusion";

/// Installs it, in place of any version that the environment has.
pub fn install(networks: bool) -> Result<ExitStatus> {
    let python = python::active();
    let mut pip = Command::new(&python);
    build::forget_this_package(&mut pip);
    pip.args(["-m", "pip", "install", "--disable-pip-version-check", "--verbose"]).arg(workspace());
    pip.args((!networks).then_some("--config-settings=build-args=--no-default-features"));
    pip.status().with_context(|| format!("cannot start {}", python.display()))
}

/// Puts it together in the target folder, and returns its folder. The environment is left as it is.
pub fn assemble(networks: bool) -> Result<PathBuf> {
    let mut cargo = build::cargo();
    cargo.args(["build", "--release", "--package=tweedie-python", "--features=cuda"]);
    cargo.args((!networks).then_some("--no-default-features"));
    cargo.env("PYO3_PYTHON", python::active()).env("PYO3_BUILD_EXTENSION_MODULE", "1");
    let built = build::artifacts(&mut cargo)?.into_iter().rfind(|path| {
        path.ends_with(format!("{}_native{}", consts::DLL_PREFIX, consts::DLL_SUFFIX))
    });

    let folder =
        build::scratch(if networks { "assembled-with-networks" } else { "assembled" })?.join(NAME);
    fs::create_dir_all(&folder)?;
    let module = if cfg!(windows) { "_native.pyd" } else { "_native.abi3.so" };
    replace(&built.context("cargo built no library")?, &folder.join(module))?;
    for entry in workspace().join("crates/python").join(NAME).read_dir()? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "py") {
            replace(&entry.path(), &folder.join(entry.file_name()))?;
        }
    }
    Ok(folder)
}

/// Other commands may be running from the old `copy`, so it is never written to.
fn replace(original: &Path, copy: &Path) -> Result<()> {
    let staged = build::scratch(&format!("staged-{}", process::id()))?;
    let done = fs::copy(original, &staged).and_then(|_| fs::rename(&staged, copy));
    done.with_context(|| copy.display().to_string())
}
