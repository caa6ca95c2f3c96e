//! Finds the shipped configs, the oracle and its fixtures, and the commit that runs will record.

use std::path::Path;
use std::process::Command;

fn main() {
    // A published crate holds a copy of each folder. A checkout holds a link, unless it is on a
    // system without links.
    let find = |link, original| if Path::new(link).is_dir() { link } else { original };
    let configs = find("configs", "../../configs");
    println!("cargo::rustc-env=TWEEDIE_CONFIGS={configs}");
    println!("cargo::rerun-if-changed={configs}");
    println!("cargo::rustc-env=TWEEDIE_ORACLE={}", find("oracle", "../../tests/oracle"));
    println!(
        "cargo::rustc-env=TWEEDIE_FIXTURES={}",
        find("fixtures", "../../tests/fixtures/oracle")
    );

    // A published crate may be unpacked inside somebody else's repository.
    let published = std::fs::read_to_string(".cargo_vcs_info.json").ok();
    let recorded =
        published.and_then(|json| Some(json.split("\"sha1\"").nth(1)?.split('"').nth(1)?.into()));
    if let Some(commit) = recorded.or_else(|| git(&["rev-parse", "HEAD"])) {
        println!("cargo::rustc-env=TWEEDIE_COMMIT={commit}");
    }
    let log = git(&["rev-parse", "--git-path", "logs/HEAD"]);
    if let Some(log) = log.filter(|log| Path::new(log).exists()) {
        println!("cargo::rerun-if-changed={log}");
    }
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
