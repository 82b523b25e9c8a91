//! The ranges that a thread has pushed. They pop in order within a domain, and all domains nest
//! in one tree.

use std::cell::RefCell;

use crate::session::{Open, Place, with_session};

/// Bounds the memory of a loop that lacks its pop. Further pushes are only counted.
const MOST_PUSHED: usize = 1 << 12;

struct Stack {
    domain: usize,
    /// `None` for a push that the session could not take, or that has no row.
    pushed: Vec<Option<Open>>,
    unkept: usize,
    /// Whether the last of `pushed` is a leaf, in which the domain's ranges get no row.
    is_in_leaf: bool,
}

thread_local!(static STACKS: RefCell<Vec<Stack>> = const { RefCell::new(Vec::new()) });

/// Opens a region, lets `describe` add to it, and returns how many the domain had open before.
pub(crate) fn push(domain: usize, name: &str, describe: impl FnMut(&mut Open)) -> Option<usize> {
    let has_room = with_stack(domain, |stack| {
        stack.unkept += usize::from(stack.is_in_leaf || stack.pushed.len() >= MOST_PUSHED);
        stack.unkept == 0
    })?;
    let mut open = has_room.then(|| with_session(|session| session.open(name, Place::Nested)));
    open.iter_mut().flatten().for_each(describe);
    with_stack(domain, |stack| {
        stack.pushed.extend(open);
        stack.pushed.len() + stack.unkept - 1
    })
}

/// As [`push`], of a range whose inner ones get no row. With no `name` it has no row.
pub(crate) fn push_leaf(domain: usize, name: impl FnOnce() -> Option<String>) -> Option<usize> {
    let is_kept = with_stack(domain, |it| !it.is_in_leaf && it.pushed.len() < MOST_PUSHED)?;
    if !is_kept {
        return push(domain, "", |_| ());
    }
    let open = name().and_then(|name| with_session(|it| it.open(&name, Place::Nested)));
    with_stack(domain, |stack| {
        stack.is_in_leaf = open.is_some();
        stack.pushed.push(open);
        stack.pushed.len() - 1
    })
}

/// Closes the domain's latest region, and returns how many are left. `None` if it had none.
pub(crate) fn pop(domain: usize) -> Option<usize> {
    // Closed once the stacks are no longer borrowed, since closing may call a driver.
    let (_open, left) = with_stack(domain, |stack| {
        let open = match &mut stack.unkept {
            0 => {
                stack.is_in_leaf = false;
                stack.pushed.pop()?
            }
            unkept => {
                *unkept -= 1;
                None
            }
        };
        Some((open, stack.pushed.len() + stack.unkept))
    })??;
    Some(left)
}

/// `None` while the thread ends, or in a signal handler that interrupted this.
fn with_stack<T>(domain: usize, work: impl FnOnce(&mut Stack) -> T) -> Option<T> {
    let run = |stacks: &RefCell<Vec<Stack>>| {
        let mut stacks = stacks.try_borrow_mut().ok()?;
        let at = stacks.iter().position(|stack| stack.domain == domain);
        let at = at.unwrap_or_else(|| {
            stacks.push(Stack {
                domain,
                pushed: Vec::new(),
                unkept: 0,
                is_in_leaf: false,
            });
            stacks.len() - 1
        });
        Some(work(&mut stacks[at]))
    };
    STACKS.try_with(run).ok().flatten()
}

impl Drop for Stack {
    fn drop(&mut self) {
        // The innermost first.
        while self.pushed.pop().is_some() {}
    }
}
