//! The `tweedie` command, with the built-in models.

fn main() -> std::process::ExitCode {
    tweedie::main(&tweedie::registry())
}
