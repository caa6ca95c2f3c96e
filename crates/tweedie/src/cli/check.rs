//! The `check` command, which has PyTorch judge this very binary on its device.

use std::path::Path;
use std::process::Command;

use tweedie_data::{AtPath, staging_folder};

use crate::output::write;
use crate::{Config, Error, Result, Workbench};

const SCRIPTS: [(&str, &str); 2] = [
    (
        "check_device.py",
        include_str!(concat!("../../", env!("TWEEDIE_ORACLE"), "/check_device.py")),
    ),
    ("reference.py", include_str!(concat!("../../", env!("TWEEDIE_ORACLE"), "/reference.py"))),
];

pub fn run(
    workbench: &Workbench,
    config: &Config,
    python: &Path,
    network: Option<&Path>,
) -> Result<()> {
    let device = config.experiment.device()?;
    let scratch = staging_folder(&config.paths.root)?;
    let (folder, data) = (scratch.path(), scratch.path().join("images.npy"));
    workbench.export(config, &data)?;
    SCRIPTS.iter().try_for_each(|(name, text)| write(&folder.join(name), text))?;

    let mut command = Command::new(python);
    command.arg(folder.join(SCRIPTS[0].0)).arg(format!("--device={device}"));
    command.arg("--tweedie").args(workbench.program.command(workbench.program.code()?));
    command.arg("--data").arg(data).arg("--root").arg(folder);
    command.args(network.into_iter().flat_map(|network| ["--network".as_ref(), network]));
    let passed = command.status().at(python)?.success();
    if passed { Ok(()) } else { Err(Error::model("the check did not pass")) }
}
