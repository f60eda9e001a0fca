//! A ring of records with one writer and one reader.
//!
//! Positions are running counts of 64-byte units. A record starts with a stamp, its position plus
//! one, which is stored last. A record that starts near the end runs on into slack instead of
//! wrapping. The reader's position is the writer's credit. A reply overwrites its request's payload.

use std::cell::{Cell, OnceCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Immediate, Record};
use crate::memory::{Exposed, Memory, Readable, Word, Words, load_words, store_words};
use crate::sync::{AtomicBool, AtomicU64, shrunk};

pub(crate) const UNITS: u64 = shrunk(512, 4);
/// Those that a writer may fill.
pub(crate) const CREDITS: u64 = UNITS - 1;
pub(crate) const MAX_PAYLOAD: usize = shrunk(8 << 10, 64) as usize;
pub(crate) const UNIT: usize = 64;
const HEADER: usize = 32;
/// A record crosses verbs without its stamp, and a message without its length too. So a tag, or a message
/// of a word, fits one block of mlx5's.
pub(super) const STAMP: usize = 8;
pub(super) const IMPLIED: usize = 16;
/// The place in the header of the word that holds the kind, the target and the payload's length.
const KIND: usize = 2;
/// Of a lent payload. Beyond this the processor has taken over.
const PREFETCHED: usize = 1024;

/// The reader's position.
pub(super) const CREDIT: usize = 0;
/// The number of the last wait-then-set that has been decided, then the two words of its verdict.
pub(super) const DECIDED: usize = 8;
pub(super) const VERDICT: usize = 16;
/// Set by a reader that is about to stop looking: the doorbell's bit to ring, plus one.
const CALL: usize = 64;
/// In that word: the reader is about to sleep, so wake it too.
const WAKE: u64 = 1 << 63;
/// The region that the writer is copying to or from by system call.
const COPYING: usize = 128;
const BODY: usize = 192;
pub(crate) const BYTES: usize = BODY + UNITS as usize * UNIT + MAX_PAYLOAD + UNIT;

/// In that word of a record: the request named a region that is gone.
const REFUSED: u64 = 1 << 8;

/// The units that a record with this payload takes.
#[inline(always)]
pub(crate) fn units(payload: usize) -> u64 {
    units_of_write(HEADER + payload)
}

/// That of a message which has crossed verbs in a write of this length, alone.
#[inline(always)]
pub(super) fn message_payload(length: u32) -> u32 {
    length.wrapping_sub((HEADER - IMPLIED) as u32)
}

#[inline(always)]
fn units_of_write(bytes: usize) -> u64 {
    bytes.div_ceil(UNIT) as u64
}

#[inline(always)]
fn offset(position: u64) -> usize {
    BODY + (position % UNITS) as usize * UNIT
}

/// The bytes from `start` to `end`, which hold one-unit records: two pieces if they wrap.
pub(super) fn spans(start: u64, end: u64) -> impl Iterator<Item = (usize, usize)> {
    // Only a garbled record's length can take the reader more than a lap.
    let start = start.max(end.saturating_sub(UNITS));
    let turn = end.min((start + 1).next_multiple_of(UNITS));
    let span =
        |(from, to): (u64, u64)| (from < to).then(|| (offset(from), (to - from) as usize * UNIT));
    [(start, turn), (turn, end)].into_iter().filter_map(span)
}

pub(crate) fn copying_word(memory: &Arc<Memory>) -> Word {
    Word::new(memory, COPYING).expect("a ring has its header")
}

#[derive(Clone)]
struct Ring(Words<{ BYTES / 8 }>);

impl Ring {
    #[inline(always)]
    fn word(&self, offset: usize) -> &AtomicU64 {
        &self.0[offset / 8]
    }

    #[inline(always)]
    fn header(&self, position: u64) -> &[AtomicU64; 4] {
        self.0[offset(position) / 8..].first_chunk().expect("a ring has all its units")
    }

    #[inline(always)]
    fn publish(&self, position: u64, record: Record) {
        let [stamp, words @ ..] = self.header(position);
        store_words(words, record.to_words());
        // Pairs with the load in `Reader::next`, and publishes the notification's data too.
        stamp.store(position + 1, Release);
    }

    #[inline(always)]
    fn payload(&self, position: u64, length: usize) -> Exposed<'_> {
        self.0.bytes().part(offset(position) + HEADER, length.min(MAX_PAYLOAD))
    }
}

/// For a payload between its arrival and its credit.
#[inline(always)]
#[allow(unsafe_code)]
fn lend(payload: Exposed<'_>) -> &[u8] {
    // SAFETY: the writer, a trusted member of the job, leaves a record alone until its credit, and
    // we write only the payloads of service requests, which are never lent.
    unsafe { std::slice::from_raw_parts(payload.start().as_ptr(), payload.len()) }
}

