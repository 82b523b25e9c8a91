//! Results go to stdout and everything else to stderr. Unlike `println!`, neither call panics.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

/// Writes `result` and a newline to stdout. A closed pipe is no error, and so leaves the exit code
/// as it would have been.
pub(crate) fn print(result: impl Display) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match writeln!(stdout, "{result}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let message = format!("cannot write to stdout: {error}");
            Err(io::Error::new(error.kind(), message))
        }
        _ => Ok(()),
    }
}

/// Writes `message` and a newline to stderr.
pub(crate) fn note(message: impl Display) {
    // If stderr fails, there is nowhere left to say so.
    // In one write, so that the lines of several ranks do not mix.
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}
