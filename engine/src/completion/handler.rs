//! A completion target that runs the user's code inside progress.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Event;
use crate::process::panic_message;
use crate::{Context, Error, Poster, Result, Target};

thread_local! {
    static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// Set before any thread is first in a handler. In a shared library a thread-local costs a call, which
/// the polls of a process without handlers are spared.
static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);

#[inline]
fn expect_handlers() {
    // Every poll reads this line, so it is written only once.
    if !HAS_HANDLERS.load(Relaxed) {
        HAS_HANDLERS.store(true, Relaxed);
    }
}

#[inline(always)]
pub(crate) fn has_handlers() -> bool {
    HAS_HANDLERS.load(Relaxed)
}

/// Blocking inside a handler would wait for the progress that the handler is holding up.
#[inline]
pub(crate) fn refuse_in_handler() -> Result<()> {
    if has_handlers() && IN_HANDLER.get() { Err(Error::InHandler) } else { Ok(()) }
}

#[inline]
pub(crate) fn replace_in_handler(is_in_handler: bool) -> bool {
    if is_in_handler {
        expect_handlers();
    }
    IN_HANDLER.replace(is_in_handler)
}

/// Runs the user's code as a handler: it may not block. Fails with the message of its panic.
#[inline]
pub(crate) fn run_guarded(code: impl FnOnce()) -> Result<(), String> {
    expect_handlers();
    run_expected(code)
}

#[inline]
fn run_expected(code: impl FnOnce()) -> Result<(), String> {
    let was_in_handler = IN_HANDLER.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(code));
    IN_HANDLER.set(was_in_handler);
    outcome.map_err(|panic| panic_message(&*panic).to_owned())
}

type Function = dyn FnMut(&mut Poster<'_>, Event, &[u8]) + Send;

pub(crate) struct Handler(Box<Function>);

impl Handler {
    pub(crate) fn new(mut function: impl FnMut(&mut Poster<'_>, Event) + Send + 'static) -> Self {
        Self::with_bytes(move |poster, event, _| function(poster, event))
    }

    pub(crate) fn with_bytes(
        function: impl FnMut(&mut Poster<'_>, Event, &[u8]) + Send + 'static,
    ) -> Self {
        expect_handlers();
        Self(Box::new(function))
    }

    /// A panic is caught, and reported by the engine's next wait or progress call.
    #[inline]
    pub(crate) fn run(
        &mut self,
        target: Target,
        event: Event,
        bytes: &[u8],
        context: &mut Context,
    ) {
        if let Err(message) = run_expected(|| self.0(&mut Poster::new(context), event, bytes)) {
            context.core().job.notify(Error::HandlerPanicked { target, message });
        }
    }
}
