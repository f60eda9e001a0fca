//! A completion target that keeps events in order: a ring with one producer and one consumer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::payloads::{LONGEST_COPIED, Payloads};
use super::{Event, Feed, Sink};
use crate::clock::turn;
use crate::device::Receives;
use crate::memory::{Exposed, load_words, store_words};
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize};
use crate::transport::Run;
use crate::transport::ring::{Delivery, Loan};
use crate::{Error, Rank, Result, Wait};

const MAX_CAPACITY: usize = 1 << 24;
/// A notification has no use for the last two words of its slot, so a payload this short rides there.
const LONGEST_IN_SLOT: usize = 16;

#[derive(Default)]
#[repr(align(64))]
struct Count(AtomicUsize);

struct Ring {
    pushed: Count,
    popped: Count,
    is_abandoned: AtomicBool,
    /// In an inbox.
    payloads: Option<Payloads>,
}

/// Each end holds them itself, which saves it a load. Their number is a power of two.
#[derive(Clone)]
struct Slots(Arc<[[AtomicU64; 5]]>);

impl Slots {
    #[inline(always)]
    fn at(&self, position: usize) -> &[AtomicU64; 5] {
        &self.0[self.index(position)]
    }

    #[inline(always)]
    fn index(&self, position: usize) -> usize {
        position & (self.0.len() - 1)
    }
}

impl Ring {
    /// Keeps a notification's payload, and returns the words for the slot with this index.
    #[inline(always)]
    fn admit(&self, index: usize, mut event: Event, delivery: &Delivery<'_>) -> [u64; 5] {
        match (delivery.record.payload as usize, &self.payloads) {
            (0, _) => {}
            (1..=LONGEST_IN_SLOT, _) => [event.user_data, event.value] = delivery.first_words(),
            (_, Some(payloads)) => payloads.keep(index, delivery),
            (_, None) => {}
        }
        event.to_words()
    }
}

/// Events in the order in which they happened. Any one thread may take them.
///
/// Nothing is lost when it is full: in an inbox, the senders are held up; in a context,
/// [`try_post`](crate::Context::try_post) is refused. Once it is dropped, its events are discarded.
pub struct Queue {
    consumer: Consumer,
    feed: Feed,
}

struct Consumer {
    ring: Arc<Ring>,
    slots: Slots,
    popped: usize,
    known_pushed: usize,
    /// The bytes of the event that was popped last.
    copy: Box<[u8; LONGEST_COPIED]>,
    loan: Option<Loan>,
    /// Whether the last payload that was not in its slot is the loan.
    is_lent: bool,
}

/// An event with its bytes: a message's, or a tagged put's or get's metadata. It derefs to the [`Event`].
///
/// A long message lies in its sender's ring, which gets that room back when this is dropped.
pub struct Received<'a> {
    event: Event,
    consumer: &'a mut Consumer,
}

impl Received<'_> {
    /// The message or the metadata. Empty if there is none.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let Consumer { copy, loan, is_lent, .. } = &*self.consumer;
        match self.event.payload_length() {
            length if length <= LONGEST_IN_SLOT || !is_lent => copy.get(..length),
            _ => loan.as_ref().map(Loan::bytes),
        }
        .unwrap_or_default()
    }
}

impl std::ops::Deref for Received<'_> {
    type Target = Event;

    #[inline]
    fn deref(&self) -> &Event {
        &self.event
    }
}

impl std::fmt::Debug for Received<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.event.fmt(f)
    }
}

impl Drop for Received<'_> {
    #[inline]
    fn drop(&mut self) {
        self.consumer.end_loan();
    }
}

pub(crate) struct Producer {
    ring: Arc<Ring>,
    slots: Slots,
    pushed: usize,
    known_limit: usize,
    /// A context's events that found the ring full.
    overflow: VecDeque<Event>,
}

fn ends(capacity: usize, payloads: Option<Payloads>) -> (Producer, Consumer) {
    let slots = Slots((0..capacity.next_power_of_two()).map(|_| Default::default()).collect());
    let (pushed, popped, is_abandoned) = Default::default();
    let ring = Arc::new(Ring { pushed, popped, is_abandoned, payloads });
    let producer = Producer {
        ring: ring.clone(),
        slots: slots.clone(),
        pushed: 0,
        known_limit: 0,
        overflow: VecDeque::new(),
    };
    (
        producer,
        Consumer {
            ring,
            slots,
            popped: 0,
            known_pushed: 0,
            copy: Box::new([0; _]),
            loan: None,
            is_lent: false,
        },
    )
}

