//! What stands above a profile's table.

use std::time::Duration;

use serde_json::json;

use super::{DeviceStats, Profile};
use crate::labels;
use crate::table::{Table, ms};
use crate::units::{Scaled, counted};

/// What the times of a device's rows are.
pub(crate) fn clock_text(device: &DeviceStats<'_>) -> String {
    match device.is_traced() {
        true => "traced".to_owned(),
        false => format!("{} clock", device.clock()),
    }
}

/// A line for each track on all queues that found no tracer.
pub(crate) fn untraced_lines(profile: &Profile) -> impl Iterator<Item = String> {
    profile.data.tracks.iter().filter_map(|track| {
        let (name, why) = (&track.name, track.untraced_because.as_ref()?);
        Some(format!(
            "The times of {name} are the host's, as no device is traced: {why}"
        ))
    })
}

pub(super) fn with_title(mut table: Table, profile: &Profile) -> Table {
    let devices = profile.devices();
    let named = devices
        .iter()
        .map(|device| format!("{}   {}", device.info(), clock_text(device)));
    let mut window = format!("wall {}", Scaled(profile.wall()));
    if profile.steps() > 0 {
        let recorded = Duration::from_nanos(profile.data.recorded_ns());
        let mut steps = counted(profile.steps(), "step");
        // It is what a traced track's column adds up to.
        if devices.iter().any(DeviceStats::is_traced) {
            steps = format!(
                "{steps} of {}",
                Scaled(recorded.div_f64(profile.steps() as f64))
            );
        }
        window = format!("{steps}   {window}");
    }
    table.title = named.chain([window]).collect();
    if devices.len() == 1 {
        table.title = vec![table.title.join("   ")];
    }
    table.title.extend(untraced_lines(profile));
    table.title.extend(labels::summary(&profile.data.labels));

    let devices = devices.iter().map(|device| {
        json!({
            "id": device.info().id(),
            "name": device.info().name(),
            "driver": device.info().driver(),
            "clock": device.clock().to_string(),
            "traced": device.is_traced(),
            "covered_ms": ms(device.covered()),
            "mark_cost_ms": ms(device.mark_cost()),
            "alignment_error_ms": ms(device.alignment_error()),
        })
    });
    table.about = vec![
        ("labels", json!(profile.data.labels)),
        ("devices", devices.collect()),
        ("steps", profile.steps().into()),
        ("wall_ms", ms(profile.wall())),
        ("unexplained_ms", ms(profile.unexplained())),
        ("budget", profile.budget().into()),
        ("cost_ms", ms(profile.cost())),
        ("stalls", profile.stalls().0.into()),
        ("untraced", json!(Vec::from_iter(untraced_lines(profile)))),
        ("interim", profile.is_interim().into()),
        ("failure", profile.failure().into()),
    ];
    table
}
