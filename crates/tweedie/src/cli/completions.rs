//! The text of `tweedie completions`.

use clap::CommandFactory;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use super::args::Command;
use crate::{Config, Registry, config, params};

pub fn text(shell: Shell, program: &str, registry: &Registry) -> String {
    let mut command = Command::command();
    // Only bash goes on to offer files when none of these fits.
    if shell == Shell::Bash {
        let keys = params::describe::<Config>().into_iter().map(|param| param.name);
        let own = registry.models().flat_map(|model| model.params());
        let own = own.map(|param| format!("model.params.{}", param.name));
        let words = PossibleValuesParser::new(config::shipped().into_iter().chain(keys).chain(own));
        command = command.mut_subcommands(|command| {
            command.mut_args(|arg| {
                if arg.get_id() == "words" { arg.value_parser(words.clone()) } else { arg }
            })
        });
    }
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, program, &mut script);
    String::from_utf8_lossy(&script).into()
}
