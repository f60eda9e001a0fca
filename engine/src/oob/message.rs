//! What service threads say to each other. Changing it needs a new `WIRE_VERSION`.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::Rank;
use crate::completion::TargetSet;
use crate::job::News;
use crate::region::RegionId;
use crate::transport::verbs::Endpoint;
use crate::wire::RemoteAddress;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) enum Message {
    News(News),
    Question {
        number: u64,
        question: Question,
    },
    Answer {
        number: u64,
        answer: Result<Answer, String>,
    },
    /// Closes the far end that was made for the question of this number.
    Close {
        number: u64,
    },
    /// That far end has failed, which its initiator may have no way to notice.
    Broken {
        number: u64,
    },
    /// The sender has deregistered a region that we mapped.
    Revoked(RegionId),
    /// This rank has given up on barriers and allgathers.
    Abandoned {
        rank: Rank,
        reason: String,
    },
}

/// Who reads a ring.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(crate) enum Destination {
    Inbox(usize),
    Service,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) enum Question {
    /// Makes the far end of a queue pair.
    Connect {
        destination: Destination,
        endpoint: Endpoint,
    },
    /// Makes a ring: in shared memory, or behind the queue pair of an earlier `Connect`.
    Open {
        destination: Destination,
        context: u64,
        wire: Option<(u64, RemoteAddress)>,
    },
    Targets {
        inbox: usize,
    },
    Import(RegionId),
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) enum Answer {
    Connected(Endpoint),
    /// A mapped ring comes as a file, then its reader's doorbell, then its reader's waker.
    Opened {
        ring: RemoteAddress,
        targets: Box<TargetSet>,
    },
    Targets(Box<TargetSet>),
    /// The owner's table comes as a file, followed by the region if it can be mapped.
    Imported {
        /// In the owner's process.
        address: u64,
        iova: u64,
        length: usize,
    },
    Stale,
}

pub(crate) fn encode<T: BorshSerialize>(value: &T) -> Vec<u8> {
    borsh::to_vec(value).expect("a vector takes any bytes, and our lengths fit 32 bits")
}
