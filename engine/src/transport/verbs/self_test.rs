//! Trying the device at start-up, on a queue pair that is its own far end.

use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};

use super::in_flight::word_in;
use super::link::verb;
use super::{Nic, Pinned, Poller, QueueSpace, Role, SendQueue};
use crate::clock::{Backoff, Clock};
use crate::device::encoders::BOTH;
use crate::device::work::status;
use crate::device::{Channel, Doorbell, Flags, Local, ThreadDomain, Verb, Work};
use crate::memory::{Memory, Readable};
use crate::wire::{Immediate, Width, WordOp};
use crate::{Error, Result, Rights, process};

/// Of both queues. So short that a few rounds go round every ring.
pub(super) const DEPTH: usize = 16;
/// A loopback takes microseconds, but a busy node may not run us, or a modelled device, for seconds.
const PATIENCE: Duration = Duration::from_secs(5);
/// For each request of a round: the longest inline write and more.
const PLACE: usize = 2048;

/// No two bytes are alike, and carries cross every byte.
const BEFORE: u64 = 0x8102_0384_f506_07ff;
const OPERAND: u64 = 0x9020_30c0_5060_f901;

/// Why a test failed.
type Verdict<T = ()> = Result<T, String>;

struct Loopback<'a> {
    queue: SendQueue,
    poller: Poller,
    /// The immediate and the length of each write that has been received.
    received: Vec<(Immediate, usize)>,
    memory: Pinned,
    nic: &'a Nic,
    clock: &'a dyn Clock,
}

impl<'a> Loopback<'a> {
    /// Fails for lack of resources, or gives a verdict if it cannot connect.
    fn new(
        nic: &'a Nic,
        clock: &'a dyn Clock,
        channel: Option<&Arc<Channel>>,
    ) -> Result<Verdict<Self>> {
        let memory = nic.pin_own(
            Memory::private(if channel.is_some() { DEPTH * PLACE } else { 8 }, false)?,
            Rights::all(),
        )?;
        let domain = channel.and_then(|_| ThreadDomain::new(nic.device())).map(Arc::new);
        let near = nic.create(Role::Loopback, domain, |entries| {
            QueueSpace::default().reserve(nic, entries, channel)
        })?;
        let (mut poller, itself) = (Poller::default(), near.endpoint.clone());
        poller.watch(&near.reservation);
        let connected = nic.connect(near, &itself);
        Ok(connected.map(|queue| Self { queue, poller, received: Vec::new(), memory, nic, clock }))
    }

    /// Waits until all requests have taken effect, and this many writes have been received.
    fn finish(&mut self, receives: usize) -> Verdict {
        let (posted, mut backoff) = (self.queue.posted(), Backoff::new(Some(PATIENCE)));
        while !self.queue.flush(posted) || self.received.len() < receives {
            if !self.queue.ring() {
                return Err("the device refused a request".into());
            }
            let count = self.poller.poll();
            for completion in &self.poller.polled()[..count] {
                match completion.status {
                    status::SUCCESS if completion.owner() != self.queue.owner() => {
                        return Err("a completion names another queue pair".into());
                    }
                    status::SUCCESS if completion.is_receive() => {
                        self.received.push((completion.immediate(), completion.length as usize))
                    }
                    status::SUCCESS => self.queue.retire(completion),
                    _ => return Err(self.nic.describe(completion)),
                }
            }
            if self.queue.retired() > self.queue.posted() {
                return Err("a completion names a request that was never posted".into());
            }
            backoff.pause(self.clock, count > 0).map_err(|_| "a completion did not come")?;
        }
        Ok(())
    }

    /// Writes from 1 byte to more than fit inline, each to its place, and then reads the last one back.
    /// Every other round is a batch.
    fn transfer(&mut self, round: usize) -> Verdict {
        let limit = self.queue.inline_limit();
        let lengths = [1, 8, 28, 29, 92, 93, limit.max(1), limit + 1, 3 + round];
        let [source, read] = [DEPTH - 1, DEPTH - 2].map(|place| place * PLACE);
        let pattern: Vec<u8> =
            (0..PLACE).map(|index| (1 + (index + 7 * round) % 255) as u8).collect();
        self.memory.bytes(0, source).copy_from(vec![0; source][..].into());
        self.memory.bytes(source, PLACE).copy_from(pattern[..].into());
        self.queue.post_receives(lengths.len()).map_err(|error| error.to_string())?;

        let doorbell = if round.is_multiple_of(2) { Doorbell::Now } else { Doorbell::Later };
        let (start, immediate) =
            (self.memory.remote_address(), |place| Immediate(0x0102_0300 + place as u32));
        for (place, length) in lengths.into_iter().enumerate() {
            let (verb, local) =
                (Verb::Notify(immediate(place)), self.memory.source(source, length, limit));
            self.queue.post::<BOTH, true>(
                Work { verb, local, remote: start.offset(place * PLACE) },
                Flags::default(),
                doorbell,
            );
        }
        let local = Local::Registered(self.memory.segment(read, PLACE));
        let flags = Flags { wants_cqe: true, is_fenced: true };
        self.queue.post::<BOTH, true>(
            Work { verb: Verb::Read, local, remote: start.offset(source) },
            flags,
            doorbell,
        );
        self.finish(lengths.len())?;

        let holds = |offset, length| {
            let bytes = Readable::from(self.memory.bytes(offset, PLACE)).to_vec();
            bytes[..length] == pattern[..length] && bytes[length..].iter().all(|&byte| byte == 0)
        };
        let places = lengths.into_iter().enumerate();
        require(
            places.clone().all(|(place, length)| holds(place * PLACE, length)),
            "a write's bytes",
        )?;
        require(holds(read, PLACE), "a read's bytes")?;
        require(
            self.received.drain(..).eq(places.map(|(place, length)| (immediate(place), length))),
            "an immediate",
        )
    }

