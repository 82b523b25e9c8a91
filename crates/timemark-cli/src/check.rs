use std::process::ExitCode;

use timemark::ErrorKind;
use timemark::check::{self, Verdict};

use crate::catalog::Device;
use crate::{Outcome, output};

/// Test a device's timing against the host's clock
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exits 0 if every device is sound, 1 if one is not, and otherwise 2 if one cannot be tested.

Examples:
  timemark check
  timemark check cuda:1
  NEUWARE_HOME=/opt/neuware timemark check mlu")]
pub(crate) struct Args {
    /// A device from `timemark devices`, or auto [default: every device]
    device: Option<String>,

    /// The same as DEVICE
    #[arg(long = "device", value_name = "DEVICE", conflicts_with = "device")]
    named: Option<String>,
}

pub(crate) fn run(args: Args) -> Outcome {
    let devices = match args.named.as_ref().or(args.device.as_ref()) {
        Some(name) => vec![Device::open(name)?],
        None => {
            let (devices, missing) = Device::list();
            for why in missing {
                output::note(format_args!("not checked: {why}"));
            }
            devices
        }
    };
    let mut verdicts = Vec::new();
    for device in &devices {
        let (verdict, text) = examine(device);
        let gap = if verdicts.is_empty() { "" } else { "\n" };
        output::print(format_args!("{gap}{text}"))?;
        verdicts.push(verdict);
    }
    Ok(if verdicts.contains(&Verdict::Unsound) {
        ExitCode::from(1)
    } else if verdicts.iter().all(|&verdict| verdict == Verdict::Sound) {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(2)
    })
}

fn examine(device: &Device) -> (Verdict, String) {
    match device.new_queue() {
        Ok(queue) => {
            let report = check::run(&queue);
            (report.verdict(), report.to_string())
        }
        Err(error) => {
            // A backend may find the clock false before it gives out a queue.
            let verdict = match error.kind() {
                ErrorKind::BadClock => Verdict::Unsound,
                _ => Verdict::CannotTell,
            };
            let (info, id) = (device.info(), device.info().id());
            (verdict, format!("{info}\n  {error}\n\n{id}: {verdict}"))
        }
    }
}
