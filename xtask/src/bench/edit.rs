//! How long a new denoiser's author waits after an edit.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use super::harness::{heading, medians};
use crate::{build, output_of, scaffold, workspace};

const NAME: &str = "benched";

/// It works in a copy of this checkout, which shares its target folder.
pub fn run(repeats: usize) -> Result<()> {
    let copy = build::scratch("copy")?;
    copy_checkout(&copy)?;
    scaffold::new_denoiser(&copy, NAME, scaffold::Kind::default())?;
    let (source, target) = (copy.join(format!("crates/{NAME}/src/lib.rs")), build::scratch("")?);
    let seconds = |line: &str| {
        let start = Instant::now();
        output_of(
            build::cargo()
                .current_dir(&copy)
                .env("CARGO_TARGET_DIR", &target)
                .args(line.split(' ')),
        )?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    let round = || {
        edit(&source)?;
        Ok([
            seconds(&format!("test --quiet --package=tweedie-{NAME}"))?,
            seconds(&format!("xtask experiment {NAME}/quickstart --fresh"))?,
        ])
    };
    round()?;
    let [tests, experiment] = medians(repeats, round)?;
    heading(&["after an edit", "its tests", "its experiment"]);
    println!("| a scaffolded denoiser | {tests:.1} s | {experiment:.1} s |");
    Ok(())
}

/// Changes the formula's code, but not its value.
fn edit(source: &Path) -> Result<()> {
    Ok(fs::write(
        source,
        fs::read_to_string(source)?.replace("temperature.get()", "temperature.get().abs()"),
    )?)
}

/// Files keep their times, so cargo builds nothing twice.
fn copy_checkout(copy: &Path) -> Result<()> {
    if copy.exists() {
        fs::remove_dir_all(copy)?;
    }
    let list = "ls-files -z --cached --others --exclude-standard".split(' ');
    for name in output_of(Command::new("git").current_dir(workspace()).args(list))?.split('\0') {
        let (from, to) = (workspace().join(name), copy.join(name));
        if from.is_file() {
            fs::create_dir_all(to.parent().unwrap_or(copy))?;
            fs::copy(&from, &to)?;
            fs::File::options().write(true).open(to)?.set_modified(from.metadata()?.modified()?)?;
        }
    }
    Ok(())
}
