//! The poller on a ring in plain memory, for entries and counts that a device gives rarely or late.
//! Offsets and codes are those of `mlx5dv.h`.

use super::*;

const COUNT: u32 = 8;
const QUEUE_PAIR: u32 = 0xab_cdef;
const NUMBER: u32 = 0x1234;

#[repr(C, align(64))]
struct Shared {
    entries: [[u8; 64]; COUNT as usize],
    page: [u8; 64],
    record: [u32; 2],
}

/// Plays the device.
struct Writer {
    ring: CompletionRing,
    shared: *mut Shared,
    produced: u32,
}

impl Writer {
    /// As if that many entries had been written and polled.
    fn starting_at(start: u32) -> Self {
        let entries = [[0xf0; 64]; COUNT as usize];
        let shared = Box::into_raw(Box::new(Shared { entries, page: [0; 64], record: [0; 2] }));
        // SAFETY: the layout is pointers and numbers, and its memory is freed only with the ring.
        let ring = unsafe {
            let mut layout: dv::CompletionQueue = std::mem::zeroed();
            (layout.start, layout.count, layout.stride) = (shared.cast(), COUNT, 64);
            layout.page = (&raw mut (*shared).page).cast();
            (layout.record, layout.number) = ((&raw mut (*shared).record).cast(), NUMBER);
            CompletionRing::new(layout, Raw(std::ptr::null_mut()), |_| 6).unwrap()
        };
        ring.consumed.store(start, Relaxed);
        let mut writer = Self { ring, shared, produced: start };
        if start != 0 {
            writer.produced -= COUNT;
            (0..COUNT).for_each(|_| writer.write(0x00, &[]));
        }
        writer
    }

    fn shared(&mut self) -> &mut Shared {
        // SAFETY: it is ours, and the ring is not in use meanwhile.
        unsafe { &mut *self.shared }
    }

    /// An entry with this last byte, apart from the lap, and these fields by their offsets.
    fn write(&mut self, kind: u8, fields: &[(usize, &[u8])]) {
        let index = self.produced;
        let entry = &mut self.shared().entries[(index % COUNT) as usize];
        entry[56..60].copy_from_slice(&(0x08 << 24 | QUEUE_PAIR).to_be_bytes());
        for (offset, bytes) in fields {
            entry[*offset..][..bytes.len()].copy_from_slice(bytes);
        }
        entry[63] = kind | (index / COUNT % 2) as u8;
        self.produced = index.wrapping_add(1);
    }

    fn poll(&self) -> Vec<Completion> {
        let mut polled = [Completion::default(); 32];
        let count = self.ring.poll(&mut polled);
        assert!(self.ring.is_empty());
        polled[..count].to_vec()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the ring is not used again.
        drop(unsafe { Box::from_raw(self.shared) });
    }
}

