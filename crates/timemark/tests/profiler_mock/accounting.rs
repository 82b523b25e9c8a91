//! No call goes missing or is counted twice, whatever a program does.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::thread;

use fastrand::Rng;
use timemark::mock::BadStamp;
use timemark::{ErrorKind, Limits, Profile, Region, RegionStats};

use crate::{Rig, us};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// One thread's random use of a profiler, with its own count of what it did.
struct Program {
    rng: Rng,
    rigs: Vec<Rig>,
    /// Each with whether it was opened since the last reset.
    held: Vec<(Region, bool)>,
    opened: u64,
    leaked: u64,
    taken: u64,
}

impl Program {
    fn open(&mut self, rig: &Rig) -> Region {
        let name = NAMES[self.rng.usize(..NAMES.len())];
        self.opened += 1;
        let queue = self.rigs[self.rng.usize(..self.rigs.len())].track.queue();
        let parent = self.held.last().map(|(region, _)| region);
        match self.rng.u8(..8) {
            0 => rig.track.detached(name),
            1 => rig.track.detached_in(parent, queue, name),
            2 | 3 => rig.track.region_on(queue, name),
            _ => rig.track.region(name),
        }
    }

    fn any_held(&mut self) -> Option<(Region, bool)> {
        let at = self.rng.choice(0..self.held.len())?;
        Some(self.held.swap_remove(at))
    }

    fn act(&mut self) {
        let rig = self.rigs[self.rng.usize(..self.rigs.len())].clone();
        match self.rng.u8(..100) {
            0..30 => {
                let region = self.open(&rig);
                self.held.push((region, true));
            }
            30..55 => drop(self.any_held()),
            55 => rig.profiler.time_to_depth(self.rng.usize(..6)),
            56 => rig.profiler.sample_every(self.rng.u64(..4)),
            57 if self.rng.u8(..10) == 0 => rig.profiler.forget(rig.track.queue()),
            57 => rig.profiler.time_to_depth(usize::MAX),
            58..66 => {
                if let Some((mut region, _)) = self.any_held() {
                    region.next("next");
                    self.opened += 1;
                    self.held.push((region, true));
                }
            }
            66..68 => self
                .held
                .iter_mut()
                .take(1)
                .for_each(|(region, _)| region.rename("renamed")),
            68 => {
                if let Some((region, counts)) = self.any_held() {
                    self.leaked += u64::from(counts);
                    std::mem::forget(region);
                }
            }
            69..71 => {
                let unwinds = AssertUnwindSafe(|| {
                    let _region = self.open(&rig);
                    resume_unwind(Box::new(()))
                });
                assert!(catch_unwind(unwinds).is_err());
            }
            71..80 => rig.stream.launch(us(self.rng.u64(..200))),
            80..88 => rig.mock.advance(us(self.rng.u64(..400))),
            88..92 => rig.profiler.step(),
            92 => rig.profiler.collect(),
            93 => self.taken += sum(&rig.profiler.take(), RegionStats::calls),
            94 => rig.stream.spoil_next_mark(BadStamp::Wrapped),
            95 => self.rigs[0] = rig.beside("short-lived", self.rng.usize(..2)),
            96 => rig.mock.set_failure(Some(match self.rng.u8(..20) {
                0 => ErrorKind::DeviceLost,
                _ => ErrorKind::Driver,
            })),
            _ => rig.mock.set_failure(None),
        }
    }

    fn forget_the_past(&mut self) {
        (self.opened, self.leaked, self.taken) = (0, 0, 0);
        self.held.iter_mut().for_each(|(_, counts)| *counts = false);
    }
}

fn sum(profile: &Profile, count: fn(&RegionStats) -> u64) -> u64 {
    profile.regions().iter().map(count).sum()
}

fn parts(row: &RegionStats) -> u64 {
    row.timed() + row.skipped() + row.open() + row.pending() + row.lost()
}

