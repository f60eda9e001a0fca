//! How the operations of a case are issued.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// How a sender learns that operations have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Completion {
    /// A flush after each burst
    #[default]
    Flush,
    /// A counter
    Counter,
    /// An event in a queue for each operation
    Queue,
    /// A call of a handler for each operation
    Handler,
    /// A new request for each operation
    Request,
    /// Persistent requests, started again and again
    Persistent,
}

/// The memory on the sender's side of a put or get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Buffers {
    /// A region
    #[default]
    Registered,
    /// Plain memory, which the engine has not seen
    Unregistered,
}
