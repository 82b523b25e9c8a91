//! The profiler as its output sees it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use timemark_core::{Error, ErrorKind};
use timemark_report::raw::ProfileData;

use super::devices::Reading;
use super::output::Source;
use super::snapshot::Reader;
use super::timers::{Flush, Tracing};
use super::wait::wait_for;

impl Source for Reader {
    fn read(&self) -> ProfileData {
        self.read_and(Reading::Snapshot)
    }

    fn wait(&self, gives_up: &dyn Fn(Duration) -> bool) -> bool {
        self.devices.each_tracing(Tracing::cut);
        let has_waited = wait_for(self.devices.lanes(), &self.devices.shared, gives_up);
        (self.devices).each_tracing(|tracing| tracing.flush(Flush::Forced));
        self.stacks.hand_in();
        for row in self.devices.lanes().flat_map(|(_, lane)| lane.unended()) {
            let message = format!(
                "a begin of {:?} had no end; if an early return skipped one, the region that it \
                 belongs to took the next end, and reads too long",
                self.devices.shared.names.path(row)
            );
            self.note(Error::new(ErrorKind::Misuse, message));
        }
        has_waited
    }

    fn leave_devices(&self) {
        self.devices.shared.settings.enabled.store(false, Relaxed);
        self.devices.lanes().for_each(|(_, lane)| lane.link.leave());
        self.devices.each_tracing(Tracing::leave);
    }

    fn timeline_spans(&self) -> usize {
        self.devices.shared.settings.timeline_spans()
    }

    fn note(&self, error: Error) {
        self.devices.shared.problems.note(error);
    }
}
