//! Region paths: names joined by `/`, with a `\` before each `/` and `\` inside a name.

use crate::model::role::Role;

/// Appends the name of a child to `path`. A top-level name has no `parent`. One that reads as a row
/// of ours, such as `(outside)`, begins with a `\`.
pub fn push_name(path: &mut String, has_parent: bool, name: &str) {
    if has_parent {
        path.push('/');
    } else if Role::REMAINDERS.map(Role::row_name).contains(&Some(name)) {
        path.push('\\');
    }
    for c in name.chars() {
        if matches!(c, '/' | '\\') {
            path.push('\\');
        }
        path.push(c);
    }
}

/// The one of `paths` that a user means by `wanted`: itself, or else the only path that reads the
/// same without its escapes.
pub(crate) fn resolve<'a>(
    paths: impl Iterator<Item = &'a str> + Clone,
    wanted: &str,
) -> Option<&'a str> {
    paths.clone().find(|&path| path == wanted).or_else(|| {
        let mut alike = paths.filter(|path| unescaped(path).eq(wanted.chars()));
        let first = alike.next()?;
        alike.all(|path| path == first).then_some(first)
    })
}

fn unescaped(path: &str) -> impl Iterator<Item = char> {
    let mut chars = path.chars();
    std::iter::from_fn(move || match chars.next()? {
        '\\' => chars.next(),
        c => Some(c),
    })
}
