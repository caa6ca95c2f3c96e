//! Has PyTorch time itself beside this program, by scripts that the program carries.

use std::path::Path;
use std::process::Command;

use tweedie_data::AtPath;

use crate::output::write;
use crate::{Config, Device, Result, Workbench};

const SCRIPTS: [(&str, &str); 2] = [
    (
        "check_device.py",
        include_str!(concat!("../../../", env!("TWEEDIE_ORACLE"), "/check_device.py")),
    ),
    ("reference.py", include_str!(concat!("../../../", env!("TWEEDIE_ORACLE"), "/reference.py"))),
];

/// Returns whether every error was within the tolerance.
pub fn check(
    workbench: &Workbench,
    config: &Config,
    device: Device,
    python: &Path,
    network: Option<&Path>,
    folder: &Path,
) -> Result<bool> {
    let data = folder.join("images.npy");
    workbench.export(config, &data)?;
    SCRIPTS.iter().try_for_each(|(name, text)| write(&folder.join(name), text))?;

    let mut command = Command::new(python);
    command.arg(folder.join(SCRIPTS[0].0)).arg(format!("--device={device}"));
    command.arg("--tweedie").args(workbench.program.command(workbench.program.code()?));
    command.arg("--data").arg(data).arg("--root").arg(folder);
    command.args(network.into_iter().flat_map(|network| ["--network".as_ref(), network]));
    Ok(command.status().at(python)?.success())
}
