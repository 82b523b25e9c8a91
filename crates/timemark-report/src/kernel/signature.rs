//! Takes a demangled C++ signature apart.

/// A kernel's name, without its return type and its parameters.
pub(super) struct Signature<'a> {
    /// With its namespaces.
    pub(super) function: &'a str,
    /// Its template arguments in their angle brackets, or nothing.
    pub(super) arguments: &'a str,
}

impl<'a> Signature<'a> {
    /// `None` for text that is no C++ name, such as `memcpy (host to device)`.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (mut depth, mut start, mut end) = (0_usize, 0, None);
        for (at, c) in text.char_indices() {
            match c {
                '<' => depth += 1,
                '>' => depth = depth.saturating_sub(1),
                ' ' if depth == 0 => start = at + 1,
                '(' if depth == 0 => {
                    end = Some(at);
                    break;
                }
                _ => {}
            }
        }
        let is_cpp = text.contains("::") || text.ends_with('>');
        let name = &text[start..end.or(is_cpp.then_some(text.len()))?];
        let (function, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
        (!function.is_empty()).then_some(Self {
            function,
            arguments,
        })
    }

    /// The types and functions that its arguments name, outermost first, each by its
    /// [`own_name`]. A lambda is named by the function that it stands in.
    pub(super) fn argument_names(&self) -> Vec<&'a str> {
        let (mut names, mut depth, mut start) = (Vec::new(), 0_usize, 0);
        for (at, c) in self.arguments.char_indices() {
            if is_word(c) || c == ':' {
                continue;
            }
            let path = &self.arguments[start..at];
            // What follows `>::` or `)::` is a member of what was just named.
            if depth == 0 && !path.starts_with(':') {
                names.extend(Some(own_name(path)).filter(|name| !name.is_empty()));
            }
            match c {
                '(' | '{' => depth += 1,
                ')' | '}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            start = at + c.len_utf8();
        }
        names
    }
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The last part of a qualified name that says something: `gemvx` of `internal::gemvx::kernel`.
pub(super) fn own_name(path: &str) -> &str {
    let mut parts = path.rsplit("::").filter(|part| !part.is_empty());
    let last = parts.clone().next().unwrap_or_default();
    let says_something = |part: &&str| !["kernel", "functor", "operator"].contains(part);
    parts.find(says_something).unwrap_or(last)
}
