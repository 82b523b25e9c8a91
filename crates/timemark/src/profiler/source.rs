//! The profiler as its output sees it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use timemark_core::Error;
use timemark_report::raw::ProfileData;

use super::output::Source;
use super::snapshot::Reader;
use super::timer::Flush;
use super::track::Then;
use super::wait::wait_for;

impl Source for Reader {
    fn read(&self) -> ProfileData {
        self.read_and(Then::Keep)
    }

    fn wait(&self, gives_up: &dyn Fn(Duration) -> bool) -> bool {
        let has_waited = wait_for(self.devices.lanes(), &self.devices.shared, gives_up);
        (self.devices.iter()).for_each(|device| device.kernels.flush(Flush::Forced));
        has_waited
    }

    fn leave_devices(&self) {
        self.devices.shared.settings.enabled.store(false, Relaxed);
        self.devices.lanes().for_each(|(_, lane)| lane.link.leave());
    }

    fn timeline_spans(&self) -> usize {
        self.devices.shared.settings.timeline_spans()
    }

    fn note(&self, error: Error) {
        self.devices.shared.problems.note(error);
    }
}
