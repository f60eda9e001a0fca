//! The one table of event types and their fields.

use std::time::Duration;

use super::Category;
use crate::tool::{Typed, Value, ValueType};
use crate::{Opcode, Rank, Result, Target, Transport};

/// Describes one type of event.
#[derive(Debug)]
#[non_exhaustive]
pub struct EventType {
    /// Unique among event types.
    pub name: &'static str,
    /// When it is raised.
    pub description: &'static str,
    /// Its group.
    pub category: Category,
    /// In the order of [`Event::field`](crate::tool::Event::field).
    pub fields: &'static [Field],
    pub(in crate::tool) index: usize,
}

/// Describes one field of an event.
#[derive(Debug)]
#[non_exhaustive]
pub struct Field {
    /// Unique within its event type.
    pub name: &'static str,
    /// Its type. Where it does not apply, its value is [`Value::None`].
    pub value_type: ValueType,
    /// What it means.
    pub description: &'static str,
}

macro_rules! events {
    ($($variant:ident, $name:literal, $category:ident, $description:literal {
        $($field:ident: $type:ty, $meaning:literal;)*
    })*) => {
        /// An event's fields, with their Rust types.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Detail {
            $(#[doc = $description] #[non_exhaustive] $variant { $(#[doc = $meaning] $field: $type,)* },)*
        }

        enum Index { $($variant,)* }

        pub(in crate::tool) const EVENT_TYPES: &[EventType] = &[$(EventType {
            name: $name,
            description: $description,
            category: Category::$category,
            fields: &[$(Field {
                name: stringify!($field),
                value_type: <$type as Typed>::TYPE,
                description: $meaning,
            },)*],
            index: Index::$variant as usize,
        },)*];

        impl Detail {
            /// Its type.
            #[inline]
            pub fn event_type(&self) -> &'static EventType {
                &EVENT_TYPES[match self { $(Self::$variant { .. } => Index::$variant,)* } as usize]
            }

            /// The field of this index in [`EventType::fields`], if there is one.
            pub fn field(&self, index: usize) -> Option<Value<'static>> {
                match *self {
                    $(Self::$variant { $($field,)* } => [$($field.value(),)*].get(index).copied(),)*
                }
            }
        }
    };
}

events! {
    Post, "post", OPERATIONS, "An operation begins. One that is refused, or fails its checks, raises none." {
        id: u64, "Unique within the source; its completion has the same.";
        operation: Opcode, "What it is.";
        rank: Option<Rank>, "The peer.";
        length: usize, "The bytes that it moves.";
        tag: u64, "Its tag.";
        target: Option<Target>, "The target that it notifies in the peer's inbox.";
        context: Option<u64>, "The number of the context that posts it.";
    }
    Completion, "completion", OPERATIONS, "The engine learns that an operation has ended at this rank." {
        id: u64, "That of its post.";
        operation: Opcode, "What it was.";
        rank: Option<Rank>, "The peer.";
        length: usize, "The bytes that it was to move.";
        tag: u64, "Its tag.";
        duration: Option<Duration>, "The time since its post, if that was timed.";
        failed: bool, "Whether it, or other work under way on its connection, was lost.";
    }
    Notification, "notification", OPERATIONS, "A tag, a message or a slot signal has reached its target in an inbox." {
        notice: Notice, "What it is.";
        rank: Rank, "The sender.";
        length: usize, "The bytes of the transfer or the message.";
        tag: u64, "The tag, or a slot signal's value.";
        target: Target, "The target.";
        context: u64, "The number of the sender's context.";
    }
    Stall, "stall", FLOW_CONTROL, "A post found no room: it was refused, has been queued, or has ended its wait." {
        cause: Cause, "What held it up first.";
        rank: Rank, "The peer.";
        refused: bool, "Whether the caller got WouldBlock.";
        duration: Option<Duration>, "How long the caller waited.";
    }
    Connect, "connect", CONNECTIONS, "A queue pair or a shared-memory ring has been set up." {
        rank: Rank, "The peer.";
        transport: Transport, "shm for a ring, verbs for a queue pair.";
        service: bool, "Whether it carries requests for a peer's CPU to serve.";
        accepted: bool, "Whether the peer asked for it.";
    }
    PeerFailure, "peer_failure", CONNECTIONS, "A rank is found dead, or a connection to it has broken." {
        rank: Rank, "The peer.";
        dead: bool, "False if only a connection broke.";
    }
    JobEnd, "job_end", CONNECTIONS, "Another rank has ended the job." {
        rank: Rank, "That rank.";
        status: u8, "The status that it gave, as a process would exit with it.";
    }
    Registration, "registration", MEMORY, "A region has been allocated or registered." {
        address: u64, "Its first byte.";
        length: usize, "Its size.";
        pinned: bool, "Whether a device has it.";
    }
    Deregistration, "deregistration", MEMORY, "A region has been deregistered or dropped." {
        address: u64, "Its first byte.";
        length: usize, "Its size.";
    }
    Leave, "leave", CONNECTIONS, "The engine has left its job. No event follows." {
        failed: bool, "Whether it was dropped in a panic, or failed to start.";
    }
}

impl EventType {
    /// Looks up a field by its name, in any letter case.
    pub fn field_index(&self, name: &str) -> Result<usize> {
        super::position("field", self.fields.iter().map(|field| field.name), name)
    }

    /// Whether a registration for it must turn on the hooks in the data path.
    pub(in crate::tool) fn needs_watch(&self) -> bool {
        self.index <= Index::Notification as usize
    }

    pub(crate) const POST: &Self = &EVENT_TYPES[Index::Post as usize];
    pub(crate) const COMPLETION: &Self = &EVENT_TYPES[Index::Completion as usize];
}

/// Why a post could not go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The connection is still being made.
    Connecting,
    /// The send queue is full.
    SendQueue,
    /// The peer has not drained its inbox.
    Credit,
    /// The registered pool is used up.
    Pool,
    /// The peer's CPU has yet to answer.
    Service,
    /// Its local completion target is full.
    Target,
    /// It must stay behind earlier operations.
    Order,
}

impl Cause {
    pub(crate) const COUNT: usize = Self::Order as usize + 1;

    /// In lower case, with underscores.
    pub fn name(self) -> &'static str {
        ["connecting", "send_queue", "credit", "pool", "service", "target", "order"][self as usize]
    }
}

/// What a notification is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Notice {
    /// A tagged put.
    Put,
    /// A tagged get.
    Get,
    /// A message.
    Message,
    /// A signal to a slot.
    Signal,
}

impl Notice {
    /// In lower case.
    pub fn name(self) -> &'static str {
        ["put", "get", "message", "signal"][self as usize]
    }
}