#[test]
fn every_call_is_timed_skipped_open_pending_or_lost() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let tight = Limits::default().paths(20).depth(3).pending(8).tracks(4);
        let rig = Rig::with_limits(if rng.bool() { tight } else { Limits::default() });
        rig.profiler.sample_every(rng.u64(1..4));
        rig.profiler.keep_timeline(rng.usize(..50));
        let host = Rig {
            track: rig.profiler.track("cpu", &rig.mock.host()),
            ..rig.clone()
        };
        let rigs = vec![rig.beside("copy", 0), rig.clone(), host];
        let mut programs = [(); 3].map(|()| Program {
            rng: rng.fork(),
            rigs: rigs.clone(),
            held: Vec::new(),
            opened: 0,
            leaked: 0,
            taken: 0,
        });
        let expected = |programs: &[Program]| {
            let total = |count: fn(&Program) -> u64| programs.iter().map(count).sum::<u64>();
            (
                total(|program| program.opened) - total(|program| program.taken),
                total(|program| program.leaked),
            )
        };

        // Each round has new threads, so regions also close on threads that did not open them.
        for _ in 0..4 {
            if rng.u8(..3) == 0 {
                rig.profiler.reset();
                programs.iter_mut().for_each(Program::forget_the_past);
            }
            thread::scope(|scope| {
                for program in &mut programs {
                    scope.spawn(|| (0..200).for_each(|_| program.act()));
                }
            });
            assert_eq!(
                sum(&rig.profiler.snapshot(), parts),
                expected(&programs).0,
                "seed {seed}"
            );
        }

        programs.iter_mut().for_each(|program| program.held.clear());
        let (profile, (calls, leaked)) = (rig.profiler.finish(), expected(&programs));
        assert_eq!(
            (sum(&profile, RegionStats::calls), sum(&profile, parts)),
            (calls, calls),
            "seed {seed}"
        );
        assert_eq!(sum(&profile, RegionStats::pending), 0, "seed {seed}");
        assert!(sum(&profile, RegionStats::open) <= leaked, "seed {seed}");
        assert!(
            Profile::from_bytes(&profile.to_bytes()).is_ok(),
            "seed {seed}"
        );
    }
}

/// Which calls sampling and the depth leave timed, against a model of their rules.
#[test]
fn a_call_follows_its_parent_unless_its_own_thread_has_stepped() {
    for seed in 0..50 {
        let (mut rng, rig, (sender, spans)) = (Rng::with_seed(seed), Rig::new(), mpsc::channel());
        let (side, levels) = (rig.beside("side", 0), rng.usize(1..5));
        rig.profiler.sample_every(3);
        rig.profiler.time_to_depth(levels);
        rig.profiler
            .on_span(move |span| sender.send(span.tag()).unwrap());
        // Uses up the rows' first calls, which are always timed.
        drop(Vec::from_iter((0..levels).map(|_| rig.track.region("r"))));
        side.kernel("probe", us(1));
        _ = rig.profiler.finish();
        spans.try_iter().for_each(drop);

        let is_sampled = || {
            let calls = rig.mock.calls();
            side.track.region("probe").cancel();
            rig.mock.calls() > calls
        };
        // Each open region, with the choice that its children follow, if they do.
        let (mut open, mut expected) = (Vec::<(Region, Option<bool>)>::new(), BTreeSet::new());
        for tag in 0..300 {
            match rng.u8(..10) {
                0..4 => {
                    let inherited = open.last().and_then(|(_, choice)| *choice);
                    let sampled = inherited.unwrap_or_else(is_sampled);
                    let on = [&rig, &side][rng.usize(..2)].track.queue();
                    let mut region = rig.track.region_on(on, "r");
                    region.tag(tag);
                    open.push((region, Some(sampled)));
                    expected.extend((sampled && open.len() <= levels).then_some(Some(tag)));
                }
                4..8 => drop(open.pop()),
                8 => thread::scope(|scope| _ = scope.spawn(|| rig.profiler.step())),
                _ => {
                    rig.profiler.step();
                    open.iter_mut().for_each(|(_, choice)| *choice = None);
                }
            }
        }
        drop(open);
        _ = rig.profiler.finish();
        assert_eq!(
            BTreeSet::from_iter(spans.try_iter()),
            expected,
            "seed {seed}"
        );
    }
}
