//! The command line: the only part of Tweedie that prints.

mod args;
mod check;
mod completions;
mod list;
mod slurm;
mod terminal;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;

use self::args::{Command, RunArgs};
use self::terminal::Terminal;
use crate::{Config, Error, Failure, Registry, Result, Run, Workbench};

/// The exit status that tells xtask to build again with the networks.
const NOT_BUILT_IN: u8 = 3;

/// The whole `tweedie` command, offering the models in `registry`.
pub fn main(registry: &Registry) -> ExitCode {
    match execute(Command::parse(), registry) {
        Ok(Printed { text, failures }) => {
            for Failure { name, cause } in &failures {
                eprintln!("error: run `{name}` failed: {}", one_line(cause));
            }
            // The work is done, so a reader that has gone away is no failure.
            let _ = std::io::stdout().write_all(text.as_bytes());
            ExitCode::from(u8::from(!failures.is_empty()))
        }
        Err(error) => {
            let rebuild = matches!(error, Error::NotBuiltIn { .. });
            if !(rebuild && std::env::var_os("TWEEDIE_WILL_REBUILD").is_some()) {
                eprintln!("error: {}", one_line(&error.to_string()));
            }
            ExitCode::from(if rebuild { NOT_BUILT_IN } else { 1 })
        }
    }
}

fn one_line(text: &str) -> String {
    Vec::from_iter(text.lines()).join(" ")
}

/// What a command has to say when it ends.
struct Printed {
    /// For standard output.
    text: String,
    failures: Vec<Failure>,
}

impl From<String> for Printed {
    fn from(text: String) -> Self {
        Self { text, failures: Vec::new() }
    }
}

/// The tables, the report, and the folder as the last line.
impl From<Run> for Printed {
    fn from(Run { summary, report, folder, failures, .. }: Run) -> Self {
        let report = report.map(|path| format!("report: {}\n", path.display())).unwrap_or_default();
        Self { text: format!("{summary}{report}{}\n", folder.display()), failures }
    }
}

fn execute(command: Command, registry: &Registry) -> Result<Printed> {
    let mut workbench = Workbench::new(registry).with_progress(Arc::new(Terminal));
    // A program with models of its own goes by its own name.
    if let Some(name) =
        std::env::args_os().next().map(PathBuf::from).as_deref().and_then(Path::file_stem)
    {
        workbench.program = name.to_string_lossy().into();
    }
    Ok(match command {
        Command::Run { config, how } => run(workbench, &config.load_or("quickstart")?, &how)?,
        Command::Denoise { config, input, timestep, output } => {
            workbench.denoise(&config.load_or("defaults")?, &input, timestep, &output)?;
            format!("{}\n", output.display()).into()
        }
        Command::Export { config, output } => {
            workbench.export(&config.load_or("defaults")?, &output)?;
            format!("{}\n", output.display()).into()
        }
        Command::Train { config } => workbench.train(&config.load_or("defaults")?)?.into(),
        Command::Check { config, python, network } => {
            check::run(&workbench, &config.load_or("defaults")?, &python, network.as_deref())?;
            String::new().into()
        }
        Command::List { topic } => list::text(registry, topic.as_deref())?.into(),
        Command::Completions { shell } => {
            completions::text(shell, &workbench.program, registry).into()
        }
    })
}

fn run(workbench: Workbench, config: &Config, how: &RunArgs) -> Result<Printed> {
    if how.dry_run {
        workbench.dry_run(config, how.shard).map(Printed::from)
    } else if how.slurm {
        slurm::submit(&workbench, config, how).map(Printed::from)
    } else if let Some(shard) = how.shard {
        let (folder, failures) = workbench.run_shard(config, shard)?;
        let advice = "When every shard has ended, the same command without --shard merges them in";
        Ok(Printed { text: format!("{advice}\n{}\n", folder.display()), failures })
    } else {
        workbench.resuming(!how.fresh).run(config).map(Printed::from)
    }
}
