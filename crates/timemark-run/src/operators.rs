//! PyTorch's ranges under `--operators`. Only an operator's gets a row, with its shapes.

use std::collections::HashSet;
use std::env;
use std::sync::Mutex;

use timemark::lock::lock;
use timemark::process::{PerProcess, run};

/// A sequence that grows has new shapes at each token. Later ones share the operator's plain row.
const MOST_SHAPES: usize = 512;
/// An operator on a list of tensors may have thousands.
const MOST_TENSORS: usize = 4;

/// Whether `message` is one of the ranges that `--operators` has PyTorch push.
pub(crate) fn is_ours(message: &str) -> bool {
    static IS_ON: PerProcess<bool> = PerProcess::new();
    *IS_ON.get_or_init(|| env::var_os(run::OPERATORS).is_some()) && message.contains(", op_id = ")
}

/// The row of such a range. `None` for a node of autograd's or a label, which are no operators.
pub(crate) fn row(message: &str) -> Option<String> {
    static SEEN: PerProcess<Mutex<HashSet<String>>> = PerProcess::new();
    let seen = SEEN.get_or_init(Mutex::default);
    bounded(message, &mut lock(seen))
}

fn bounded(message: &str, seen: &mut HashSet<String>) -> Option<String> {
    let (name, fields) = message.split_once(", ")?;
    let (library, operator) = name.split_once("::")?;
    if library.contains(char::is_uppercase) || operator.contains([':', ' ']) {
        return None;
    }
    let sizes = fields.split_once("sizes = ").map_or("", |(_, sizes)| sizes);
    let sizes = sizes.split_once(", input_op_ids").map_or(sizes, |it| it.0);
    let shapes = sizes
        .split(['[', ']'])
        .filter(|it| it.starts_with(char::is_numeric));
    let mut row = name.to_owned();
    for (index, shape) in shapes.take(MOST_TENSORS + 1).enumerate() {
        let shape = if index < MOST_TENSORS { shape } else { "..." };
        row.extend([
            if index == 0 { " " } else { ", " },
            &shape.replace(", ", "x"),
        ]);
    }
    if seen.len() < MOST_SHAPES {
        seen.insert(row.clone());
    }
    Some(if seen.contains(&row) {
        row
    } else {
        name.to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_are_bounded_in_length_and_in_number() {
        let mut seen = HashSet::new();
        let mut row = |sizes: &str| {
            let range = format!("aten::cat, op_id = 7, sizes = {sizes}, input_op_ids = [(1,0)]");
            bounded(&range, &mut seen).unwrap_or_default()
        };
        let list = "[[[1, 2], [3], [4], [5], [6], [7]], []]";
        assert_eq!(row(list), "aten::cat 1x2, 3, 4, 5, ...");
        let rows = HashSet::<_>::from_iter((0..2 * MOST_SHAPES).map(|n| row(&format!("[[{n}]]"))));
        assert!(rows.len() == MOST_SHAPES && rows.contains("aten::cat"));
        assert_eq!(row("[[3]]"), "aten::cat 3");
    }
}
