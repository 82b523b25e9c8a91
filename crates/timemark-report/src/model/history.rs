//! A region's time over the whole run, in bounded memory.

use std::ops::Range;

/// When a run outgrows this many blocks, neighbours are joined. So a block is at most 1/64 of it.
pub const MAX_BLOCKS: usize = 128;

/// Blocks of steps of one length, a power of two.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Each block is `2^shift` steps, and the first begins at the window's first step.
    pub shift: u32,
    /// The blocks up to the last that had a call.
    pub blocks: Vec<Block>,
}

/// The calls that opened in some steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// The sum of the timed calls.
    pub ns: u64,
    /// The calls with a time.
    pub timed: u64,
    /// The calls that ran and have none.
    pub untimed: u64,
}

impl Block {
    /// Adds the calls of `other`.
    pub fn merge(&mut self, other: Self) {
        self.ns = self.ns.saturating_add(other.ns);
        self.timed = self.timed.saturating_add(other.timed);
        self.untimed = self.untimed.saturating_add(other.untimed);
    }
}

impl History {
    /// Adds the `calls` of one step, counted from the window's first.
    pub fn add(&mut self, step: u64, calls: Block) {
        while step >> self.shift >= MAX_BLOCKS as u64 {
            self.coarsen();
        }
        let index = (step >> self.shift) as usize;
        if self.blocks.len() <= index {
            self.blocks.resize(index + 1, Block::default());
        }
        self.blocks[index].merge(calls);
    }

    /// Adds the calls of `other`, which begins at the same step.
    pub fn merge(&mut self, other: &Self) {
        while self.shift < other.shift {
            self.coarsen();
        }
        for (steps, block) in other.iter() {
            self.add(steps.start, block);
        }
    }

    /// Each block with its steps, counted from the window's first. The last may pass its end.
    pub fn iter(&self) -> impl Iterator<Item = (Range<u64>, Block)> {
        let first = |index: u64| index.saturating_mul(1 << self.shift);
        (0..)
            .zip(&self.blocks)
            .map(move |(index, &block)| (first(index)..first(index + 1), block))
    }

    /// Doubles the length of the blocks.
    pub fn coarsen(&mut self) {
        for index in 0..self.blocks.len() {
            let block = std::mem::take(&mut self.blocks[index]);
            self.blocks[index / 2].merge(block);
        }
        self.blocks.truncate(self.blocks.len().div_ceil(2));
        self.shift += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_blocks_hold_exactly_the_calls_of_their_steps() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut parts, mut calls) = ([History::default(), History::default()], Vec::new());
            for part in &mut parts {
                let steps = 1 << rng.u32(0..24);
                for _ in 0..200 {
                    let (step, ns) = (rng.u64(..steps), rng.u64(..1000));
                    let (timed, untimed) = (1, 0);
                    part.add(step, Block { ns, timed, untimed });
                    calls.push((step, ns));
                }
            }
            let [mut all, other] = parts;
            all.merge(&other);
            assert!(all.blocks.len() <= MAX_BLOCKS);
            assert!(all.shift == 0 || all.blocks.len() > MAX_BLOCKS / 2);
            assert_eq!(all.blocks.iter().map(|b| b.timed).sum::<u64>(), 400);
            for (steps, block) in all.iter() {
                let within = calls.iter().filter(|(step, _)| steps.contains(step));
                assert_eq!(block.ns, within.map(|(_, ns)| ns).sum::<u64>());
            }
        }
    }
}
