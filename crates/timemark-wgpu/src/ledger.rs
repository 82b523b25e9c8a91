//! The passes that wait for their stamps, each under its owner's key.
//!
//! Nothing tells us that a pass was submitted, so its stamps must: they count if they are newer
//! than all that their page held before. Those that are not are fetched again, ever more seldom,
//! since another thread may submit late, and Metal can resolve a stamp before it has written it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use timemark::ErrorKind;
use timemark::backend::{Stamped, Unstamped, host_ns};

use crate::error::{error, lost};
use crate::pages::{Page, Pages, Slot};
use crate::readback::{End, Readback};

/// A pass is given up on if it has not run this long after its first resolve.
const PATIENCE_NS: i64 = 2_000_000_000;
const SPARE_READBACKS: usize = 32;

pub(crate) struct Ledger<K> {
    device: wgpu::Device,
    /// Nanoseconds a tick, times 2^32. A float would round away the low bits of a stamp.
    period: u128,
    pages: Pages,
    /// Where the next pass goes.
    filling: Option<Batch<K>>,
    /// To be resolved, for the first time or again.
    waiting: Vec<Batch<K>>,
    flying: Vec<(Batch<K>, Readback)>,
    spare: Vec<Readback>,
    /// The batches for which no buffer could be had.
    failed: Vec<(Batch<K>, Unstamped)>,
    is_lost: bool,
}

/// Neighbours in a page, which are resolved together.
struct Batch<K> {
    page: Arc<Page>,
    first: u32,
    /// Each key with the stamps last seen for it, until it is settled.
    passes: Vec<Option<(K, [u64; 2])>>,
    first_resolved_ns: Option<i64>,
    due_ns: i64,
    is_last_try: bool,
}

impl<K> Batch<K> {
    fn new(page: Arc<Page>, first: u32, capacity: usize) -> Self {
        Self {
            page,
            first,
            passes: Vec::with_capacity(capacity),
            first_resolved_ns: None,
            due_ns: i64::MIN,
            is_last_try: false,
        }
    }

    fn end(&self) -> u32 {
        self.first + self.passes.len() as u32
    }

    fn give_up(self, why: impl Fn([u64; 2]) -> Unstamped, settle: &mut impl Settle<K>) {
        self.page.is_spoiled.store(true, Relaxed);
        for (key, stamps) in self.passes.into_iter().flatten() {
            settle(key, Err(why(stamps)));
        }
    }
}

pub(crate) trait Settle<K>: FnMut(K, Result<Stamped, Unstamped>) {}
impl<K, F: FnMut(K, Result<Stamped, Unstamped>)> Settle<K> for F {}

impl<K> Ledger<K> {
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self {
            device: device.clone(),
            period: (f64::from(queue.get_timestamp_period()) * 2f64.powi(32)) as u128,
            pages: Pages::new(device.adapter_info().backend),
            filling: None,
            waiting: Vec::new(),
            flying: Vec::new(),
            spare: Vec::new(),
            failed: Vec::new(),
            is_lost: false,
        }
    }

    pub(crate) fn reserve(&mut self, key: K) -> Result<Slot, Unstamped> {
        if self.is_lost {
            return Err(lost().into());
        }
        let room = self.pages.passes_each;
        (self.waiting).extend(self.filling.take_if(|batch| batch.end() == room));
        let batch = match &mut self.filling {
            Some(batch) => batch,
            none => none.insert(Batch::new(self.pages.take(&self.device)?, 0, room as usize)),
        };
        let (page, pass) = (batch.page.clone(), batch.end());
        batch.passes.push(Some((key, [0; 2])));
        Ok(Slot { page, pass })
    }

    /// Whether some pass is in no resolve.
    pub(crate) fn needs_resolve(&self) -> bool {
        !self.waiting.is_empty()
            || self
                .filling
                .as_ref()
                .is_some_and(|it| !it.passes.is_empty())
    }

    /// Takes back every resolve: its encoder may never be submitted, or have come too soon.
    pub(crate) fn recall(&mut self) {
        (self.waiting).extend(self.flying.drain(..).map(|(batch, _)| batch));
    }

    /// Has `encoder` fetch the stamps that are due. The `last` time it fetches all.
    pub(crate) fn resolve(&mut self, encoder: &mut wgpu::CommandEncoder, last: bool) {
        if let Some(batch) = self.filling.take_if(|batch| !batch.passes.is_empty()) {
            // Frames are much alike, and one that straddles two pages costs two resolves.
            let (end, passes) = (batch.end(), batch.passes.len());
            if end + passes as u32 <= self.pages.passes_each {
                self.filling = Some(Batch::new(batch.page.clone(), end, passes));
            }
            self.waiting.push(batch);
        }
        if self.waiting.is_empty() || self.is_lost {
            return;
        }
        let (now_ns, are_scarce) = (host_ns(), self.pages.are_scarce());
        let is_due = |batch: &mut Batch<K>| last || are_scarce || batch.due_ns <= now_ns;
        for mut batch in self.waiting.extract_if(.., is_due) {
            let age_ns = batch.first_resolved_ns.map(|ns| now_ns - ns);
            batch.is_last_try = last || age_ns.is_some_and(|ns| ns >= PATIENCE_NS || are_scarce);
            batch.first_resolved_ns.get_or_insert(now_ns);
            batch.due_ns = now_ns + age_ns.unwrap_or(0);

            let passes = batch.passes.len();
            let readback = match self.spare.iter().position(|spare| spare.holds(passes)) {
                Some(at) => Ok(self.spare.swap_remove(at)),
                None => Readback::new(&self.device, passes),
            };
            match readback {
                Ok(mut readback) => {
                    readback.start(encoder, &batch.page, batch.first..batch.end());
                    self.flying.push((batch, readback));
                }
                Err(error) => self.failed.push((batch, error.into())),
            }
        }
    }

    pub(crate) fn lose_device(&mut self) {
        self.is_lost = true;
    }

    /// Settles the passes whose stamps have come, or never will. It makes no call that can block.
    pub(crate) fn collect(&mut self, mut settle: impl Settle<K>) {
        let ended = self
            .flying
            .extract_if(.., |(_, readback)| readback.end().is_some());
        for (mut batch, mut readback) in ended {
            let read = match readback.end() {
                Some(End::Mapped) => read(&mut batch, &mut readback, self.period, &mut settle),
                Some(End::Dropped) => Ok(()),
                _ => Err(lost()),
            };
            self.is_lost |= read.is_err();
            if self.spare.len() == SPARE_READBACKS {
                self.spare.remove(0);
            }
            self.spare.push(readback);
            if batch.passes.iter().all(Option::is_none) {
                continue;
            }
            if batch.is_last_try && !self.is_lost {
                let stale_until = batch.page.stale_until;
                batch.give_up(|stamps| fault(stamps, stale_until), &mut settle);
            } else {
                self.waiting.push(batch);
            }
        }
        for (batch, why) in self.failed.drain(..) {
            batch.give_up(|_| why.clone(), &mut settle);
        }
        if self.is_lost {
            let flying = self.flying.drain(..).map(|(batch, _)| batch);
            for batch in flying
                .chain(self.waiting.drain(..))
                .chain(self.filling.take())
            {
                batch.give_up(|_| lost().into(), &mut settle);
            }
        }
    }
}

