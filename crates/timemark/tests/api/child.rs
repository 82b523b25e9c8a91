//! Runs a part of a test in a process of its own, whose environment the test chooses.

use std::env;
use std::process::Command;

const CHILD: &str = "TIMEMARK_TEST_CHILD";

/// The command of a child that runs `program`. In that child it runs it, and exits.
pub(crate) fn child(program: impl FnOnce()) -> Command {
    if env::var_os(CHILD).is_some() {
        program();
        std::process::exit(0);
    }
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread has its name");
    let mut child = Command::new(env::current_exe().expect("the test has a path"));
    child.args([test, "--exact", "--nocapture"]).env(CHILD, "1");
    child
}

/// What a child that succeeds writes to stderr.
pub(crate) fn stderr_of(child: &mut Command) -> String {
    let output = child.output().expect("the test starts");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stderr).into_owned()
}
