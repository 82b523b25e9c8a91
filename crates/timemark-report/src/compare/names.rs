//! Which cases are the same in every run, and which ones the user chose.

use std::collections::HashMap;

use timemark_core::Result;

use super::options::misuse;
use super::reading::{Process, Reading};
use crate::table::printable;

/// Takes the addresses out of the keys, since they differ in each process. Keys that differed
/// only in those, such as two lambdas', are then told apart by their order.
pub(super) fn forget_addresses(readings: &mut [Reading]) {
    let mut seen: HashMap<_, usize> = HashMap::new();
    for reading in readings {
        let plain = Vec::from_iter(reading.key.iter().map(|part| without_addresses(part)));
        if plain != reading.key {
            let earlier = seen
                .entry((plain.clone(), reading.setting.clone()))
                .or_default();
            reading.key = [plain, vec![earlier.to_string()]].concat();
            *earlier += 1;
        }
    }
}

/// An address follows `at`, as in Python, or has the digits of a pointer. A mask has 8 or 16.
fn without_addresses(text: &str) -> String {
    let mut parts = text.split("0x");
    let mut plain = String::from_iter(parts.next());
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        let digits = part.len() - rest.len();
        let is_address = (9..=12).contains(&digits) || (digits > 4 && plain.ends_with(" at "));
        plain.extend(["0x", if is_address { rest } else { part }]);
    }
    plain
}

/// Keeps the readings that one of `patterns` chooses, or all if there is none.
pub(super) fn choose(patterns: &[String], sides: &mut [Vec<Process>; 2]) -> Result<()> {
    let all = || sides.iter().flatten().flat_map(|process| &process.readings);
    if let Some(idle) = (patterns.iter()).find(|own| !all().any(|one| chooses(own, one))) {
        let example = all().next().map(|one| format!(", such as {}", one.name));
        return Err(misuse(printable(&format!(
            "only {idle:?} chooses no case; give a name from the table{}, with * for any text",
            example.unwrap_or_default()
        ))));
    }
    for process in sides.iter_mut().flatten().filter(|_| !patterns.is_empty()) {
        (process.readings).retain(|one| patterns.iter().any(|pattern| chooses(pattern, one)));
    }
    Ok(())
}

fn chooses(pattern: &str, reading: &Reading) -> bool {
    let plain = |text: &str| format!("/{}/", text.trim().replace('\\', "").to_lowercase());
    let pattern = plain(pattern);
    let names = [plain(&reading.name), plain(&reading.key.join("/"))];
    names.iter().any(|name| {
        let after = |rest, part| Some(str::split_once(rest, part)?.1);
        pattern.split('*').try_fold(name.as_str(), after).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_go_and_other_numbers_stay() {
        for (text, plain) in [
            (
                "f=<function relu at 0x7f3a2c1d5e40>",
                "f=<function relu at 0x>",
            ),
            ("<A object at 0x000001F2A3B4C5D6>", "<A object at 0x>"),
            ("0x55d0c0a1b2c0 and 0x104f3c000", "0x and 0x"),
            ("mask=0xffffffff", "mask=0xffffffff"),
            ("size=1920x1080x3", "size=1920x1080x3"),
        ] {
            assert_eq!(without_addresses(text), plain);
        }
    }
}
