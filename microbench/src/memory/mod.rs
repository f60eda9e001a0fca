//! A case's buffers, their contents, and the checks of them.

mod arena;
mod findings;
mod layout;
mod pattern;
mod plain;

pub(crate) use arena::Arena;
pub(crate) use findings::Findings;
pub use layout::Layout;
pub(crate) use layout::{BLOCKS, COUNTER, FETCHED, READY, SENT};
pub(crate) use pattern::{Epoch, Pattern};
