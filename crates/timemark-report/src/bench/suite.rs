use crate::BenchResult;
use crate::labels::{self, Labels};

/// Benchmark results that belong together. It displays as its [`table`](Self::table).
#[derive(Clone, Debug, PartialEq)]
pub struct Suite {
    pub(crate) labels: Labels,
    pub(crate) results: Vec<BenchResult>,
}

impl Suite {
    /// An empty suite, labelled with this process's `host`, `pid` and, under a launcher, `rank`.
    pub fn new() -> Self {
        let mut labels = Labels::new();
        labels::add_process(&mut labels);
        Self {
            labels,
            results: Vec::new(),
        }
    }

    /// Adds a result.
    pub fn push(&mut self, result: BenchResult) {
        self.results.push(result);
    }

    /// The results, in the order added.
    pub fn results(&self) -> &[BenchResult] {
        &self.results
    }

    pub(crate) fn mixes_cache_modes(&self) -> bool {
        let mut pairs = self.results.windows(2);
        pairs.any(|pair| pair[0].cache() != pair[1].cache())
    }

    /// The labels, by key.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Sets a label, such as a commit.
    pub fn set_label(&mut self, key: &str, value: impl ToString) {
        self.labels.insert(key.to_owned(), value.to_string());
    }
}

impl Default for Suite {
    fn default() -> Self {
        Self::new()
    }
}

impl Extend<BenchResult> for Suite {
    fn extend<I: IntoIterator<Item = BenchResult>>(&mut self, results: I) {
        self.results.extend(results);
    }
}

impl FromIterator<BenchResult> for Suite {
    fn from_iter<I: IntoIterator<Item = BenchResult>>(results: I) -> Self {
        let mut suite = Self::new();
        suite.extend(results);
        suite
    }
}
