//! `Bench` beside CUPTI and other timers, on the same kernels. docs/figures.md describes it.
//!
//! Each part runs in a process of its own, one at a time, so that none shares the device.
//!
//! `CUPTI_LIBRARY` and `CUBLAS_LIBRARY` name those libraries' files. `--parts
//! readings,trials,conditions` needs no Python. CUPTI slows some kernels, so `Bench` times each
//! again with CUPTI's records on: one has moved if its time changes by over 0.3 us more than the
//! spins' do.

mod cases;
mod conditions;
mod cublas;
mod gpu;
mod readings;
mod trials;

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use clap::{Parser, ValueEnum};
use serde_json::{Value, json};
use timemark::{Compare, Suite};

use crate::gpu::Gpu;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// Measures timemark's error against CUPTI on the first CUDA device, and prints the tables.
#[derive(Parser)]
struct Arguments {
    /// What to run, with commas between.
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "readings,trials,conditions,triton,nvbench"
    )]
    parts: Vec<Part>,
    /// How many processes take the readings.
    #[arg(long, default_value_t = 5)]
    processes: usize,
    /// Keep the measurements in this file, for report.py.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
    /// How this program starts itself for one part: the kernels' file.
    #[arg(long, hide = true)]
    child: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Each kernel by timemark, plain events and CUPTI.
    Readings,
    /// Races, a sleeping host, and changes that `compare` must see.
    Trials,
    /// A sustained load, a second process, and neither.
    Conditions,
    /// Each kernel by Triton's two timers.
    Triton,
    /// Each kernel by nvbench, which is slow.
    Nvbench,
    #[value(hide = true)]
    Neighbour,
}

impl Part {
    fn name(self) -> String {
        let value = self.to_possible_value().expect("no part is skipped");
        value.get_name().to_owned()
    }

    /// The command that runs it in a new process.
    fn command(self, cubin: &Path) -> Result<Command> {
        let mut child = Command::new(env::current_exe()?);
        child.args(["--parts", &self.name(), "--child"]).arg(cubin);
        Ok(child)
    }

    fn run(self, cubin: &Path) -> Result<Value> {
        Ok(serde_json::from_slice(&output_of(
            &mut self.command(cubin)?,
        )?)?)
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(cubin) = &arguments.child {
        let gpu = Gpu::open(cubin)?;
        let measured = match arguments.parts[..] {
            [Part::Readings] => readings::run(&gpu)?,
            [Part::Trials] => trials::run(&gpu)?,
            [Part::Conditions] => conditions::run(&gpu, Part::Neighbour.command(cubin)?)?,
            [Part::Neighbour] => return conditions::neighbour(&gpu),
            _ => return Err("that is no part of this program's own".into()),
        };
        return Ok(serde_json::to_writer(io::stdout(), &measured)?);
    }

    let folder = tempfile::tempdir()?;
    let cubin = &gpu::compile(folder.path())?;
    let path = arguments.save.unwrap_or(folder.path().join("run.json"));
    let mut run = json!({});
    for part in arguments.parts {
        eprintln!("running {}", part.name());
        run[part.name()] = match part {
            Part::Readings => processes(cubin, arguments.processes)?,
            Part::Triton | Part::Nvbench => peer(&part.name(), cubin)?,
            _ => part.run(cubin)?,
        };
        // Saved at each step, so that a peer that is not installed costs nothing else.
        fs::write(&path, run.to_string())?;
    }
    let tables = output_of(python(include_str!("report.py")).arg(&path))?;
    Ok(io::stdout().write_all(&tables)?)
}

/// Takes the readings in several processes, and compares each one's results with each other's.
fn processes(cubin: &Path, count: usize) -> Result<Value> {
    let (mut runs, mut suites) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let mut run = Part::Readings.run(cubin)?;
        let suite: String = serde_json::from_value(run["suite"].take())?;
        suites.push(Suite::from_bytes(suite.as_bytes())?);
        runs.push(run);
    }
    let mut false_alarms = 0;
    for (index, old) in suites.iter().enumerate() {
        for new in suites[..index].iter().chain(&suites[index + 1..]) {
            let comparison = Compare::new().suites([old], [new])?;
            if comparison.failed() {
                eprintln!("{comparison}");
                false_alarms += 1;
            }
        }
    }
    Ok(json!({ "processes": runs, "false_alarms": false_alarms }))
}

fn peer(tool: &str, cubin: &Path) -> Result<Value> {
    let path = cubin.with_file_name(format!("{tool}.json"));
    let mut peers = python(include_str!("peers.py"));
    let cases = json!(cases::all()).to_string();
    output_of(peers.arg(tool).arg(cubin).arg(cases).arg(&path))?;
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn python(script: &str) -> Command {
    let mut python = Command::new("python3");
    python.args(["-c", script]);
    python
}

/// Runs `command` to its end, and gives its stdout.
fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{program} failed ({})", output.status).into());
    }
    Ok(output.stdout)
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
