//! Submits an experiment's shards as a Slurm job array, and a job that merges them.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use tweedie_data::{AtPath, staging_folder, write_whole};

use super::args::RunArgs;
use crate::output::create_folder;
use crate::program::files_at;
use crate::{Config, Error, Result, Workbench};

/// Slurm's default limit on an array.
const MOST_BY_DEFAULT: usize = 1000;

/// Returns what to print, with the experiment's folder as the last line.
pub fn submit(workbench: &Workbench, config: &Config, how: &RunArgs) -> Result<String> {
    // Without Slurm, no folder should be left behind.
    sbatch(Command::new("sbatch").arg("--version"))?;
    let (folder, runs) = workbench.prepare(config)?;
    let shards = how.shards.map_or(runs.min(MOST_BY_DEFAULT), usize::from);
    let whole = absolute(&folder).at(&folder)?;
    let (scripts, program) = (whole.join("slurm"), &workbench.program);
    let script = script(&whole, program.command(copy_of(&program.code()?, &scripts)?))?;
    // Slurm expands % in all of a log's path, and drops backslashes.
    let logs = text(&scripts)?.replace('%', "%%");
    if logs.contains('\\') {
        return Err("Slurm cannot write logs to a path with a backslash").at(&folder)?;
    }
    let submit = |name: &str, ending: &str, log: &str, option: String| {
        let path = scripts.join(name).with_extension("sh");
        write_whole(&path, |file| writeln!(file, "{script}{ending}").at(&path))?;
        let mut command = Command::new("sbatch");
        command.args([
            "--parsable",
            &format!("--job-name=tweedie-{name}"),
            &format!("--output={logs}/{log}"),
        ]);
        let printed = sbatch(command.args(&how.sbatch).arg(option).arg(path))?;
        // On a federation, a cluster's name follows the number.
        Ok::<_, Error>(printed.trim().split(';').next().unwrap_or_default().to_owned())
    };
    let ending = format!(" --shard \"$SLURM_ARRAY_TASK_ID/{shards}\"");
    let array = submit("shards", &ending, "shard-%a.log", format!("--array=0-{}", shards - 1))?;
    // It runs after failed shards too, to do their work and report what still fails.
    let merge = submit("merge", "", "merge.log", format!("--dependency=afterany:{array}"))?;
    Ok(format!(
        "Submitted {shards} shards as job {array}, and their merge as job {merge}, for\n{}\n",
        folder.display()
    ))
}

/// The next build replaces the original, perhaps while jobs are still queued.
fn copy_of(code: &Path, scripts: &Path) -> Result<PathBuf> {
    let (parent, name) = (code.parent().unwrap_or(code), code.file_name().unwrap_or_default());
    let copy = scripts.join(name);
    // The folder's key covers the program, so a copy that is there is the same, and may be running.
    if !copy.exists() {
        let staging = staging_folder(scripts)?;
        for file in files_at(code)? {
            let staged = staging.path().join(file.strip_prefix(parent).at(&file)?);
            create_folder(staged.parent().unwrap_or(&staged))?;
            fs::copy(&file, &staged).at(&copy)?;
        }
        fs::rename(staging.path().join(name), &copy).at(&copy)?;
    }
    Ok(copy)
}

/// It runs the saved config, so later edits to the user's own configs do not reach queued jobs.
fn script(folder: &Path, command: Vec<OsString>) -> Result<String> {
    let quote =
        |path: PathBuf| Ok::<_, Error>(shlex::try_quote(text(&path)?).at(&path)?.into_owned());
    let here = quote(std::env::current_dir().at("the working folder")?)?;
    let command: Vec<_> =
        command.into_iter().map(|word| quote(word.into())).collect::<Result<_>>()?;
    let config = quote(folder.join("config.yaml"))?;
    Ok(format!("#!/bin/sh\ncd {here} || exit\nexec {} run --config {config}", command.join(" ")))
}

fn text(path: &Path) -> Result<&str> {
    Ok(path.to_str().ok_or("a batch script needs paths in UTF-8").at(path)?)
}

fn sbatch(command: &mut Command) -> Result<String> {
    let fail = |cause: String| Error::setting("--slurm", cause);
    let output = command.output().map_err(|error| fail(format!("cannot start sbatch: {error}")))?;
    if !output.status.success() {
        return Err(fail(String::from_utf8_lossy(&output.stderr).trim().into()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
