//! What there is to see. It is all static, so looking takes no lock and no allocation.

mod events;
mod variables;

pub(super) use events::EVENT_TYPES;
pub use events::{Cause, Detail, EventType, Field, Notice};
pub(super) use variables::Reading;
pub use variables::{PerformanceVariable, VariableClass};

use super::ControlVariable;
use crate::{Error, Result, Settings};

/// The engine's settings and constants.
pub fn control_variables() -> &'static [ControlVariable] {
    Settings::TABLE
}

/// What a [`Session`](super::Session) can read.
pub fn performance_variables() -> &'static [PerformanceVariable] {
    variables::TABLE
}

/// What a tool can [register](super::Tools::register) for.
pub fn event_types() -> &'static [EventType] {
    EVENT_TYPES
}

/// The groups of variables and events. Each of those is in one.
pub fn categories() -> &'static [Category] {
    use Category as C;
    &[C::OPERATIONS, C::FLOW_CONTROL, C::PROGRESS, C::CONNECTIONS, C::MEMORY, C::DEVICE, C::TOOLS]
}

/// A group of variables and events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Category {
    /// Unique among categories.
    pub name: &'static str,
    /// What it is about.
    pub description: &'static str,
}

impl Category {
    pub(crate) const OPERATIONS: Self =
        Self::new("operations", "What is posted, how its bytes travel, and what arrives.");
    pub(crate) const FLOW_CONTROL: Self =
        Self::new("flow_control", "Queues, credits, and what holds a post up.");
    pub(crate) const PROGRESS: Self = Self::new("progress", "Who polls, and with what success.");
    pub(crate) const CONNECTIONS: Self =
        Self::new("connections", "The job, its connections and its failures.");
    pub(crate) const MEMORY: Self = Self::new("memory", "Regions, pools and pinned pages.");
    pub(crate) const DEVICE: Self = Self::new("device", "The RDMA port and its own counters.");
    pub(crate) const TOOLS: Self = Self::new("tools", "The tools that an engine starts by itself.");

    const fn new(name: &'static str, description: &'static str) -> Self {
        Self { name, description }
    }

    /// The indices of its members in [`control_variables`].
    pub fn control_variables(&self) -> impl Iterator<Item = usize> {
        self.members(control_variables().iter().map(|member| member.category))
    }

    /// The indices of its members in [`performance_variables`].
    pub fn performance_variables(&self) -> impl Iterator<Item = usize> {
        self.members(performance_variables().iter().map(|member| member.category))
    }

    /// The indices of its members in [`event_types`].
    pub fn event_types(&self) -> impl Iterator<Item = usize> {
        self.members(event_types().iter().map(|member| member.category))
    }

    fn members(&self, all: impl Iterator<Item = Self>) -> impl Iterator<Item = usize> {
        all.enumerate().filter_map(move |(index, category)| (category == *self).then_some(index))
    }
}

/// The error names no name, since making it must not allocate.
fn position<'a>(
    what: &'static str,
    mut names: impl Iterator<Item = &'a str>,
    name: &str,
) -> Result<usize> {
    names.position(|known| known.eq_ignore_ascii_case(name.trim())).ok_or(Error::UnknownName(what))
}

macro_rules! by_name {
    ($($type:ty, $list:ident, $what:literal;)*) => {$(
        impl $type {
            /// Looks one up by its name, in any letter case.
            pub fn find(name: &str) -> Result<&'static Self> {
                Self::index_of(name).map(|index| &$list()[index])
            }

            #[doc = concat!("As [`Self::find`], but gives its index in [`", stringify!($list), "`].")]
            pub fn index_of(name: &str) -> Result<usize> {
                position($what, $list().iter().map(|known| known.name), name)
            }
        }
    )*};
}

by_name! {
    ControlVariable, control_variables, "control variable";
    PerformanceVariable, performance_variables, "performance variable";
    EventType, event_types, "event type";
    Category, categories, "category";
}
