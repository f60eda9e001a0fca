//! The progress bar. It has no thread and no timer: it is drawn only between trials.

use std::io;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rustix::fs::{FileType, fstat};

/// Each drawing wakes the terminal, which may want a core that is being measured.
const DRAWS_A_SECOND: u8 = 4;
const STEPS_A_ROW: u64 = 1000;

/// Invisible unless stderr is a terminal. Dropping it wipes it.
pub struct Progress {
    bar: ProgressBar,
    rows: usize,
}

impl Progress {
    pub fn new(rows: usize) -> anyhow::Result<Self> {
        // What reads a pipe, such as `tee`, would print in the middle of the bar.
        let is_piped = fstat(io::stdout())
            .is_ok_and(|stdout| FileType::from_raw_mode(stdout.st_mode) == FileType::Fifo);
        let target = match is_piped {
            true => ProgressDrawTarget::hidden(),
            false => ProgressDrawTarget::stderr_with_hz(DRAWS_A_SECOND),
        };
        let style =
            ProgressStyle::with_template("{msg} [{bar:30}] {percent:>3}% {elapsed_precise}")?;
        let bar = ProgressBar::with_draw_target(Some(rows as u64 * STEPS_A_ROW), target);
        let progress = Self { bar: bar.with_style(style.progress_chars("=> ")), rows };
        progress.show(0, 0.0);
        Ok(progress)
    }

    /// `fraction` is of the row that follows those that are `done`.
    pub fn show(&self, done: usize, fraction: f64) {
        let steps = (done as f64 + fraction.clamp(0.0, 1.0)) * STEPS_A_ROW as f64;
        let message = format!("row {} of {}", self.rows.min(done + 1), self.rows);
        if self.bar.message() != message {
            self.bar.set_message(message);
        }
        self.bar.set_position(steps as u64);
    }

    /// Takes the bar away while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}
