//! The fuzz targets for a ring's reader: what a sender stores in it, and what a device reports.

use std::sync::Arc;

use super::{Immediate, Record, RecordKind, ring};
use crate::fuzz::{LoneRank, Target, take};
use crate::memory::Memory;
use crate::oob::{Destination, Event, Message, Question, encode};
use crate::{Inbox, Region, RegionOptions};

pub(crate) const RECORDS: Target =
    Target { name: "records", seeds: record_seeds, run: run_records };
pub(crate) const IMMEDIATES: Target =
    Target { name: "immediates", seeds: immediate_seeds, run: run_immediates };

const LENGTH: usize = 100;

#[derive(borsh::BorshSerialize, borsh::BorshDeserialize)]
enum Store {
    /// With a valid stamp. Its tag and length count from a live region's id and address.
    Record {
        words: [u64; 3],
        payload: [u8; 16],
    },
    Word {
        is_in_doorbell: bool,
        index: u16,
        value: u64,
    },
}

fn record_seeds() -> Vec<Vec<u8>> {
    use RecordKind::*;
    let record = |kind, target, payload| Store::Record {
        words: Record { kind, target, payload, tag: 0, length: 8 }.to_words(),
        payload: [1; _],
    };
    let word = |is_in_doorbell| Store::Word { is_in_doorbell, index: 0, value: 1 };
    let requests = [Write, Read, Word, Park, Withdraw, Word].map(|kind| record(kind, 0, 32));
    let notices = [(Tag, 0), (SlotSet, 0), (SlotAdd, 0), (Got, 1), (Message, 1), (Message, 2)];
    vec![
        encode(&(true, requests, word(false))),
        encode(&(false, notices.map(|(kind, target)| record(kind, target, 100)), word(true))),
    ]
}

/// The input starts with whether the reader is the service or an inbox.
fn run_records(mut input: &[u8]) {
    let Some(is_service) = take(&mut input) else { return };
    let mut rank = LoneRank::start();
    let inbox = Inbox::new(&rank.core, 0).unwrap();
    let (_counter, mut queue) = (inbox.counter(0).unwrap(), inbox.queue(1, 1).unwrap());
    inbox.handler(2, |_, _| {}).unwrap();
    let memory = Arc::new(Memory::from_vec(vec![0; LENGTH]));
    let region = Region::expose(&rank.core, &memory, RegionOptions::default()).unwrap();
    let live = region.handle().contents(rank.core.job_key).unwrap();

    let destination = if is_service { Destination::Service } else { Destination::Inbox(0) };
    let question = Question::Open { destination, context: 0, wire: None };
    let bytes = encode(&Message::Question { number: 0, question });
    let files = rank.step(Some(Event::Message { from: 1, bytes, files: Vec::new() }));
    let mut files = files.into_iter().map(|file| Arc::new(Memory::attach(file).unwrap()));
    let shared = [files.next().unwrap(), files.next().unwrap()];
    let mut writer = ring::Writer::new(&shared[0]);

    while let Some(store) = take(&mut input) {
        let position = writer.position();
        match store {
            Store::Record { words: [length, kind, tag], payload } => {
                let words =
                    [length.wrapping_add(live.start.address), kind, tag.wrapping_add(live.id.0)];
                Record::from_words(words).map(|record| writer.write(record, payload[..].into()));
            }
            Store::Word { is_in_doorbell, index, value } => {
                let word = shared[usize::from(is_in_doorbell)].bytes().word(usize::from(index) * 8);
                word.inspect(|word| word.store(value, std::sync::atomic::Ordering::Relaxed));
            }
        }
        rank.step(None);
        inbox.progress().unwrap();
        queue
            .try_receive()
            .inspect(|it| assert!(it.rank == 1 && it.bytes().len() <= ring::MAX_PAYLOAD));
        // The writer must stand the same damage.
        writer.reclaim(writer.credit());
        writer.reply(position).inspect(|reply| assert!(reply.len() <= ring::MAX_PAYLOAD));
    }
}

/// A completion's immediate and length, and the word with the kind of the record that came with it.
type Arrival = (u32, u32, u64);

fn immediate_seeds() -> Vec<Vec<u8>> {
    let request = Record { kind: RecordKind::Word, target: 0, payload: 16, tag: 0, length: 0 };
    let request = (Immediate::RECORD.0, 40, request.to_words()[1]);
    vec![encode::<[Arrival; 4]>(&[request, request, (5, 8, 0), (1 << 30, 0, 0)])]
}

fn run_immediates(mut input: &[u8]) {
    let memory = Arc::new(Memory::private(ring::BYTES, false).unwrap());
    let (mut writer, mut reader) = (ring::Writer::new(&memory), ring::Reader::new(&memory, 0));
    while let Some((immediate, length, first)) = take::<Arrival>(&mut input) {
        match Record::from_words([0, first, 0]).filter(|_| immediate == Immediate::RECORD.0) {
            Some(record) => _ = writer.write(record, [][..].into()),
            None => writer.skip(),
        }
        reader.arrive(Immediate(immediate), length);
        let credited = reader.position;
        while let Some(delivery) = reader.next() {
            assert!(delivery.payload().len() <= ring::MAX_PAYLOAD);
            reader.consume(delivery.record);
        }
        // These are what goes back as replies.
        for (offset, length) in ring::spans(credited, reader.position) {
            assert!(offset + length <= ring::BYTES);
        }
    }
}