fn read<K>(
    batch: &mut Batch<K>,
    readback: &mut Readback,
    period: u128,
    settle: &mut impl Settle<K>,
) -> timemark::Result<()> {
    let (page, mut latest) = (&batch.page, 0);
    let read = readback.read(batch.passes.len(), |index, stamps| {
        let pass = &mut batch.passes[index];
        if let Some((key, _)) = pass.take_if(|_| are_true(stamps, page.stale_until)) {
            let [start_ns, end_ns] = stamps.map(|ticks| nanoseconds(ticks, period));
            latest = latest.max(stamps[1]);
            settle(key, Ok(Stamped::new(start_ns, end_ns)));
        } else if let Some((_, seen)) = pass {
            *seen = stamps;
        }
    });
    page.latest.fetch_max(latest, Relaxed);
    read
}

fn nanoseconds(ticks: u64, period: u128) -> u64 {
    ((u128::from(ticks) * period) >> 32) as u64
}

/// Metal writes all ones for a stamp that it failed to take.
fn are_true([start, end]: [u64; 2], stale_until: u64) -> bool {
    stale_until < start && start <= end && end < u64::MAX
}

/// What is wrong with stamps that are not true.
fn fault([start, end]: [u64; 2], stale_until: u64) -> Unstamped {
    if start.max(end) <= stale_until {
        let message = "a pass left no stamps; submit its encoder. Some drivers stamp no empty pass";
        Unstamped::NotRun(error(ErrorKind::Misuse, message))
    } else if stale_until < end && end < start && start < u64::MAX {
        let message = "a pass ended before it began; run `timemark check wgpu`";
        error(ErrorKind::Reversed, message).into()
    } else {
        let message = "the driver gave a pass a stamp of 0, or none; run `timemark check wgpu`";
        error(ErrorKind::InvalidTime, message).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_new_stamps_in_order_are_a_time() {
        let verdict = |stamps| {
            let fault = (!are_true(stamps, 100)).then(|| fault(stamps, 100));
            fault.map(|why| timemark::Error::from(why).kind())
        };
        assert_eq!([[101, 101], [101, 900]].map(verdict), [None; 2]);
        assert_eq!(
            [[0, 0], [40, 100]].map(verdict),
            [Some(ErrorKind::Misuse); 2]
        );
        assert_eq!(verdict([900, 101]), Some(ErrorKind::Reversed));
        let broken = [
            [0, 900],
            [900, 0],
            [40, 900],
            [900, u64::MAX],
            [u64::MAX, 900],
        ];
        assert_eq!(broken.map(verdict), [Some(ErrorKind::InvalidTime); 5]);
    }

    #[test]
    fn a_stamp_as_large_as_the_date_keeps_its_last_tick() {
        let (stamp, period) = (1_800_000_000_000_000_001, 5 << 31);
        assert_eq!(
            nanoseconds(stamp + 2, period) - nanoseconds(stamp, period),
            5
        );
    }
}
