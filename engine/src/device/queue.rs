//! A queue pair's data path. It encodes requests and rings doorbells, and does nothing else: slots,
//! signalling and fences are its caller's.

use std::io;

use super::work::{Completion, OWNER_SHIFT, RECEIVE, Segment};
use super::{QueuePair, Route, mlx5, portable};
use crate::memory::Readable;
use crate::wire::{Immediate, RemoteAddress, Width};

#[derive(Clone, Copy)]
pub(crate) enum Verb {
    Write,
    /// A write with an immediate.
    Notify(Immediate),
    Read,
    FetchAdd(u64),
    CompareSwap {
        expected: u64,
        new: u64,
    },
    /// Only mlx5 has these. A 32-bit result arrives big-endian.
    Masked(Masked, Width),
}

#[derive(Clone, Copy)]
pub(crate) enum Masked {
    /// No carry leaves a bit of `boundaries`.
    FetchAdd { value: u64, boundaries: u64 },
    /// If the bits of `compared` are as expected, those of `replaced` become `new`'s.
    CompareSwap { expected: u64, compared: u64, new: u64, replaced: u64 },
}

impl Verb {
    /// Whether a later write can overtake it.
    #[inline(always)]
    pub(crate) fn has_reply(self) -> bool {
        !matches!(self, Self::Write | Self::Notify(_))
    }
}

/// The local bytes of a work request.
#[derive(Clone, Copy)]
pub(crate) enum Local<'a> {
    /// Copied into the request. Not empty, and within the inline limit.
    Inline(Readable<'a>),
    /// Not empty. The device checks the key, so a wrong segment harms only the connection.
    Registered(Segment),
    /// Some devices misread an empty segment, so none is sent.
    Nothing,
}

#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub verb: Verb,
    pub local: Local<'a>,
    pub remote: RemoteAddress,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Flags {
    pub wants_cqe: bool,
    /// It starts only once earlier reads and atomics have completed.
    pub is_fenced: bool,
}

/// When the device hears of a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doorbell {
    Now,
    /// Another request follows at once. BlueFlame takes each alone; a provider is called once for both.
    WithNext,
    /// At the latest in [`Queue::ring`].
    Later,
}

/// The encoders that a post is compiled for. Posts are inlined into their callers, whose builds slow down
/// with every branch, even one that the optimiser will remove.
pub(crate) mod encoders {
    pub(crate) const DIRECT: u8 = 1;
    pub(crate) const PORTABLE: u8 = 2;
    pub(crate) const BOTH: u8 = DIRECT | PORTABLE;
}

pub(crate) struct Queue {
    encoder: Encoder,
    owner: u32,
    // Last, since the encoder points into it.
    queue_pair: QueuePair,
}

#[repr(u8)]
enum Encoder {
    Mlx5(mlx5::Rings),
    Portable(portable::Chain),
}

impl Queue {
    /// `serial` is one that no other queue of the device has.
    pub(crate) fn new(queue_pair: QueuePair, serial: u32) -> io::Result<Self> {
        let (encoder, owner) = match queue_pair.direct_rings()? {
            Some(rings) => (Encoder::Mlx5(rings), queue_pair.number),
            None => {
                let owner = serial % (1 << (u64::BITS - OWNER_SHIFT));
                let id = u64::from(owner) << OWNER_SHIFT;
                (Encoder::Portable(portable::Chain::new(id, queue_pair.shape.inline)), owner)
            }
        };
        Ok(Self { encoder, owner, queue_pair })
    }

    #[inline(always)]
    pub(crate) fn queue_pair(&self) -> &QueuePair {
        &self.queue_pair
    }

    pub(crate) fn connect(&mut self, route: &Route) -> io::Result<()> {
        self.queue_pair.connect(route)
    }

    /// What its completions carry. No other queue has it for as long as one of them is unpolled.
    pub(crate) fn owner(&self) -> u32 {
        self.owner
    }

    /// It never changes.
    #[inline(always)]
    pub(crate) fn is_direct(&self) -> bool {
        matches!(self.encoder, Encoder::Mlx5(_))
    }

