//! The `timemark` command.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    timemark_cli::run(env::args_os())
}
