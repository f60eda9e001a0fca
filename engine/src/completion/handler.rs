//! A completion target that runs the user's code inside progress.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Event;
use crate::process::panic_message;
use crate::{Context, Error, Poster, Result, Target};

thread_local! {
    static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// Blocking inside a handler would wait for the progress that the handler is holding up.
#[inline]
pub(crate) fn refuse_in_handler() -> Result<()> {
    if IN_HANDLER.get() { Err(Error::InHandler) } else { Ok(()) }
}

#[inline]
pub(crate) fn replace_in_handler(is_in_handler: bool) -> bool {
    IN_HANDLER.replace(is_in_handler)
}

/// Runs the user's code as a handler: it may not block. Fails with the message of its panic.
#[inline]
pub(crate) fn run_guarded(code: impl FnOnce()) -> Result<(), String> {
    let was_in_handler = replace_in_handler(true);
    let outcome = catch_unwind(AssertUnwindSafe(code));
    replace_in_handler(was_in_handler);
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
        if let Err(message) = run_guarded(|| self.0(&mut Poster::new(context), event, bytes)) {
            context.core().job.notify(Error::HandlerPanicked { target, message });
        }
    }
}