    /// The word and the result must be as the CPU would leave them, and the word's other half untouched.
    fn change(&mut self, op: WordOp, width: Width, offset: usize) -> Verdict {
        let expected = Memory::private(8, false).map_err(|error| error.to_string())?;
        let (expected, word) = (expected.bytes(), self.memory.memory.clone());
        let word = word.bytes();
        [expected, word].into_iter().for_each(|word| word.set_to(BEFORE));
        let old = op.apply_at(expected, offset, width);
        let (local, number) =
            (Local::Registered(self.queue.next_result(width as usize)), self.queue.posted() + 1);
        self.queue.stage(Work {
            verb: verb(op, width),
            local,
            remote: self.memory.remote_address().offset(offset),
        });
        self.finish(0)?;
        let is_right = Some(word_in(&self.queue, number, width)) == old
            && Readable::from(word).to_vec() == Readable::from(expected).to_vec();
        require(is_right, &format!("the outcome of {op:x?} on {} bytes", width as usize))
    }
}

fn require(is_right: bool, what: &str) -> Verdict {
    is_right.then_some(()).ok_or_else(|| format!("{what} came out wrong"))
}

/// Both kinds of doorbell, a few laps of each ring, and events.
pub(super) fn direct_path(nic: &Nic, clock: &dyn Clock) -> Verdict {
    const ROUNDS: usize = 14;
    let describe = |error| match error {
        Error::Device(cause) => cause,
        other => other.to_string(),
    };
    let channel = Arc::new(Channel::new(nic.device()).map_err(|error| error.to_string())?);
    let mut loopback = Loopback::new(nic, clock, Some(&channel)).map_err(describe)??;
    (0..ROUNDS).try_for_each(|round| loopback.transfer(round))?;
    // Twice, since a request for an event carries the count of those before.
    (0..2).try_for_each(|round| {
        loopback.poller.arm();
        loopback.transfer(round)?;
        let mut events = Vec::from_iter(
            channel.descriptor().map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)),
        );
        let deadline = clock.now() + PATIENCE;
        while events.iter().all(|event| event.revents().is_empty()) {
            process::poll(
                &mut events,
                deadline.checked_sub(clock.now()).ok_or("an event did not come")?,
            );
        }
        channel.clear();
        Ok(())
    })
}

/// Some devices reply or add in the other byte order.
pub(super) fn atomics(nic: &Nic, clock: &dyn Clock) -> Result<Verdict> {
    let ops = [WordOp::Add(OPERAND), WordOp::CompareSwap { expected: BEFORE, new: OPERAND }];
    Ok(Loopback::new(nic, clock, None)?.and_then(|mut loopback| {
        ops.into_iter().try_for_each(|op| loopback.change(op, Width::Wide, 0))
    }))
}

/// Each one that the engine uses, on both halves of a word.
pub(super) fn masked_atomics(nic: &Nic, clock: &dyn Clock) -> Verdict {
    use WordOp::*;
    let mut loopback = Loopback::new(nic, clock, None).map_err(|error| error.to_string())??;
    let masked = |value| [Swap(value), And(value), Or(value), Xor(value)];
    masked(OPERAND).into_iter().try_for_each(|op| loopback.change(op, Width::Wide, 0))?;
    [0, 4].into_iter().try_for_each(|offset| {
        let [old, new] = [BEFORE, OPERAND].map(|word| u64::from((word >> (8 * offset)) as u32));
        let others = [
            Add(new),
            Fetch,
            CompareSwap { expected: old, new },
            CompareSwap { expected: old ^ 1, new },
        ];
        masked(new)
            .into_iter()
            .chain(others)
            .try_for_each(|op| loopback.change(op, Width::Narrow, offset))
    })
}
