//! Safety levels, and the one table of what may be called at each.

use std::cell::Cell;
use std::fmt;

use crate::completion::replace_in_handler;
use crate::{Error, Result};

/// How careful a callback must be. Each level includes the limits of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Safety {
    /// Set-up: it may do anything.
    None,
    /// Inside a post or progress: it may not block in the engine.
    Restricted,
    /// On the engine's own threads, or while another of the tool's callbacks runs.
    ThreadSafe,
    /// Inside a signal handler: no lock and no allocation.
    AsyncSignalSafe,
}

impl Safety {
    /// From the least restricted.
    pub const ALL: [Self; 4] =
        [Self::None, Self::Restricted, Self::ThreadSafe, Self::AsyncSignalSafe];

    /// In lower case, with underscores.
    pub fn name(self) -> &'static str {
        ["none", "restricted", "thread_safe", "async_signal_safe"][self as usize]
    }

    /// The level that this thread is held to. None outside callbacks and [`Self::within`].
    pub fn current() -> Option<Self> {
        LEVEL.get()
    }

    /// Holds `code` to this level, or to a stricter one that is in force.
    ///
    /// The engine cannot tell that a signal handler is running. Wrap the handler's body in
    /// `Safety::AsyncSignalSafe.within(..)`, and a call that could deadlock fails instead.
    #[inline]
    pub fn within<T>(self, code: impl FnOnce() -> T) -> T {
        struct Restore(Option<Safety>, Option<bool>);

        impl Drop for Restore {
            fn drop(&mut self) {
                LEVEL.set(self.0);
                self.1.map(replace_in_handler);
            }
        }

        // Waits and progress test only the handlers' flag.
        let before = Restore(LEVEL.get(), (self > Self::None).then(|| replace_in_handler(true)));
        LEVEL.set(before.0.max(Some(self)));
        code()
    }
}

impl fmt::Display for Safety {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What this thread is in the middle of.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moment {
    pub(super) level: Option<Safety>,
    pub(super) is_engine_thread: bool,
}

thread_local! {
    // Apart, since reading both at once just after writing one would stall the processor.
static LEVEL: Cell<Option<Safety>> = const { Cell::new(None) };
static IS_ENGINE_THREAD: Cell<bool> = const { Cell::new(false) };
}

impl Moment {
    #[inline]
    pub(super) fn now() -> Self {
        Self { level: LEVEL.get(), is_engine_thread: IS_ENGINE_THREAD.get() }
    }

    /// For the simulator, whose threads share one set of thread-locals.
    #[cfg(feature = "simulator")]
    pub(crate) fn replace(self) -> Self {
        Self {
            level: LEVEL.replace(self.level),
            is_engine_thread: IS_ENGINE_THREAD.replace(self.is_engine_thread),
        }
    }
}

pub(crate) fn become_engine_thread() {
    IS_ENGINE_THREAD.set(true);
}

macro_rules! calls {
    ($($call:ident, $name:literal, $strictest:expr, $description:literal;)*) => {
        /// A row of the table of what a callback may call. Outside callbacks all are allowed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Call {
            $(#[doc = $description] $call,)*
        }

        impl Call {
            /// Every row.
            pub const ALL: &[Self] = &[$(Self::$call,)*];

            const ROWS: &[(&str, Option<Safety>, &str)] = &[$(($name, $strictest, $description),)*];
        }
    };
}

const ALWAYS: Option<Safety> = Some(Safety::AsyncSignalSafe);
const LOCKS: Option<Safety> = Some(Safety::ThreadSafe);
const BLOCKS: Option<Safety> = Some(Safety::None);

calls! {
    ReadEvent, "read_event", ALWAYS, "Read the event's fields, timestamp and source";
    DescribeEvents, "describe_events", ALWAYS, "Count, describe and look up event types and sources";
    DescribeVariables, "describe_variables", ALWAYS, "Count, describe and look up variables";
    DescribeCategories, "describe_categories", ALWAYS, "Count, describe and look up categories";
    ReadControl, "read_control", ALWAYS, "Read a control variable of any scope";
    ReadPerformance, "read_performance", ALWAYS, "Read or reset a performance variable's handle";
    StartHandle, "start_handle", LOCKS, "Start or stop a handle";
    CreateSession, "create_session", LOCKS, "Create or free a session";
    CreateHandle, "create_handle", LOCKS, "Allocate or free a handle";
    GetHints, "get_hints", LOCKS, "Read a registration's hints";
    SetHints, "set_hints", LOCKS, "Set a registration's hints";
    SetDroppedHandler, "set_dropped_handler", LOCKS, "Set a registration's dropped handler";
    Register, "register", LOCKS, "Create, attach, detach or free a registration, or set its callbacks";
    SetAttribute, "set_attribute", LOCKS, "Set an attribute on a post event's request";
    WriteLocalControl, "write_local_control", LOCKS, "Write a control variable of local scope";
    WriteOtherControl, "write_other_control", None, "Write a control variable of any other scope";
    UseEngine, "use_engine", BLOCKS, "Wait, drive progress, import, make a region or a context, end the job";
}

impl Call {
    /// In lower case, with underscores.
    pub fn name(self) -> &'static str {
        Self::ROWS[self as usize].0
    }

    /// The strictest level at which it is allowed. None if no callback may make it.
    pub fn strictest(self) -> Option<Safety> {
        Self::ROWS[self as usize].1
    }

    /// The calls that the row covers.
    pub fn description(self) -> &'static str {
        Self::ROWS[self as usize].2
    }

    /// One cell of the table.
    pub fn is_allowed_at(self, level: Safety) -> bool {
        Some(level) <= self.strictest()
    }

    /// Fails with [`Error::NotAllowed`] if this thread may not make the call now.
    #[inline]
    pub fn permit(self) -> Result<()> {
        match Safety::current() {
            Some(level) if !self.is_allowed_at(level) => {
                Err(Error::NotAllowed { call: self, level })
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_the_table() {
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tools.md");
        let row = |call: &Call| {
            let level = call.strictest().map_or("Never".into(), |level| format!("`{level}`"));
            format!("| `{}` | {} | {level} |\n", call.name(), call.description())
        };
        let rows: String = Call::ALL.iter().map(row).collect();
        let is_listed =
            std::fs::read_to_string(manual).unwrap().contains(&format!("|---|\n{rows}\n"));
        assert!(is_listed, "docs/tools.md should hold:\n{rows}");
    }
}
