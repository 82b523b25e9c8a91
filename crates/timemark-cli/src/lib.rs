//! The `timemark` command. Each subcommand is a module with its `Args` and its `run`.
//!
//! It is a library so that the Python package can carry the command too, and has no public API.

mod catalog;
mod check;
mod compare;
mod completions;
mod demo;
mod devices;
mod format;
mod html;
mod inputs;
mod output;
mod run;
mod show;
mod trace;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// How a command ends: with its own exit code, or with an error, which is printed and exits 2.
type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

/// How long work takes on a GPU or an accelerator.
#[derive(Debug, Parser)]
#[command(name = "timemark", version, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The help of each is the doc comment of its `Args`.
#[derive(Debug, Subcommand)]
enum Command {
    Run(run::Args),
    Devices(devices::Args),
    Check(check::Args),
    Demo(demo::Args),
    Show(show::Args),
    Trace(trace::Args),
    Compare(compare::Args),
    Completions(completions::Args),
}

/// Runs the command with `arguments`, of which the first is the program's name.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let outcome = match Cli::parse_from(arguments).command {
        Command::Run(args) => run::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Check(args) => check::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Show(args) => show::run(args),
        Command::Trace(args) => trace::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Completions(args) => completions::run(args),
    };
    outcome.unwrap_or_else(|error| {
        output::note(format_args!("error: {error}"));
        ExitCode::from(2)
    })
}
