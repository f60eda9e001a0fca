//! A polling RDMA engine: put, get, put-with-signal and atomics on InfiniBand, RoCE and shared
//! memory.
//!
//! An [`Engine`] is one rank of a job. It exposes memory as [`Region`]s, which peers import as
//! [`Remote`]s. Operations ([`Put`], [`Get`], [`Atomic`]) start on a [`Context`], one for each
//! thread. Tags and slot signals arrive in the peer's [`Inbox`], at a [`Counter`], a [`Queue`] or
//! a handler.
//!
//! ```
#![doc = include_str!("../examples/put_signal.rs")]
//! ```
//!
//! Run it with `tagwire run -n 2 PROGRAM`. Without a launcher a program is a job of one rank.
#![deny(missing_docs)]

pub mod abi;
mod bootstrap;
mod clock;
mod collective;
mod completion;
mod context;
mod device;
mod engine;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod inbox;
mod job;
mod memory;
mod oob;
mod operation;
mod process;
mod profile;
mod progress;
mod region;
mod request;
mod service;
mod settings;
#[cfg(feature = "simulator")]
pub mod simulator;
mod sync;
pub mod tool;
mod transport;
mod wait;
mod wire;

pub use bootstrap::{Bootstrap, Rendezvous, Solo};
pub use clock::Wakeup;
pub use completion::{Arrival, Counter, Event, Queue, Received};
pub use context::{Batch, Context, Cost, Flush, Poster, Room, TargetCpu};
pub use device::{DeviceInfo, GidInfo, GidKind, Link, PortInfo};
pub use engine::{Engine, devices, probe};
pub use error::{Error, Refused, Result};
pub use inbox::{Inbox, Listener};
pub use memory::{Comparable, Pages, SharedPages, Snapshot};
pub use operation::{
    Atomic, AtomicPlace, Get, Integer, Message, Operation, Put, Scalar, Signal, Source, Typed,
};
pub use progress::SharedContext;
pub use region::{Handle, Place, Region, RegionOptions, Remote, Rights, Slice};
pub use request::{Class, Fields, Key, Kind, Opcode, Request, Status};
pub use settings::{Progress, Setting, Settings, Transport};
pub use transport::verbs::NicInfo;
pub use transport::{Piece, Stride};
pub use wait::{Compare, Wait, WaitSet};

/// A process's number in its job, from 0.
pub type Rank = usize;

/// The number of a completion target, below [`TARGETS`]. The user chooses it.
pub type Target = u16;

/// How many completion targets an inbox or a context can hold.
pub const TARGETS: Target = 1024;

/// The largest tag or slot value that rides in the immediate. A larger one costs a second request.
pub const MAX_IMMEDIATE_TAG: u64 = (1 << 20) - 1;

/// The most metadata on a tagged put or get, in bytes.
pub const MAX_METADATA: usize = 64;

/// The longest [`Message`], in bytes.
pub const MAX_MESSAGE: usize = transport::ring::MAX_PAYLOAD;

/// The longest borrowed slice that [`Context::try_post`] takes.
pub const MAX_COPIED: usize = 16 << 10;

/// The most ranks in a job.
pub const MAX_RANKS: usize = 1 << 20;

/// The most regions that one engine can have at a time.
pub const MAX_REGIONS: usize = 1 << 20;
