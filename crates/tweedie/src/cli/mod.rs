//! The command line: the only part of Tweedie that prints.

mod args;
mod check;
mod list;
mod terminal;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;

use self::args::Command;
use self::terminal::Terminal;
use crate::{Error, Registry, Result, Run, Workbench};

/// The exit status that tells xtask to build again with the networks.
const NOT_BUILT_IN: u8 = 3;

/// The whole `tweedie` command, offering the models in `registry`.
pub fn main(registry: &Registry) -> ExitCode {
    match execute(Command::parse(), registry) {
        Ok(text) => {
            // The work is done, so a reader that has gone away is no failure.
            let _ = std::io::stdout().write_all(text.as_bytes());
            ExitCode::SUCCESS
        }
        Err(error) => {
            let rebuild = matches!(error, Error::NotBuiltIn { .. });
            if !(rebuild && std::env::var_os("TWEEDIE_WILL_REBUILD").is_some()) {
                eprintln!("error: {}", error.to_string().lines().collect::<Vec<_>>().join(" "));
            }
            ExitCode::from(if rebuild { NOT_BUILT_IN } else { 1 })
        }
    }
}

/// Returns the text for standard output.
fn execute(command: Command, registry: &Registry) -> Result<String> {
    let workbench = Workbench::new(registry).with_progress(Arc::new(Terminal));
    match command {
        Command::Run { config } => Ok(summary(&workbench.run(&config.load_or("quickstart")?)?)),
        Command::Denoise { config, input, timestep, output } => {
            workbench.denoise(&config.load_or("defaults")?, &input, timestep, &output)?;
            Ok(format!("{}\n", output.display()))
        }
        Command::Export { config, output } => {
            workbench.export(&config.load_or("defaults")?, &output)?;
            Ok(format!("{}\n", output.display()))
        }
        Command::Train { config } => Ok(summary(&workbench.train(&config.load_or("defaults")?)?)),
        Command::Check { config, python, network } => {
            check::run(&workbench, &config.load_or("defaults")?, &python, network.as_deref())?;
            Ok(String::new())
        }
        Command::List => Ok(list::everything(registry)),
    }
}

/// The tables, and the folder as the last line.
fn summary(run: &Run) -> String {
    format!("{}{}\n", run.summary, run.folder.display())
}