impl Queue {
    pub(crate) fn new(feed: Feed, capacity: usize) -> Result<(Self, Sink)> {
        Error::check_limit("the queue's capacity", capacity, MAX_CAPACITY)?;
        let payloads = feed
            .inbox
            .map(|_| Payloads::new(capacity.next_power_of_two(), feed.core.unforked.clone()))
            .transpose()?;
        let (producer, consumer) = ends(capacity, payloads);
        Ok((Self { consumer, feed }, Sink::Queue(producer)))
    }

    /// The oldest event, if there is one, without its bytes. It drives no progress.
    #[inline]
    pub fn pop(&mut self) -> Option<Event> {
        self.try_receive().map(|received| received.event)
    }

    /// As [`Self::pop`], with the event's bytes.
    #[inline(always)]
    pub fn try_receive(&mut self) -> Option<Received<'_>> {
        turn::offer();
        Some(Received { event: self.consumer.pop()?, consumer: &mut self.consumer })
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.consumer.popped == self.consumer.ring.pushed.0.load(Acquire)
    }

    /// Gives back the room of a long message whose [`Received`] was forgotten, not dropped.
    #[inline]
    pub fn release(&mut self) {
        self.consumer.end_loan();
    }

    /// Waits for the oldest event. A wait on an inbox's queue drains that inbox; one on a context's
    /// queue must be given the context.
    #[inline(always)]
    pub fn wait<'a>(&mut self, wait: impl Into<Wait<'a>>) -> Result<Event> {
        self.receive(wait).map(|received| received.event)
    }

    /// As [`Self::wait`], with the event's bytes.
    #[inline(always)]
    pub fn receive<'a>(&mut self, wait: impl Into<Wait<'a>>) -> Result<Received<'_>> {
        if !self.consumer.has_event() {
            self.wait_for_event(wait.into())?;
        }
        Ok(Received { event: self.consumer.take(), consumer: &mut self.consumer })
    }

    /// Apart, so that an event goes from its slot to the caller in registers.
    #[inline(never)]
    fn wait_for_event(&mut self, wait: Wait<'_>) -> Result<()> {
        self.feed.wait(wait, || self.consumer.has_event().then_some(()))
    }
}

impl Consumer {
    #[inline(always)]
    fn end_loan(&mut self) {
        if self.loan.is_some() {
            self.give_back_loan();
        }
    }