    /// Adds a request, for which the caller has counted a slot. False if the provider has refused one.
    /// The queue has one of the `ENCODERS`, and the bytes are inline only if they `MAY_INLINE`.
    #[inline(always)]
    #[must_use]
    pub(crate) fn post<const ENCODERS: u8, const MAY_INLINE: bool>(
        &mut self,
        work: Work<'_>,
        numbered: (u32, Flags),
        doorbell: Doorbell,
    ) -> bool {
        assert!(MAY_INLINE || !matches!(work.local, Local::Inline(_)));
        match &mut self.encoder {
            Encoder::Mlx5(rings) if const { ENCODERS != encoders::PORTABLE } => {
                rings.post::<MAY_INLINE>(work, numbered, doorbell != Doorbell::Later);
                true
            }
            Encoder::Portable(chain) if const { ENCODERS != encoders::DIRECT } => chain
                .post::<MAY_INLINE>(
                    &mut self.queue_pair,
                    work,
                    numbered,
                    doorbell == Doorbell::Now,
                ),
            _ => unreachable!("the caller has chosen by the encoder"),
        }
    }

    /// Has the next request, which has this number, ask for a CQE whatever its flags say.
    #[inline(always)]
    pub(crate) fn ask_cqe_of_next(&mut self, number: u32) {
        match &mut self.encoder {
            Encoder::Mlx5(rings) => rings.ask_cqe_of_next(number),
            Encoder::Portable(chain) => chain.ask_cqe_of_next(number),
        }
    }

    #[inline(always)]
    pub(crate) fn has_staged(&self) -> bool {
        match &self.encoder {
            Encoder::Mlx5(rings) => rings.has_staged(),
            Encoder::Portable(chain) => chain.has_staged(),
        }
    }

    /// Rings the doorbell for what is staged, which is not nothing. False if the provider has refused a request.
    #[inline]
    #[must_use]
    pub(crate) fn ring(&mut self) -> bool {
        match &mut self.encoder {
            Encoder::Mlx5(rings) => {
                rings.ring();
                true
            }
            Encoder::Portable(chain) => chain.ring(&mut self.queue_pair),
        }
    }

    /// Adds to the `length` inline bytes of the last request, which has had no doorbell.
    #[inline(always)]
    pub(crate) fn append(&mut self, length: usize, bytes: Readable<'_>) {
        match &mut self.encoder {
            Encoder::Mlx5(rings) => rings.append(length, bytes),
            Encoder::Portable(chain) => chain.append(length, bytes),
        }
    }

    /// Takes back the last request, which has had no doorbell. Post another in its place at once.
    #[inline(always)]
    pub(crate) fn retract(&mut self) {
        match &mut self.encoder {
            Encoder::Mlx5(rings) => rings.retract(),
            Encoder::Portable(chain) => chain.retract(),
        }
    }

    /// The number of its request, if that asked for a CQE. Otherwise that of an earlier one.
    #[inline(always)]
    pub(crate) fn number_of(&self, completion: &Completion) -> u32 {
        match &self.encoder {
            Encoder::Mlx5(rings) => rings.number_at(completion.id as u16),
            Encoder::Portable(_) => completion.id as u32,
        }
    }

    /// Posts receives that have no buffer: each takes one write with an immediate.
    pub(crate) fn post_receives(&mut self, count: usize) -> io::Result<()> {
        match &mut self.encoder {
            Encoder::Mlx5(rings) => {
                rings.post_receives(count);
                Ok(())
            }
            Encoder::Portable(_) => {
                let id = u64::from(self.owner) << OWNER_SHIFT | RECEIVE;
                self.queue_pair.post_receives(id, count)
            }
        }
    }

    /// Why the provider has refused a request. The queue posts nothing after that.
    pub(crate) fn refusal(&self) -> Option<io::Error> {
        match &self.encoder {
            Encoder::Mlx5(_) => None,
            Encoder::Portable(chain) => chain.refusal(),
        }
    }

    /// Says that several threads will take turns to post.
    pub(crate) fn share(&self) {
        if let Encoder::Mlx5(rings) = &self.encoder {
            rings.share();
        }
    }

    /// Restarts a software device's send queue, in case it has missed a wake-up.
    pub(crate) fn nudge(&self) {
        self.queue_pair.nudge();
    }

    /// Stops all its access to memory. Keep what this returns until its completions have been polled:
    /// on the direct path they go by the queue pair's number, and nobody removes them.
    pub(crate) fn stop(self) -> Option<QueuePair> {
        let is_direct = self.is_direct();
        drop(self.encoder);
        is_direct.then_some(self.queue_pair)?.reset()
    }
}
