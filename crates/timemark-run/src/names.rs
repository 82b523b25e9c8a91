//! Makes one name of those that differ only by a counter or an id.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

const UNNAMED: &str = "(unnamed)";
/// What PyTorch's `emit_nvtx` appends to an operation's name.
const SUFFIXES: [&str; 4] = [", seq = ", ", op_id = ", ", stashed seq = ", ", sizes = "];
/// A number straight after one of these is a counter. After another word it is a part of the name,
/// as in `conv2` and `fp16`, unless it is long.
const COUNTED: [&str; 12] = [
    "batch",
    "cycle",
    "epoch",
    "frame",
    "it",
    "iter",
    "iteration",
    "request",
    "round",
    "step",
    "timestep",
    "token",
];
const LONG_NUMBER: usize = 4;

/// The text at `name`, which may be in any encoding.
///
/// # Safety
///
/// It is null, or terminated and alive for `'a`.
pub(crate) unsafe fn read<'a>(name: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    name.unwrap_or_default().to_string_lossy()
}

/// The name of the row that `name` shares with its like.
pub(crate) fn shared(name: &str) -> Cow<'_, str> {
    let is_suffix = |&(at, _): &(usize, _)| SUFFIXES.iter().any(|it| name[at..].starts_with(it));
    let suffix = name.match_indices(',').find(is_suffix);
    let name = suffix.map_or(name, |(at, _)| &name[..at]).trim();
    // XLA's `Name:#key=value,key=value#`, of which only a module's name tells rows apart.
    let Some((name, pairs)) = name.strip_suffix('#').and_then(|it| it.split_once('#')) else {
        return starred(name);
    };
    let name = name.trim_end_matches(':');
    let mut modules = pairs
        .split(',')
        .filter_map(|it| it.strip_prefix("hlo_module="));
    match modules.next().filter(|_| name == "XlaModule") {
        Some(module) => starred(module).into_owned().into(),
        None => starred(name),
    }
}

/// Whether `name` is the one that a user typed as `wanted`, in any letter case, with or without
/// its domain and its counter.
pub(crate) fn is(name: &str, wanted: &str) -> bool {
    let is_it = |name: &str| {
        let stem = name.trim_end_matches(['*', ' ', '_', '-', '.', '#', '=', ':']);
        name.eq_ignore_ascii_case(wanted) || stem.eq_ignore_ascii_case(wanted)
    };
    is_it(name) || name.split_once(':').is_some_and(|(_, name)| is_it(name))
}

/// `name` with a star for each counter and address.
fn starred(name: &str) -> Cow<'_, str> {
    if name.is_empty() {
        return UNNAMED.into();
    }
    let (mut done, mut copied, mut at) = (String::new(), 0, 0);
    for part in name.split_inclusive(|letter: char| !letter.is_alphanumeric()) {
        let word = part.trim_end_matches(|letter: char| !letter.is_alphanumeric());
        if let Some(kept) = before_counter(word) {
            done.extend([&name[copied..at + kept], "*"]);
            copied = at + word.len();
        }
        at += part.len();
    }
    match copied {
        0 => name.into(),
        _ => (done + &name[copied..]).into(),
    }
}

/// How much of `word` comes before its counter, if it ends in one.
fn before_counter(word: &str) -> Option<usize> {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_hash = word.len() >= 8 && is_hex(word) && word.contains(char::is_numeric);
    if is_hash || word.strip_prefix("0x").is_some_and(is_hex) {
        return Some(0);
    }
    let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let digits = word.len() - stem.len();
    let is_counted = || stem.is_empty() || COUNTED.iter().any(|it| it.eq_ignore_ascii_case(stem));
    (digits >= LONG_NUMBER || digits > 0 && is_counted()).then_some(stem.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_and_ids_go() {
        for (name, row) in [
            ("iteration 1234", "iteration *"),
            ("Step17", "Step*"),
            ("layers.3.mlp", "layers.*.mlp"),
            ("größe 2 von 10", "größe * von *"),
            ("buffer 0x7f3a, id=9f8e7d6c", "buffer *, id=*"),
            ("task20391", "task*"),
            ("aten::mm, seq = 12, op_id = 99", "aten::mm"),
            ("aten::add, op_id = 7, sizes = [[2, 3]]", "aten::add"),
            ("XlaModule:#hlo_module=jit_step,program_id=7#", "jit_step"),
            ("Thunk:#hlo_op=fusion.12,hlo_module=jit_step#", "Thunk"),
            (" ", UNNAMED),
        ] {
            assert_eq!(shared(name), row);
        }
    }

    #[test]
    fn a_number_that_is_part_of_a_word_stays() {
        for name in [
            "conv2d", "fc1", "fp16 H2D", "3d fft", "a, b", "C#", "deadbeef",
        ] {
            assert_eq!(shared(name), name);
        }
    }

    #[test]
    fn a_step_is_found_as_people_type_it() {
        for name in ["timestep", "TimeStep *", "solver:timestep_*"] {
            assert!(is(name, "timestep"), "{name}");
        }
        assert!(is("Solver::advance", "solver::advance") && !is("timesteps", "timestep"));
    }
}