#[test]
fn laps_and_counts_wrap() {
    for start in [0, (1 << 24) - 21, u32::MAX - 21] {
        let mut writer = Writer::starting_at(start);
        for count in 0..=COUNT {
            let sent = Vec::from_iter((0..count).map(|nth| (0x0102_0300 + nth, 0x0a00 + count)));
            for (immediate, length) in &sent {
                writer.write(0x10, &[(36, &immediate.to_be_bytes()), (44, &length.to_be_bytes())]);
            }
            assert_eq!(writer.ring.is_empty(), count == 0);
            let polled = writer.poll();
            assert_eq!(Vec::from_iter(polled.iter().map(|it| (it.immediate().0, it.length))), sent);
            assert!(polled.iter().all(|it| it.is_receive() && it.owner() == QUEUE_PAIR));
            let expected = (writer.produced % (1 << 24)).to_be();
            assert!(
                count == 0 || writer.shared().record[0] == expected,
                "the record, from {start}"
            );
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn an_arming_has_two_bits_of_events_and_24_of_entries() {
    let mut writer = Writer::starting_at(0xff12_3456);
    writer.ring.arm();
    assert_eq!(writer.shared().record[1].to_ne_bytes(), [0x20, 0x12, 0x34, 0x56]);
    assert_eq!(writer.shared().page[0x20..0x28], [0x20, 0x12, 0x34, 0x56, 0, 0, 0x12, 0x34]);
}

#[test]
fn successes_are_joined_only_within_one_queue_pair_and_up_to_a_failure() {
    let mut writer = Writer::starting_at(COUNT + 1);
    let other = (56, &[0x08, 0, 0, 7][..]);
    writer.write(0x00, &[(60, &[1, 1])]);
    writer.write(0x00, &[(60, &[1, 2])]);
    writer.write(0x00, &[(60, &[1, 3]), other]);
    writer.write(0xd0, &[(55, &[0x13]), other]);
    writer.write(0x00, &[(60, &[1, 4])]);
    let polled = writer.poll();
    let owners = Vec::from_iter(polled.iter().map(|it| (it.owner(), it.status)));
    assert_eq!(owners, [(QUEUE_PAIR, 0), (7, 0), (7, 10), (QUEUE_PAIR, 0)]);
    let successes = polled.iter().filter(|it| it.status == status::SUCCESS);
    assert_eq!(Vec::from_iter(successes.map(|it| it.id as u16)), [0x0102, 0x0103, 0x0104]);
}

#[test]
fn each_syndrome_has_its_status() {
    // In the order of `ibv_wc_status`, with zero where mlx5 has none.
    let syndromes = [0, 1, 2, 0, 4, 5, 6, 0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0, 0, 0x22];
    let known = (0..).zip(syndromes).filter(|&(_, syndrome)| syndrome != 0);
    let mut writer = Writer::starting_at(0);
    for (status, syndrome) in
        known.chain([(status::GENERAL_ERROR, 0), (status::GENERAL_ERROR, 0x77)])
    {
        for kind in [0xd0, 0xe0, 0xe2] {
            writer.write(kind, &[(54, &[0x88, syndrome])]);
            let polled = writer.poll();
            let found =
                Vec::from_iter(polled.iter().map(|it| (it.status, it.vendor_error, it.owner())));
            assert_eq!(found, [(status, 0x88, QUEUE_PAIR)]);
        }
    }
}

/// We never ask for these. Taking one for a success would lose the data in it.
#[test]
fn scattered_data_a_compressed_entry_or_a_send_is_a_failure() {
    let mut writer = Writer::starting_at(0);
    for kind in [0x04, 0x08, 0x0c, 0x14, 0x20, 0x24, 0x30] {
        writer.write(0x00, &[]);
        writer.write(kind, &[(0, &[0x5a; 32]), (55, &[0x05])]);
        let statuses = Vec::from_iter(writer.poll().iter().map(|it| it.status));
        assert_eq!(statuses, [status::SUCCESS, status::GENERAL_ERROR], "{kind:#x}");
    }
}

/// Takes up to `most` of each run, and returns each run's owner and immediates.
fn read_in_place(writer: &Writer, most: usize) -> Vec<(u32, Vec<u32>)> {
    let mut runs = Vec::new();
    let total = writer.ring.offer_receives(|owner, run| {
        let immediates = (0..most).map_while(|index| run.get(index)).map(|(it, _)| it.0);
        runs.push((owner, Vec::from_iter(immediates)));
        runs.last().unwrap().1.len()
    });
    assert_eq!(total, runs.iter().map(|run| run.1.len()).sum::<usize>());
    runs
}

#[test]
fn a_run_of_receives_stops_at_the_rings_end_another_queue_pair_and_a_failure() {
    let mut writer = Writer::starting_at(2 * COUNT - 2);
    for (immediate, queue_pair) in [(1, 5), (2, 5), (3, 5), (4, 6), (5, 6)] {
        writer.write(0x10, &[(36, &[0, 0, 0, immediate]), (56, &[0, 0, 0, queue_pair])]);
    }
    writer.write(0xe0, &[(55, &[0x05]), (56, &[0, 0, 0, 6])]);
    assert_eq!(read_in_place(&writer, 0), [(5, vec![])], "what is left unread stays");
    assert_eq!(read_in_place(&writer, 8), [(5, vec![1, 2]), (5, vec![3]), (6, vec![4, 5])]);
    assert_eq!(writer.shared().record[0], (2 * COUNT + 3).to_be());
    assert_eq!(Vec::from_iter(writer.poll().iter().map(|it| it.status)), [status::FLUSHED]);
    assert_eq!(read_in_place(&writer, 8), [], "those of the last lap are not new");
}

#[test]
fn the_next_entry_changes_the_unwritten_byte_on_each_lap() {
    let mut writer = Writer::starting_at(0);
    for _ in 0..3 * COUNT {
        let (byte, value) =
            writer.ring.unwritten_byte().map(|(at, value)| (&raw const *at, value)).unwrap();
        writer.write(0x00, &[]);
        let index = (writer.produced - 1) % COUNT;
        let written = &writer.shared().entries[index as usize][63];
        assert!(byte.addr() == (&raw const *written).addr() && *written != value);
        assert!(writer.ring.unwritten_byte().is_none());
        writer.poll();
    }
}
