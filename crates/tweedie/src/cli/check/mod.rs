//! The `check` command: whether this very binary is right on its device, and how fast it is there.

mod accuracy;
mod speed;

use std::path::Path;

use tweedie_data::staging_folder;

use crate::{Config, Error, Result, Workbench};

pub fn run(
    workbench: &Workbench,
    config: &Config,
    python: Option<&Path>,
    network: Option<&Path>,
) -> Result<()> {
    let (device, scratch) = (config.experiment.device()?, staging_folder(&config.paths.root)?);
    let (os, chip) = (std::env::consts::OS, std::env::consts::ARCH);
    let version = env!("CARGO_PKG_VERSION");
    println!("Tweedie {version} on {os} {chip}, device {device}: {}", device.description()?);
    let is_right = accuracy::check(workbench, config, device, scratch.path())?;
    let race = |python| speed::check(workbench, config, device, python, network, scratch.path());
    match python.map_or(Ok(true), race)? && is_right {
        true => Ok(()),
        false => Err(Error::model("the check did not pass")),
    }
}
