/// Some calls, and their time together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// Their time.
    pub ns: u64,
    /// Their number.
    pub calls: u64,
}

impl Sum {
    /// Adds one call.
    #[inline]
    pub fn record(&mut self, ns: u64) {
        self.merge(Self { ns, calls: 1 });
    }

    /// Adds the calls of `other`.
    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.ns = self.ns.saturating_add(other.ns);
        self.calls = self.calls.saturating_add(other.calls);
    }

    /// Its calls that are not in `part`.
    pub(crate) fn without(self, part: Self) -> Self {
        Self {
            ns: self.ns.saturating_sub(part.ns),
            calls: self.calls.saturating_sub(part.calls),
        }
    }
}