pub(crate) struct Writer {
    ring: Ring,
    position: u64,
    limit: u64,
    /// Before this position, a unit may hold old payload that looks like a stamp.
    dirty_until: u64,
}

impl Writer {
    pub(super) fn new(memory: &Arc<Memory>) -> Self {
        let mut writer =
            Self { ring: Ring(Words::of(memory)), position: 0, limit: 0, dirty_until: 0 };
        writer.reclaim(0);
        writer
    }

    #[inline(always)]
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// The free units, as of the last [`Self::reclaim`].
    #[inline(always)]
    pub(crate) fn room(&self) -> u64 {
        self.limit - self.position
    }

    #[inline]
    pub(crate) fn credit(&self) -> u64 {
        // Pairs with `Reader::publish_credit`, or with the device's write.
        self.ring.word(CREDIT).load(Acquire).min(self.position)
    }

    /// Frees the units before `position`. One unit stays spare, for `write` to clear.
    #[inline]
    pub(crate) fn reclaim(&mut self, position: u64) {
        self.limit = self.limit.max(position + UNITS - 1);
    }

    /// Returns the offset and length of what it wrote. `payload` may be shorter than the record says.
    #[inline(always)]
    pub(super) fn write(&mut self, record: Record, payload: Readable<'_>) -> (usize, usize) {
        let (start, length) = (self.position, record.payload as usize);
        self.position += units(length);
        let to = self.ring.payload(start, length);
        if length <= UNIT - HEADER {
            to.copy_from(payload);
        } else {
            // Such a payload covers stamps.
            self.dirty_until = self.position + UNITS;
            // The reader polls the first unit, so that is written last, and changes hands only once.
            let split = payload.len().min(UNIT - HEADER);
            to.part(split, to.len() - split).copy_from(payload.part(split, payload.len() - split));
            to.copy_from(payload.part(0, split));
        }
        // Only a true lookalike is cleared: a store would take the next cache line from the reader.
        let [next_stamp, ..] = self.ring.header(self.position);
        if self.position < self.dirty_until && next_stamp.load(Relaxed) == self.position + 1 {
            next_stamp.store(0, Relaxed);
        }
        self.ring.publish(start, record);
        (offset(start), HEADER + length)
    }

    /// Bytes that [`Self::write`] has said it wrote.
    #[inline(always)]
    pub(super) fn written(&self, offset: usize, length: usize) -> Readable<'_> {
        self.ring.0.bytes().part(offset, length).into()
    }

    /// Spends the unit that stands for a notification sent as an immediate.
    #[inline(always)]
    pub(crate) fn skip(&mut self) {
        self.position += 1;
    }

    /// The reply to the request at `position`, once the credit has passed it. `None` if refused.
    pub(crate) fn reply(&self, position: u64) -> Option<Readable<'_>> {
        let word = self.ring.header(position)[KIND].load(Relaxed);
        (word & REFUSED == 0).then(|| self.ring.payload(position, (word >> 32) as usize).into())
    }

    #[inline(always)]
    pub(super) fn owes_call(&self) -> bool {
        self.ring.word(CALL).load(Relaxed) != 0
    }

    /// The doorbell's bit to ring, and whether the reader has asked to be woken.
    pub(super) fn take_call(&self) -> (usize, bool) {
        let request = self.ring.word(CALL).swap(0, Relaxed);
        ((request & !WAKE).wrapping_sub(1) as usize, request & WAKE != 0)
    }

    /// The number of the last wait-then-set that has been decided, and the verdict.
    pub(crate) fn verdict(&self) -> (u64, [u64; 2]) {
        // Pairs with `Reader::decide`, or with the device's write.
        let number = self.ring.word(DECIDED).load(Acquire);
        (number, [VERDICT, VERDICT + 8].map(|offset| self.ring.word(offset).load(Relaxed)))
    }

    pub(crate) fn copying(&self) -> &AtomicU64 {
        self.ring.word(COPYING)
    }
}

pub(super) struct Reader {
    ring: Ring,
    pub position: u64,
    /// On verbs, a record may be read only after its completion. Mapped rings have no such bound.
    pub arrived: u64,
    /// The records whose credit is held back, oldest first.
    lent: VecDeque<u64>,
    /// Made for the first loan.
    lender: OnceCell<Arc<Lender>>,
    /// Whether one of its stamps has been given out.
    has_onlookers: Cell<bool>,
}

/// What a reader shares with its loans.
struct Lender {
    ring: Ring,
    /// By unit. Not in the ring, where marking it would have to fetch the line from the writer.
    is_returned: [AtomicBool; UNITS as usize],
}

impl Lender {
    #[inline(always)]
    fn is_returned(&self, position: u64) -> &AtomicBool {
        &self.is_returned[(position % UNITS) as usize]
    }
}

