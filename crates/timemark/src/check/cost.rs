//! What a mark costs, and how fine its stamps are.

use std::time::Duration;

use super::outcome::Judged;
use super::probe::Probe;

const MARKS: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Costs {
    /// The host's median time to place a pooled mark.
    pub(super) placing: Duration,
    /// The median time between two marks with nothing between them.
    pub(super) adjacent: Duration,
    /// The least difference between two such times. The tick is no longer than this.
    pub(super) finest_step: Option<Duration>,
}

pub(super) fn measure(probe: Probe) -> Judged<Costs> {
    let mut stamps = Vec::new();
    for _ in 0..MARKS {
        stamps.push(probe.place()?);
    }
    probe.reach()?;
    let mut placing = Vec::with_capacity(MARKS);
    for stamp in &mut stamps {
        probe.place_again(stamp)?;
        placing.push(probe.now() - stamp.earliest);
    }
    for stamp in stamps.iter_mut().rev() {
        probe.wait(stamp)?;
    }
    let mut adjacent = Vec::new();
    for pair in stamps.windows(2) {
        adjacent.push(probe.read(&pair[0], &pair[1])?.time);
    }

    placing.sort_unstable();
    adjacent.sort_unstable();
    let steps = adjacent.windows(2).map(|pair| pair[1] - pair[0]);
    Ok(Costs {
        placing: placing[MARKS / 2],
        adjacent: adjacent[adjacent.len() / 2],
        finest_step: steps.filter(|step| !step.is_zero()).min(),
    })
}
