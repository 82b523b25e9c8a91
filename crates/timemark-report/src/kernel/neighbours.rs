//! Tells apart kernels whose short names are the same.

use std::collections::{BTreeMap, HashSet};

use super::short_name;
use super::signature::is_word;

/// The most words that are added to a name, and the most characters of one.
const MAX_WORDS: usize = 3;
const MAX_CHARS: usize = 24;

/// A short name for each of the distinct `full` names. Those that would be the same are followed by
/// words in which they differ, as in `elementwise<Mul> [BFloat16]`, or else by a number.
pub(crate) fn short_names(full: &[&str]) -> Vec<String> {
    let mut names = Vec::from_iter(full.iter().map(|full| short_name::of(full)));
    let mut added = vec![Vec::new(); full.len()];
    for _ in 0..MAX_WORDS {
        for group in alike(names.iter().zip(&added)) {
            let words = Vec::from_iter(group.iter().map(|&index| words(full[index])));
            for (index, word) in group.into_iter().zip(telling(&words)) {
                added[index].extend(word);
            }
        }
    }
    for (name, words) in names.iter_mut().zip(added) {
        let cut = |word: &str| String::from_iter(word.chars().take(MAX_CHARS));
        if !words.is_empty() {
            let words = Vec::from_iter(words.into_iter().map(cut));
            *name = format!("{name} [{}]", words.join(" "));
        }
    }
    for group in alike(names.iter()) {
        for (number, index) in (1..).zip(group) {
            names[index] = format!("{} #{number}", names[index]);
        }
    }
    names
}

/// The indices of each key that stands more than once.
fn alike<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<K, Vec<usize>>::new();
    for (index, key) in keys.enumerate() {
        groups.entry(key).or_default().push(index);
    }
    let groups = groups.into_values();
    groups.filter(|group| group.len() > 1).collect()
}

/// The words of a name, with the number of a lambda as one: `#2`. Namespaces come last, as they
/// tell least.
fn words(name: &str) -> Vec<&str> {
    let paths = name.split(|c| !is_word(c) && c != ':' && c != '#');
    let paths = paths.map(|path| path.trim_end_matches(':'));
    let (scopes, own): (Vec<_>, Vec<_>) = paths
        .map(|path| path.rsplit_once("::").unwrap_or(("", path)))
        .unzip();
    let parts = own.into_iter().chain(scopes);
    let words = parts.flat_map(|part| part.split(['_', ':']));
    words.filter(|word| !word.is_empty()).collect()
}

/// For each name its first word that not all have, and a number only where no name has another.
/// Where all have the same words, it is the first that stands in another place.
fn telling<'a>(names: &[Vec<&'a str>]) -> Vec<Option<&'a str>> {
    let sets = names.iter().map(HashSet::<_>::from_iter);
    let shared = sets.reduce(|all, set| &all & &set).unwrap_or_default();
    for numbers in [false, true] {
        let tells = |word: &&str| {
            (numbers || word.starts_with(char::is_alphabetic)) && !shared.contains(word)
        };
        let found = names.iter().map(|words| words.iter().copied().find(tells));
        let found = Vec::from_iter(found);
        if found.iter().any(Option::is_some) {
            return found;
        }
    }
    let longest = names.iter().map(Vec::len).max().unwrap_or(0);
    let differs = |&at: &usize| names.iter().any(|words| words.get(at) != names[0].get(at));
    let at = (0..longest).find(differs);
    names.iter().map(|words| words.get(at?).copied()).collect()
}
