//! The time in which a device had any span.

/// Pieces kept at each end when a long open region stops them from being retired.
const KEPT_AT_EACH_END: usize = 2048;

/// The length of the union of spans that arrive in any order, in bounded memory.
#[derive(Default)]
pub(super) struct Coverage {
    pieces: Vec<Piece>,
    retired_ns: u64,
    /// Time before this belongs to an earlier window.
    from_ns: Option<i64>,
}

/// A stretch of time, of which `covered_ns` lies in spans: all of it, unless pieces were fused.
#[derive(Clone, Copy)]
struct Piece {
    start_ns: i64,
    end_ns: i64,
    covered_ns: i64,
}

impl Piece {
    fn is_solid(self) -> bool {
        self.covered_ns == self.end_ns - self.start_ns
    }

    fn density(self) -> f64 {
        self.covered_ns as f64 / (self.end_ns - self.start_ns) as f64
    }

    /// Takes in `later`, which starts no earlier than this does.
    fn absorb(&mut self, later: Self) {
        let mut twice_ns = (self.end_ns.min(later.end_ns) - later.start_ns).max(0);
        if !(self.is_solid() && later.is_solid()) {
            twice_ns = (twice_ns as f64 * self.density() * later.density()).round() as i64;
        }
        self.covered_ns += later.covered_ns - twice_ns;
        self.end_ns = self.end_ns.max(later.end_ns);
    }
}

impl Coverage {
    pub(super) fn starting_at(from_ns: i64) -> Self {
        Self {
            from_ns: Some(from_ns),
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn add(&mut self, start_ns: i64, end_ns: i64) {
        let start_ns = self
            .from_ns
            .map_or(start_ns, |from_ns| start_ns.max(from_ns));
        if start_ns < end_ns {
            // A parent comes after its children. Without them, one lane's pieces need no sorting.
            let is_inside = |it: &mut Piece| start_ns <= it.start_ns && it.end_ns <= end_ns;
            while self.pieces.pop_if(is_inside).is_some() {}
            self.pieces.push(Piece {
                start_ns,
                end_ns,
                covered_ns: end_ns - start_ns,
            });
        }
    }

    pub(super) fn len(&self) -> usize {
        self.pieces.len()
    }

    /// Retires what ends by `horizon_ns`, before which no later span starts.
    pub(super) fn settle(&mut self, horizon_ns: i64) {
        self.pieces.sort_unstable_by_key(|piece| piece.start_ns);
        self.pieces.dedup_by(|later, earlier| {
            let touches = later.start_ns <= earlier.end_ns;
            if touches {
                earlier.absorb(*later);
            }
            touches
        });
        let done = self
            .pieces
            .partition_point(|piece| piece.end_ns <= horizon_ns);
        self.retired_ns += self
            .pieces
            .drain(..done)
            .map(|piece| piece.covered_ns as u64)
            .sum::<u64>();

        // The open region that holds them here will cover the middle whole, so its gaps can go.
        if self.pieces.len() > 3 * KEPT_AT_EACH_END {
            let middle = KEPT_AT_EACH_END + 1..self.pieces.len() - KEPT_AT_EACH_END;
            let mut fused = self.pieces[KEPT_AT_EACH_END];
            self.pieces
                .drain(middle)
                .for_each(|piece| fused.absorb(piece));
            self.pieces[KEPT_AT_EACH_END] = fused;
        }
    }

    /// The union's length. Settle first.
    pub(super) fn total_ns(&self) -> u64 {
        self.retired_ns
            + self
                .pieces
                .iter()
                .map(|piece| piece.covered_ns as u64)
                .sum::<u64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_total_is_the_number_of_nanoseconds_in_any_span() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let starts = Vec::from_iter((0..80).map(|_| rng.i64(0..1000)));
            let mut spans = Vec::from_iter(starts.iter().map(|&ns| ns..ns + rng.i64(0..25)));
            let from_ns = rng.i64(0..100);
            let covered = (from_ns..1100).filter(|ns| spans.iter().any(|span| span.contains(ns)));
            let expected = covered.count() as u64;

            spans.sort_by_cached_key(|span| -span.end - rng.i64(0..100));
            let mut coverage = Coverage::starting_at(from_ns);
            while let Some(span) = spans.pop() {
                coverage.add(span.start, span.end);
                if spans.is_empty() || rng.bool() {
                    coverage.settle(spans.iter().map(|span| span.start).min().unwrap_or(1100));
                }
            }
            assert_eq!((coverage.total_ns(), coverage.len()), (expected, 0));
        }
    }
}
