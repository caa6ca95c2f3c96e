//! `cargo xtask new-denoiser`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Models that have no folder of configs, and the one package whose folder is not under `crates`.
const RESERVED: [&str; 2] = ["mlp", "tests"];

/// What a new denoiser starts from.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Kind {
    /// The optimal denoiser, on the fast table
    #[default]
    Fast,
    /// A mask around each pixel, on the fast table
    Local,
    /// The optimal denoiser in plain ndarray, which is slow but can become anything
    Plain,
}

/// Writes the crate and its config, and registers it. Every check comes before the first write.
pub fn new_denoiser(workspace: &Path, name: &str, kind: Kind) -> Result<()> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c);
    ensure!(
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(allowed)
            && name.len() <= 40,
        "`{name}` will not do: use up to 40 lower-case letters, digits, _ and -, starting with a letter"
    );
    let identifier = name.replace('-', "_");
    let mut taken = Vec::from(RESERVED.map(String::from));
    for folder in ["crates", "configs"] {
        for entry in workspace.join(folder).read_dir()? {
            taken.push(
                entry?.path().file_stem().unwrap_or_default().to_string_lossy().replace('-', "_"),
            );
        }
    }
    ensure!(!taken.contains(&identifier), "`{name}` is taken by a model, a crate or a config");

    let fill =
        |path: String, template: &str| (workspace.join(path), template.replace("{{name}}", name));
    let add_line = |path: &str, after: &str, line: String| {
        let path = workspace.join(path);
        let mut text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
        let end = text.find(after).and_then(|start| Some(start + text[start..].find('\n')?));
        text.insert_str(
            end.with_context(|| format!("{} lacks `{after}`", path.display()))? + 1,
            &(line + "\n"),
        );
        anyhow::Ok((path, text))
    };
    let version = env!("CARGO_PKG_VERSION");
    let source = match kind {
        Kind::Fast => include_str!("../template/fast.rs"),
        Kind::Local => include_str!("../template/local.rs"),
        Kind::Plain => include_str!("../template/plain.rs"),
    };
    let files = [
        fill(format!("crates/{name}/Cargo.toml"), include_str!("../template/manifest.toml")),
        fill(format!("crates/{name}/src/lib.rs"), source),
        fill(
            format!("configs/{name}/quickstart.yaml"),
            include_str!("../template/quickstart.yaml"),
        ),
        add_line(
            "Cargo.toml",
            "tweedie-schedule =",
            format!("tweedie-{name} = {{ path = \"crates/{name}\", version = \"{version}\" }}"),
        )?,
        add_line(
            "crates/tweedie/Cargo.toml",
            "tweedie-schedule.workspace",
            format!("tweedie-{name}.workspace = true"),
        )?,
        add_line(
            "crates/tweedie/src/models.rs",
            "tweedie_locality::register",
            format!("    tweedie_{identifier}::register(&mut registry);"),
        )?,
    ];
    for (path, text) in files {
        fs::create_dir_all(path.parent().unwrap_or(workspace))?;
        fs::write(&path, text).with_context(|| path.display().to_string())?;
    }
    Ok(())
}
