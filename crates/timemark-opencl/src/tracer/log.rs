//! The program's queues, and the launches that the reader has yet to take.

use std::collections::HashMap;
use std::sync::Arc;

use timemark_core::{Activity, DeviceInfo, Error, Launch};

use super::table::{Handle, Table};

/// A released queue's events may still be asked for their times, so it is remembered while there
/// is room.
const MOST_QUEUES: usize = 1 << 14;
const MOST_NAMES: usize = 1 << 14;

/// What stays true of a queue.
pub(super) struct Queue {
    /// For [`Launch::queue`].
    pub(super) number: u64,
    pub(super) device: Arc<DeviceInfo>,
    pub(super) next: &'static Table,
    pub(super) is_in_order: bool,
    pub(super) has_profiling: bool,
}

pub(super) struct Known {
    pub(super) queue: Arc<Queue>,
    /// The list of properties that the program gave, if the profiling is ours alone.
    pub(super) hidden: Option<Arc<[u64]>>,
    /// How many the program holds.
    pub(super) references: usize,
}

pub(super) struct Command {
    pub(super) name: Arc<str>,
    pub(super) queue: Arc<Queue>,
    pub(super) launch: Launch,
    /// When the call returned, and the address of an event that we hold. Both are 0 until then.
    pub(super) returned_ns: i64,
    pub(super) event: usize,
}

impl Command {
    pub(super) fn into_activity(self, time_ns: Option<std::ops::Range<i64>>) -> Activity {
        Activity {
            name: self.name,
            device: self.queue.device.clone(),
            launch: self.launch,
            time_ns,
            node: None,
        }
    }
}

#[derive(Default)]
pub(super) struct Log {
    /// By address.
    pub(super) queues: HashMap<usize, Known>,
    /// Those whose calls are still in the driver.
    pub(super) entered: Vec<Command>,
    pub(super) returned: Vec<Command>,
    /// Why a launch since the last reading has no command.
    pub(super) lost: Option<Error>,
    /// The drivers are shutting down, so nothing more is traced.
    pub(super) has_left: bool,
    /// By the driver's name for each.
    names: HashMap<Box<str>, Arc<str>>,
}

impl Log {
    pub(super) fn insert(&mut self, raw: Handle, known: Known) {
        if self.queues.len() >= MOST_QUEUES {
            self.queues.retain(|_, known| known.references > 0);
        }
        self.queues.insert(raw as usize, known);
    }

    /// Demangles each name once, and shares the result.
    pub(super) fn name(&mut self, given: &str) -> Arc<str> {
        if let Some(name) = self.names.get(given) {
            return name.clone();
        }
        if self.names.len() >= MOST_NAMES {
            self.names.clear();
        }
        let name = Arc::<str>::from(demangled(given).as_deref().unwrap_or(given));
        self.names.insert(given.into(), name.clone());
        name
    }
}

/// SYCL names a kernel by the symbol of a type's name.
fn demangled(name: &str) -> Option<String> {
    let mangled = match name.strip_prefix("_ZTS") {
        Some(of_type) => of_type,
        // Without the prefix, a kernel named `f` would be read as the type `float`.
        None => name.starts_with("_Z").then_some(name)?,
    };
    cpp_demangle::Symbol::new(mangled).ok()?.demangle().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sound_names_of_cpp_are_demangled() {
        let names = ["f", "_Z5saxpyf", "_ZTSN3app5TriadE", "_Zero"];
        let names = names.map(|name| Log::default().name(name).to_string());
        assert_eq!(names, ["f", "saxpy(float)", "app::Triad", "_Zero"]);
    }
}