/// A record that is lent to its consumer.
pub(crate) struct Delivery<'a> {
    pub record: Record,
    reader: &'a Reader,
    position: u64,
    is_lent: Cell<bool>,
}

impl Delivery<'_> {
    #[inline(always)]
    pub(super) fn is_lent(&self) -> bool {
        self.is_lent.get()
    }

    #[inline(always)]
    pub(crate) fn payload(&self) -> Exposed<'_> {
        self.reader.ring.payload(self.position, self.record.payload as usize)
    }

    /// The start of the payload, and what follows it in its unit if it is shorter.
    #[inline(always)]
    pub(crate) fn first_words(&self) -> [u64; 2] {
        let start = offset(self.position) + HEADER;
        [start, start + 8].map(|offset| self.reader.ring.word(offset).load(Relaxed))
    }

    /// The payload in place.
    #[inline(always)]
    pub(crate) fn bytes(&self) -> &[u8] {
        lend(self.payload())
    }

    /// Keeps the payload in place for as long as the loan lasts. Only for a record that is then taken.
    #[inline(always)]
    pub(crate) fn lend(&self) -> Loan {
        self.is_lent.set(true);
        let (lender, position) = (self.reader.lender(), self.position);
        // Its reader takes locks first, which would keep these misses from overlapping.
        self.reader
            .ring
            .payload(position, (self.record.payload as usize).min(PREFETCHED))
            .prefetch();
        lender.is_returned(position).store(false, Relaxed);
        Loan { lender: lender.clone(), position, length: self.record.payload as usize }
    }

    pub(crate) fn refuse(&self) {
        self.reader.ring.header(self.position)[KIND].fetch_or(REFUSED, Relaxed);
    }
}

/// A payload that stays in its ring. Its credit returns once this is dropped.
pub(crate) struct Loan {
    lender: Arc<Lender>,
    position: u64,
    length: usize,
}

impl Loan {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        lend(self.lender.ring.payload(self.position, self.length))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // Pairs with the load in `Reader::released`: our reads come before the units' reuse.
        self.lender.is_returned(self.position).store(true, Release);
    }
}

impl Reader {
    pub(super) fn new(memory: &Arc<Memory>, arrived: u64) -> Self {
        let (lent, lender, has_onlookers) = Default::default();
        Self { ring: Ring(Words::of(memory)), position: 0, arrived, lent, lender, has_onlookers }
    }

    #[inline]
    fn lender(&self) -> &Arc<Lender> {
        self.lender.get_or_init(|| {
            let is_returned = std::array::from_fn(|_| AtomicBool::new(false));
            Arc::new(Lender { ring: self.ring.clone(), is_returned })
        })
    }

    #[inline(always)]
    pub(super) fn next(&self) -> Option<Delivery<'_>> {
        let position = self.position;
        let [stamp, words @ ..] = self.ring.header(position);
        if position >= self.arrived || stamp.load(Acquire) != position + 1 {
            return None;
        }
        Some(self.delivery(position, Record::from_words(load_words(words))?))
    }

    #[inline(always)]
    pub(super) fn delivery(&self, position: u64, record: Record) -> Delivery<'_> {
        Delivery { record, reader: self, position, is_lent: Cell::new(false) }
    }

    /// The words of a message's record that the device has reported, with the length that it came without.
    #[inline(always)]
    pub(super) fn message_words(&self, position: u64) -> [u64; 3] {
        let [.., kind, tag] = self.ring.header(position);
        let kind = kind.load(Relaxed);
        [kind >> 32, kind, tag.load(Relaxed)]
    }

    /// Where the next record's stamp will be, and its value.
    pub(super) fn next_stamp(&self) -> (Word, u64) {
        self.has_onlookers.set(true);
        (self.ring.0.word(offset(self.position) / 8), self.position + 1)
    }

    /// Counts notifications that have been delivered as they arrived.
    #[inline(always)]
    pub(super) fn pass_to(&mut self, position: u64) {
        (self.position, self.arrived) = (position, position);
    }

    #[inline(always)]
    pub(super) fn consume(&mut self, record: Record) {
        self.position += units(record.payload as usize);
    }

    /// Holds back the credit of the record that is about to be consumed.
    pub(super) fn hold_back(&mut self, position: u64) {
        self.lent.reserve((UNITS as usize).saturating_sub(self.lent.len()) / 2);
        self.lent.push_back(position);
    }

    #[inline(always)]
    pub(super) fn has_loans(&self) -> bool {
        !self.lent.is_empty()
    }

    /// The position before which the writer may have the units back.
    #[inline(always)]
    pub(super) fn released(&mut self) -> u64 {
        while let Some(&first) = self.lent.front() {
            if !self.lender().is_returned(first).load(Acquire) {
                return first;
            }
            self.lent.pop_front();
        }
        self.position
    }

    pub(super) fn decide(&self, number: u64, [first, second]: [u64; 2]) {
        self.ring.word(VERDICT).store(first, Relaxed);
        self.ring.word(VERDICT + 8).store(second, Relaxed);
        self.ring.word(DECIDED).store(number, Release);
    }

    /// Takes in a write of `length` bytes that the device has reported.
    #[inline(always)]
    pub(super) fn arrive(&mut self, immediate: Immediate, length: u32) {
        if immediate == Immediate::MESSAGE {
            let [stamp, total, ..] = self.ring.header(self.arrived);
            total.store(self.message_words(self.arrived)[0], Relaxed);
            stamp.store(self.arrived + 1, Relaxed);
            return self.arrived += units_of_write(IMPLIED + length as usize);
        }
        let Some(record) = immediate.to_notification(length) else {
            self.ring.header(self.arrived)[0].store(self.arrived + 1, Relaxed);
            return self.arrived += units_of_write(STAMP + length as usize);
        };
        // It is kept in the unit that its sender skipped.
        self.ring.publish(self.arrived, record);
        self.arrived += 1;
    }

    #[inline]
    pub(super) fn publish_credit(&mut self) {
        let released = self.released();
        // Pairs with `Writer::credit`: our reads and replies come before the units' reuse.
        self.ring.word(CREDIT).store(released, Release);
    }

    pub(super) fn ask_for_call(&self, bit: usize) {
        // Not a store: one thread may poll while another sleeps, whose request must stand.
        self.ring.word(CALL).fetch_or(bit as u64 + 1, Relaxed);
    }

    /// False if that request stood already.
    pub(super) fn ask_for_wake_up(&self, bit: usize) -> bool {
        self.ring.word(CALL).fetch_or(WAKE | (bit as u64 + 1), Relaxed) & WAKE == 0
    }
}

