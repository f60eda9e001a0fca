//! Standard output, whose reader may go away.

use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;

use anyhow::Context;

/// Prints at once. Breaks if nobody reads any more, as after `| head`, which is no failure.
pub fn print(text: &str) -> anyhow::Result<ControlFlow<()>> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        outcome => outcome.map(ControlFlow::Continue).context("cannot write the output"),
    }
}
