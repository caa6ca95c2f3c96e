//! The command line: the only part of Tweedie that prints.

mod args;
mod check;
mod completions;
mod list;
mod slurm;
mod terminal;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;

use self::args::{Command, RunArgs};
use self::terminal::Terminal;
use crate::{Config, Error, Failure, Registry, Result, Run, Workbench};

/// The exit statuses that tell xtask to build again: with the networks, and for Python.
const NEEDS_NETWORKS: u8 = 3;
const NEEDS_PYTHON: u8 = 4;

/// The whole `tweedie` command, offering the models in `registry`.
pub fn main(registry: &Registry) -> ExitCode {
    let mut workbench = Workbench::new(registry);
    // A program with models of its own goes by its own name.
    if let Some(name) =
        std::env::args_os().next().map(PathBuf::from).as_deref().and_then(Path::file_stem)
    {
        workbench.program.name = name.to_string_lossy().into();
    }
    main_with(workbench, std::env::args_os().skip(1)).into()
}

/// The same for a given `workbench`, and the `arguments` that follow the program's name. Returns the exit status.
pub fn main_with(workbench: Workbench, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let words = [workbench.program.name.clone().into()].into_iter().chain(arguments);
    let command = match Command::try_parse_from(words) {
        Ok(command) => command,
        Err(advice) => {
            let _ = advice.print();
            return advice.exit_code() as u8;
        }
    };
    match execute(command, workbench.with_progress(Arc::new(Terminal))) {
        Ok(Printed { text, failures }) => {
            for Failure { name, cause } in &failures {
                eprintln!("error: run `{name}` failed: {}", one_line(cause));
            }
            // The work is done, so a reader that has gone away is no failure.
            let _ = std::io::stdout().write_all(text.as_bytes());
            u8::from(!failures.is_empty())
        }
        Err(error) => {
            let status = match error {
                Error::NotBuiltIn { feature: "python", .. } => NEEDS_PYTHON,
                Error::NotBuiltIn { .. } => NEEDS_NETWORKS,
                _ => 1,
            };
            if status == 1 || std::env::var_os("TWEEDIE_WILL_REBUILD").is_none() {
                eprintln!("error: {}", one_line(&error.to_string()));
            }
            status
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

fn execute(command: Command, workbench: Workbench) -> Result<Printed> {
    let registry = workbench.registry;
    Ok(match command {
        Command::Run { config, how } => run(workbench, &config.load_or("quickstart")?, &how)?,
        Command::Denoise { config, input, timestep, output } => {
            workbench.denoise(&config.load_or("defaults")?, &input, timestep, &output)?;
            format!("{}\n", output.display()).into()
        }
        Command::Score { config, input, against } => {
            workbench.score(&config.load_or("defaults")?, &input, against.as_deref())?.into()
        }
        Command::Export { config, output } => {
            workbench.export(&config.load_or("defaults")?, &output)?;
            format!("{}\n", output.display()).into()
        }
        Command::Train { config } => workbench.train(&config.load_or("defaults")?)?.into(),
        Command::Check { config, python, network } => {
            check::run(
                &workbench,
                &config.load_or("defaults")?,
                python.as_deref(),
                network.as_deref(),
            )?;
            String::new().into()
        }
        Command::List { topic } => list::text(registry, topic.as_deref())?.into(),
        Command::Completions { shell } => {
            completions::text(shell, &workbench.program.name, registry).into()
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
