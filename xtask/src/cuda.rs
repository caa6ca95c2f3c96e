//! NVRTC and cuBLAS from NVIDIA's wheels, for a machine that has none that suit it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::python::Python;
use crate::{build, output_of};

/// The `nvidia` folder of the wheels that [`install`] brings.
pub fn wheels() -> Result<PathBuf> {
    Ok(build::scratch("cuda")?.join("nvidia"))
}

/// The folder that holds their NVRTC.
pub fn nvrtc() -> Result<PathBuf> {
    Ok(wheels()?.join("cuda_nvrtc").join(if cfg!(windows) { "bin" } else { "lib" }))
}

/// Installs the newest that the driver accepts, since it refuses what a newer NVRTC writes.
pub fn install() -> Result<()> {
    let report = output_of(&mut Command::new("nvidia-smi"))?;
    let limit =
        first_refused(&report).context("nvidia-smi does not say which CUDA the driver is for")?;
    install_these(&[
        &format!("nvidia-cuda-nvrtc-cu12<{limit}"),
        &format!("nvidia-cublas-cu12<{limit}"),
    ])
}

/// Installs only an NVRTC that knows every card which the tests compile for.
pub fn install_for_tests() -> Result<()> {
    let is_there = nvrtc()?.join("libnvrtc-builtins.so.12.8").exists();
    if is_there { Ok(()) } else { install_these(&["nvidia-cuda-nvrtc-cu12==12.8.93"]) }
}

fn install_these(packages: &[&str]) -> Result<()> {
    Python::install_into(&build::scratch("cuda")?, packages)?;
    // `cudarc` tries this name first, and would otherwise find a toolkit's.
    if cfg!(target_os = "linux") {
        fs::hard_link(nvrtc()?.join("libnvrtc.so.12"), nvrtc()?.join("libnvrtc.so"))?;
    }
    Ok(())
}

/// The version after the one that `nvidia-smi` reports.
fn first_refused(report: &str) -> Option<String> {
    let version = report.split_once("CUDA Version:")?.1.split_whitespace().next()?;
    let (major, minor) = version.split_once('.')?;
    Some(format!("{major}.{}", minor.parse::<u32>().ok()? + 1))
}

#[test]
fn wheels_are_no_newer_than_the_driver() {
    let report = "| NVIDIA-SMI 550.54.15    Driver Version: 550.54.15    CUDA Version: 12.4     |";
    assert_eq!(first_refused(report).as_deref(), Some("12.5"));
    assert_eq!(first_refused("CUDA Version: N/A"), None);
}