    #[inline(never)]
    fn give_back_loan(&mut self) {
        if let (Some(loan), Some(payloads)) = (self.loan.take(), &self.ring.payloads) {
            payloads.give_back(loan);
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Event> {
        if self.has_event() { Some(self.take()) } else { None }
    }

    #[inline(always)]
    fn has_event(&mut self) -> bool {
        if self.popped == self.known_pushed {
            // Pairs with the store in `Producer::publish`.
            self.known_pushed = self.ring.pushed.0.load(Acquire);
        }
        self.popped != self.known_pushed
    }

    /// Once [`Self::has_event`] has said so.
    #[inline(always)]
    fn take(&mut self) -> Event {
        let [first, rest @ ..] = self.slots.at(self.popped);
        let [first] = load_words(std::array::from_ref(first));
        let [tag, length, user_data, value] = match Event::payload_length_in(first) {
            0 => load_words(rest),
            1..=LONGEST_IN_SLOT => {
                let [tag, length, payload @ ..] = load_words(rest);
                self.copy[..LONGEST_IN_SLOT]
                    .copy_from_slice(payload.map(u64::to_ne_bytes).as_flattened());
                [tag, length, 0, 0]
            }
            length => {
                // First, so that few registers must outlast the call.
                self.take_payload(length);
                let [_, rest @ ..] = self.slots.at(self.popped);
                load_words(rest)
            }
        };
        let event = Event::from_words([first, tag, length, user_data, value]);
        self.popped += 1;
        // Pairs with the load in `Producer::has_room`: the slot is read before it is reused.
        self.ring.popped.0.store(self.popped, Release);
        event
    }

    fn take_payload(&mut self, length: usize) {
        let Some(payloads) = &self.ring.payloads else { return };
        self.is_lent = length > payloads.longest_copied;
        match self.copy.get_mut(..length).filter(|_| !self.is_lent) {
            Some(copy) => Exposed::from(copy)
                .copy_from(payloads.copy(self.slots.index(self.popped), length).into()),
            None => {
                let earlier = std::mem::replace(&mut self.loan, payloads.next_loan());
                earlier.into_iter().for_each(|loan| payloads.give_back(loan));
            }
        }
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.end_loan();
        self.ring.is_abandoned.store(true, Release);
        self.ring.payloads.iter().for_each(Payloads::abandon);
    }
}

impl Producer {
    /// The events that have yet to be taken.
    pub(crate) fn depth(&self) -> usize {
        self.pushed.saturating_sub(self.ring.popped.0.load(Acquire))
    }

    #[inline(always)]
    pub(crate) fn has_room(&mut self) -> bool {
        if self.pushed == self.known_limit {
            let popped = if self.ring.is_abandoned.load(Acquire) {
                self.pushed
            } else {
                self.ring.popped.0.load(Acquire)
            };
            self.known_limit = popped + self.slots.0.len();
        }
        self.pushed != self.known_limit
    }

    #[inline(always)]
    fn try_push(&mut self, event: Event) -> bool {
        let has_room = self.has_room();
        if has_room {
            self.write(event.to_words());
        }
        has_room
    }

    #[inline(always)]
    pub(crate) fn try_deliver(&mut self, event: Event, delivery: &Delivery<'_>) -> bool {
        let has_room = self.has_room();
        if has_room {
            self.write(self.ring.admit(self.slots.index(self.pushed), event, delivery));
        }
        has_room
    }

    /// Reads a run for as long as there is room. Apart, so that its loop has the registers to itself.
    #[inline(never)]
    pub(crate) fn fill<const OF_MESSAGES: bool>(
        &mut self,
        rank: Rank,
        run: &mut Run<'_, impl Receives, OF_MESSAGES>,
    ) {
        while self.has_room() {
            let (start, ring) = (self.slots.index(self.pushed), &*self.ring);
            let slots = &self.slots.0[start..];
            let room = (self.known_limit - self.pushed).min(slots.len());
            let count = run.read(
                room,
                #[inline(always)]
                |number, delivery| {
                    let event = Event::notification(rank, delivery.record);
                    store_words(&slots[number], ring.admit(start + number, event, delivery));
                },
            );
            self.publish(count);
            if count < room {
                return;
            }
        }
    }

    /// Never refuses. Returns true if this event began an overflow, which needs [`Self::drain_overflow`].
    #[inline]
    pub(crate) fn push(&mut self, event: Event) -> bool {
        if self.overflow.is_empty() && self.try_push(event) {
            return false;
        }
        self.overflow.push_back(event);
        self.overflow.len() == 1
    }

    /// Returns whether some is left.
    pub(crate) fn drain_overflow(&mut self) -> bool {
        while self.has_room()
            && let Some(event) = self.overflow.pop_front()
        {
            self.write(event.to_words());
        }
        !self.overflow.is_empty()
    }

    #[inline(always)]
    fn write(&mut self, words: [u64; 5]) {
        store_words(self.slots.at(self.pushed), words);
        self.publish(1);
    }

    #[inline(always)]
    fn publish(&mut self, count: usize) {
        self.pushed += count;
        self.ring.pushed.0.store(self.pushed, Release);
    }
}

#[cfg(tagwire_loom)]
mod models {
    use super::*;
    use crate::sync::check;

    fn event(tag: u64) -> Event {
        Event::new(1, tag, 8)
    }

    #[test]
    fn events_arrive_whole_and_in_order_through_reuse_and_overflow() {
        check(|| {
            let (mut producer, mut consumer) = ends(2, None);
            let feeder = loom::thread::spawn(move || {
                (0..4).for_each(|tag| _ = producer.push(event(tag)));
                producer.drain_overflow();
                producer
            });
            let mut events = Vec::from_iter((0..3).filter_map(|_| consumer.pop()));
            let mut producer = feeder.join().unwrap();
            while let Some(event) = consumer.pop() {
                events.push(event);
                producer.drain_overflow();
            }
            producer.drain_overflow();
            events.extend(std::iter::from_fn(|| consumer.pop()));
            assert_eq!(events, [0, 1, 2, 3].map(event));
        });
    }

    #[test]
    fn an_abandoned_queue_is_overwritten_only_after_its_last_pop() {
        check(|| {
            let (mut producer, mut consumer) = ends(1, None);
            producer.push(event(0));
            let taker = loom::thread::spawn(move || consumer.pop());
            producer.try_push(event(1));
            assert_eq!(taker.join().unwrap(), Some(event(0)));
            assert!((2..4).all(|tag| producer.try_push(event(tag))));
        });
    }
}