impl Drop for Reader {
    /// A context that has stopped polling may keep a stamp for ever, which must not keep the ring's pages.
    fn drop(&mut self) {
        let has_no_loans =
            self.lender.get_mut().is_none_or(|lender| Arc::get_mut(lender).is_some());
        if self.has_onlookers.get() && has_no_loans {
            self.ring.0.detach();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::RecordKind;

    fn ring() -> (Writer, Reader) {
        let memory = Arc::new(Memory::private(BYTES, false).unwrap());
        (Writer::new(&memory), Reader::new(&memory, u64::MAX))
    }

    fn record(payload: usize, tag: u64) -> Record {
        Record { kind: RecordKind::Write, target: 0, payload: payload as u32, tag, length: 0 }
    }

    #[test]
    fn records_of_every_size_arrive_whole_and_in_order() {
        let (mut writer, mut reader) = ring();
        let size = |number: u64| {
            (number * 977 % (MAX_PAYLOAD as u64 + 1)) as usize * (number % 3 / 2) as usize
        };
        let (mut sent, mut received) = (0, 0);
        while received < 5000 {
            while writer.room() >= units(size(sent)) {
                writer.write(record(size(sent), sent), vec![sent as u8; size(sent)][..].into());
                sent += 1;
            }
            let delivery = reader.next().unwrap();
            let mut payload = vec![0; size(received)];
            Exposed::from(&mut payload[..]).copy_from(delivery.payload().into());
            assert_eq!(delivery.record, record(size(received), received));
            assert!(payload.iter().all(|&byte| byte == received as u8));
            reader.consume(delivery.record);
            reader.publish_credit();
            writer.reclaim(writer.credit());
            received += 1;
        }
    }

    #[test]
    fn old_payload_is_never_taken_for_a_record() {
        let (mut writer, mut reader) = ring();
        // The payload's second unit begins with the stamp that is due there on the next lap.
        let mut forged = [0; 64];
        forged[UNIT - HEADER..][..8].copy_from_slice(&(UNITS + 2).to_ne_bytes());
        writer.write(record(64, 0), forged[..].into());
        for _ in 0..2 * UNITS {
            reader.consume(reader.next().unwrap().record);
            assert!(reader.next().is_none());
            writer.reclaim(reader.position);
            writer.write(record(0, 0), [][..].into());
        }
    }

    #[test]
    fn spans_split_where_the_ring_wraps() {
        assert_eq!(spans(3, 5).collect::<Vec<_>>(), [(BODY + 3 * UNIT, 2 * UNIT)]);
        assert_eq!(
            spans(511, 514).collect::<Vec<_>>(),
            [(BODY + 511 * UNIT, UNIT), (BODY, 2 * UNIT)]
        );
        assert_eq!(spans(512, 513).collect::<Vec<_>>(), [(BODY, UNIT)]);
    }
}
