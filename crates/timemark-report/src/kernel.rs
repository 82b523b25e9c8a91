//! Kernels as users see them.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use crate::raw::{Kernels, Sum};

/// The start of a sentence, which ends with the switch to turn on.
pub(crate) const NO_KERNEL_NOTE: &str =
    "No kernel was recorded. Kernel times need CUDA, the feature cupti, and";
/// The name of the entry that sums the kernels whose names found no room.
const REST: &str = "(others)";
/// The most characters of a short name.
const SHORT_CHARS: usize = 40;

/// The runs of one kernel, copy or fill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelStats {
    /// `None` for the rest.
    pub(crate) name: Option<Arc<str>>,
    pub(crate) runs: Sum,
}

impl KernelStats {
    /// Its demangled name in full. The kernels whose names found no room are summed as `(others)`.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(REST)
    }

    /// Its name as tables give it: without return type, namespaces and parameters, and cut to 40
    /// characters. Two kernels may share one.
    pub fn short_name(&self) -> String {
        short_name(self.name())
    }

    /// How often it ran in the calls whose kernels were recorded.
    pub fn calls(&self) -> u64 {
        self.runs.calls
    }

    /// The time of those runs together.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.runs.ns)
    }
}

impl Kernels {
    /// The longest first, and then the rest as one.
    pub(crate) fn stats(&self) -> Vec<KernelStats> {
        let named = self.named.iter().map(|(name, &runs)| KernelStats {
            name: Some(name.clone()),
            runs,
        });
        let mut stats = Vec::from_iter(named);
        stats.sort_by_key(|kernel| Reverse(kernel.runs.ns));
        stats.extend((self.rest.calls > 0).then_some(KernelStats {
            name: None,
            runs: self.rest,
        }));
        stats
    }
}

pub(crate) fn short_name(full: &str) -> String {
    let plain = full.replace("(anonymous namespace)::", "");
    let name = signature_name(&plain).map_or_else(|| full.to_owned(), with_telling_argument);
    match name.char_indices().nth(SHORT_CHARS) {
        Some(_) => String::from_iter(name.chars().take(SHORT_CHARS - 3)) + "...",
        None => name,
    }
}

/// The function's own name in a C++ signature, with its template arguments. `None` for any other
/// text, such as `memcpy (host to device)`.
fn signature_name(signature: &str) -> Option<&str> {
    let (mut depth, mut start) = (0_usize, 0);
    for (at, c) in signature.char_indices() {
        match c {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            ' ' | ':' if depth == 0 => start = at + 1,
            '(' if depth == 0 => return (start < at).then(|| &signature[start..at]),
            _ => {}
        }
    }
    let is_cpp = signature.contains("::") || signature.ends_with('>');
    Some(&signature[start..]).filter(|name| is_cpp && !name.is_empty())
}

/// Libraries run many operations through one template, and name the operation in an argument. So
/// a name that is too long keeps the one argument that most likely does.
fn with_telling_argument(name: &str) -> String {
    let Some((function, arguments)) = name.split_once('<').filter(|_| name.len() > SHORT_CHARS)
    else {
        return name.to_owned();
    };
    let words = arguments.split(|c: char| !c.is_alphanumeric() && c != '_');
    let mut words = words.filter(|word| word.len() > 3 && !word.starts_with("gpu_kernel"));
    let names_work = |word: &&str| {
        let word = word.to_ascii_lowercase();
        ["functor", "kernel", "gemm", "ops"]
            .iter()
            .any(|part| word.contains(part))
    };
    match words.find(names_work) {
        Some(word) if function.len() + word.len() + 2 <= SHORT_CHARS => {
            format!("{function}<{word}>")
        }
        Some(word) => format!("<{word}>"),
        None => function.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_keeps_what_tells_kernels_apart() {
        for (full, short) in [
            ("cast_bf16_f32", "cast_bf16_f32"),
            ("memcpy (host to device)", "memcpy (host to device)"),
            ("Memcpy HtoD", "Memcpy HtoD"),
            ("saxpy(int, float, float const*)", "saxpy"),
            (
                "void md::(anonymous namespace)::pair<3, float>(md::Atoms)",
                "pair<3, float>",
            ),
            (
                "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >(int)",
                "<CUDAFunctor_add>",
            ),
            (
                "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::MeanOps<float> > >(int)",
                "reduce_kernel<MeanOps>",
            ),
            (
                "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64",
                "sm90_xmma_gemm_bf16bf16_bf16f32_f32_t...",
            ),
            ("(others)", "(others)"),
            ("", ""),
        ] {
            assert_eq!(short_name(full), short);
        }
    }
}
