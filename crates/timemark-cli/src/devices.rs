use std::process::ExitCode;

use indicatif::BinaryBytes;
use timemark::DeviceInfo;

use crate::catalog::Device;
use crate::{Outcome, output};

/// List the devices, and why each missing backend is missing
#[derive(Debug, clap::Args)]
#[command(after_help = "\
The first column is the name that other commands and TIMEMARK_DEVICE take.

Examples:
  timemark devices
  NEUWARE_HOME=/opt/neuware timemark devices")]
pub(crate) struct Args {}

const HEADINGS: [&str; 5] = ["device", "name", "memory", "driver", "stable id"];

pub(crate) fn run(Args {}: Args) -> Outcome {
    let (devices, missing) = Device::list();
    let rows: Vec<_> = devices.iter().map(|d| row(d.info())).collect();
    output::print(table(&rows))?;
    if !missing.is_empty() {
        output::print("\nMissing:")?;
    }
    for why in missing {
        output::print(format_args!("  {why}"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(device: &DeviceInfo) -> [String; 5] {
    let memory = device.memory_bytes().map(|n| BinaryBytes(n).to_string());
    [
        device.id(),
        device.name(),
        memory.as_deref().unwrap_or_default(),
        device.driver().unwrap_or_default(),
        device.stable_id().unwrap_or_default(),
    ]
    .map(|cell| cell.replace(char::is_control, " "))
}

/// Aligns the rows under their headings, and hides the empty columns.
fn table(rows: &[[String; 5]]) -> String {
    let mut lines = vec![String::new(); rows.len() + 1];
    for (column, heading) in HEADINGS.into_iter().enumerate() {
        let cells = rows.iter().map(|row| row[column].as_str());
        let Some(widest @ 1..) = cells.clone().map(|cell| cell.chars().count()).max() else {
            continue;
        };
        let width = widest.max(heading.len()) + 3;
        for (line, cell) in lines.iter_mut().zip([heading].into_iter().chain(cells)) {
            line.push_str(&format!("{cell:width$}"));
        }
    }
    let lines: Vec<_> = lines.iter().map(|line| line.trim_end()).collect();
    lines.join("\n")
}
