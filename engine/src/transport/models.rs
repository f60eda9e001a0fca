//! Loom's models of a mapped ring, its doorbell and the door. A ring has four units here.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use loom::thread::spawn;

use super::doorbell::{self, Doorbell};
use super::{
    Arrivals, Door, Inlet, Origin, Outlet, Record, RecordKind, Sleeper, arrivals, ring, roster,
};
use crate::memory::{Exposed, Memory};
use crate::sync::{AtomicU64, check, fence, load_data};

/// The drain in which an idle ring's sender is asked to call. A round later it is let go.
const ASKING_DRAIN: u32 = roster::PATIENCE as u32 * arrivals::ROUND;

fn memory(length: usize) -> Arc<Memory> {
    Arc::new(Memory::private(length, false).unwrap())
}

fn record(tag: u64, payload: usize) -> Record {
    Record { kind: RecordKind::Tag, target: 0, payload: payload as u32, tag, length: 0 }
}

fn bare_ring() -> (ring::Writer, ring::Reader) {
    let memory = memory(ring::BYTES);
    (ring::Writer::new(&memory), ring::Reader::new(&memory, u64::MAX))
}

struct Receiver {
    door: Arc<Door>,
    arrivals: Arrivals,
    serials: std::ops::RangeFrom<u64>,
    is_inbox: bool,
}

impl Receiver {
    fn new() -> Self {
        let door = Arc::new(Door::new(Arc::default()));
        door.waker.open().unwrap();
        door.open_doorbell().unwrap();
        Self { arrivals: Arrivals::new(door.clone()), door, serials: 0.., is_inbox: false }
    }

    fn ends(&mut self) -> (Outlet, Inlet) {
        let ring = memory(ring::BYTES);
        let sleeper = match self.is_inbox {
            true => Sleeper::Inbox(self.door.waker.clone()),
            false => Sleeper::Service(self.door.waker.share().unwrap().into()),
        };
        let origin = Origin { rank: 0, context: 0 };
        (
            Outlet::mapped(&ring, self.door.open_doorbell().unwrap(), sleeper),
            Inlet::mapped(self.serials.next().unwrap(), origin, &ring),
        )
    }

    fn connect(&mut self) -> Outlet {
        let (outlet, inlet) = self.ends();
        self.door.add(inlet);
        self.door.clear_wake_ups();
        outlet
    }

    /// A ring that has been idle for `drains`, beside another: a lone one is never let go.
    fn with_idle_ring(drains: u32) -> (Self, Outlet) {
        Self::new().beside_another(drains)
    }

    fn inbox_with_idle_ring(drains: u32) -> (Self, Outlet) {
        Self { is_inbox: true, ..Self::new() }.beside_another(drains)
    }

    fn beside_another(mut self, drains: u32) -> (Self, Outlet) {
        let (outlet, _) = (self.connect(), self.connect());
        self.drain(drains);
        (self, outlet)
    }

    /// As `Listener::arm` does. Returns what it delivered, and whether it sets its timer.
    fn listen(&mut self) -> (usize, bool) {
        self.door.clear_wake_ups();
        let looks_again = self.arrivals.arm_all();
        (self.drain(1), looks_again)
    }

    fn drain(&mut self, times: u32) -> usize {
        (0..times).map(|_| self.arrivals.drain(|_, _| true)).sum()
    }

    fn is_woken(&self) -> bool {
        rustix::io::read(self.door.waker.open().unwrap(), &mut [0; 8]).is_ok()
    }
}

#[test]
fn records_arrive_whole_and_units_are_reused_only_after_credit() {
    // The long one takes two units, and its second holds what looks like a later stamp.
    const PAYLOADS: [&[u64]; 4] = [&[1, 2, 3, 4, ring::UNITS + 2], &[], &[], &[5]];
    let bytes =
        |tag: usize| Vec::from_iter(PAYLOADS[tag].iter().flat_map(|word| word.to_ne_bytes()));
    check(move || {
        let (mut writer, mut reader) = bare_ring();
        let sender = spawn(move || {
            let fits = |(tag, payload): &(usize, Vec<u8>)| {
                let units = ring::units(payload.len());
                if writer.room() < units {
                    writer.reclaim(writer.credit());
                }
                let record = record(*tag as u64, payload.len());
                (writer.room() >= units).then(|| writer.write(record, payload[..].into())).is_some()
            };
            (0..PAYLOADS.len()).map(bytes).enumerate().take_while(fits).count()
        });
        let mut received = 0;
        let mut receive = || {
            while let Some(delivery) = reader.next() {
                let (expected, mut payload) = (bytes(received), bytes(received));
                assert_eq!(delivery.record, record(received as u64, expected.len()));
                payload.fill(0);
                Exposed::from(&mut payload[..]).copy_from(delivery.payload().into());
                assert_eq!(payload, expected);
                reader.consume(delivery.record);
                reader.publish_credit();
                received += 1;
            }
        };
        receive();
        let sent = sender.join().unwrap();
        receive();
        assert_eq!(received, sent);
    });
}

#[test]
fn credit_publishes_replies_and_refusals() {
    check(|| {
        let (mut writer, mut reader) = bare_ring();
        let server = spawn(move || {
            while let Some(request) = reader.next() {
                match request.record.tag {
                    0 => request.payload().copy_from([7; 8][..].into()),
                    _ => request.refuse(),
                }
                reader.consume(request.record);
                reader.publish_credit();
            }
        });
        for tag in 0..2 {
            writer.write(record(tag, 8), [1; 8][..].into());
        }
        let (credit, mut reply) = (writer.credit(), [0; 8]);
        if credit > 0 {
            Exposed::from(&mut reply[..]).copy_from(writer.reply(0).unwrap());
            assert_eq!(reply, [7; 8]);
        }
        assert!(credit < 2 || writer.reply(1).is_none());
        server.join().unwrap();
    });
}

#[test]
fn the_doorbell_loses_no_call_and_publishes_what_came_before() {
    check(|| {
        let (memory, data) = (memory(doorbell::BYTES), Arc::<[AtomicU64; 2]>::default());
        // Both bits are in one group, so either caller's summary can reveal the other.
        let callers = [0, 1].map(|bit| {
            let (doorbell, data) = (Doorbell::new(&memory), data.clone());
            spawn(move || {
                data[bit].store(1, Relaxed);
                doorbell.ring(bit);
            })
        });
        let doorbell = Doorbell::new(&memory);
        let answer = || doorbell.answer().map(|bit| load_data(&data[bit])).sum::<u64>();
        let early = answer();
        callers.into_iter().for_each(|caller| caller.join().unwrap());
        assert_eq!(early + answer(), 2);
    });
}

/// The sender runs while its ring is being let go.
fn notify_while_cooling(then: fn(&mut Outlet)) -> (Receiver, usize) {
    let (mut receiver, mut outlet) = Receiver::with_idle_ring(ASKING_DRAIN - 1);
    let sender = spawn(move || {
        assert!(outlet.notify_mapped(record(0, 0), &[]));
        then(&mut outlet);
    });
    let count = receiver.drain(1 + arrivals::ROUND);
    sender.join().unwrap();
    (receiver, count)
}

#[test]
fn a_flushed_notification_is_delivered_by_the_next_drain() {
    check(|| {
        let (mut receiver, count) = notify_while_cooling(|outlet| {
            // As `Context::fence_cpu` does.
            fence(SeqCst);
            outlet.confirm();
        });
        assert_eq!(count + receiver.drain(1), 1);
    });
}

#[test]
fn an_unflushed_notification_is_delivered_within_one_rotation() {
    check(|| {
        let (mut receiver, count) = notify_while_cooling(|_| {});
        assert_eq!(count + receiver.drain(2 * arrivals::ROUND), 1);
    });
}

fn send_while_falling_asleep(mut receiver: Receiver, mut outlet: Outlet) {
    let sender = spawn(move || outlet.request_mapped(record(0, 0), [][..].into()));
    // As the service thread does.
    receiver.door.set_muted(false);
    receiver.arrivals.arm();
    let count = receiver.drain(1);
    sender.join().unwrap();
    assert!(count == 1 || receiver.is_woken() && receiver.drain(1) == 1);
}

#[test]
fn a_request_is_served_or_wakes_the_sleeper() {
    check(|| {
        let mut receiver = Receiver::new();
        let outlet = receiver.connect();
        send_while_falling_asleep(receiver, outlet);
    });
}

#[test]
fn a_request_in_an_unwatched_ring_wakes_the_sleeper() {
    check(|| {
        let (receiver, mut outlet) = Receiver::with_idle_ring(ASKING_DRAIN + arrivals::ROUND);
        // A call that brings no record uses up the request, so `request_mapped` relies on a new one.
        outlet.confirm();
        assert!(receiver.is_woken());
        send_while_falling_asleep(receiver, outlet);
    });
}

#[test]
fn a_request_is_served_or_wakes_the_sleeper_once_polling_has_stopped() {
    for drains in IDLE_DRAINS {
        check(move || {
            let (receiver, outlet) = Receiver::with_idle_ring(drains);
            receiver.door.set_muted(true);
            send_while_falling_asleep(receiver, outlet);
        });
    }
}

#[test]
fn a_request_to_a_rank_that_is_polling_wakes_nobody() {
    for drains in IDLE_DRAINS {
        check(move || {
            let (mut receiver, mut outlet) = Receiver::with_idle_ring(drains);
            receiver.door.set_muted(true);
            outlet.request_mapped(record(0, 0), [][..].into());
            assert!(!receiver.is_woken() && receiver.drain(1) == 1);
        });
    }
}

/// A ring that is watched, one whose sender has been asked to call, and one that has been let go.
const IDLE_DRAINS: [u32; 3] = [0, ASKING_DRAIN, ASKING_DRAIN + arrivals::ROUND];

#[test]
fn a_flushed_notification_is_delivered_or_wakes_the_listener() {
    for drains in IDLE_DRAINS {
        check(move || {
            let (mut receiver, mut outlet) = Receiver::inbox_with_idle_ring(drains);
            let sender = spawn(move || {
                assert!(outlet.notify_mapped(record(0, 0), &[]));
                fence(SeqCst);
                outlet.confirm();
            });
            let (count, _) = receiver.listen();
            sender.join().unwrap();
            assert!(count == 1 || receiver.is_woken() && receiver.listen().0 == 1);
        });
    }
}

#[test]
fn an_unflushed_notification_is_delivered_or_wakes_the_listener_or_its_timer_does() {
    for drains in IDLE_DRAINS {
        check(move || {
            let (mut receiver, mut outlet) = Receiver::inbox_with_idle_ring(drains);
            let sender = spawn(move || _ = outlet.notify_mapped(record(0, 0), &[]));
            let (count, looks_again) = receiver.listen();
            // It stands for the time that the timer allows.
            sender.join().unwrap();
            assert!(count == 1 || (receiver.is_woken() || looks_again) && receiver.listen().0 == 1);
        });
    }
}

#[test]
fn a_standing_request_wakes_the_listener_while_another_thread_polls() {
    check(|| {
        let (mut receiver, mut outlet) = Receiver::inbox_with_idle_ring(ASKING_DRAIN - 1);
        assert_eq!([receiver.listen(), receiver.listen()], [(0, true), (0, false)]);
        let sender = spawn(move || _ = outlet.notify_mapped(record(0, 0), &[]));
        receiver.drain(arrivals::ROUND);
        sender.join().unwrap();
        assert!(receiver.is_woken());
    });
}

#[test]
fn an_inbox_that_does_not_listen_costs_its_senders_no_wake_up() {
    check(|| {
        let (mut receiver, mut outlet) = Receiver::inbox_with_idle_ring(IDLE_DRAINS[2]);
        assert!(outlet.notify_mapped(record(0, 0), &[]));
        assert!(!receiver.is_woken() && receiver.drain(1) == 1);
    });
}

#[test]
fn the_door_loses_no_change_and_keeps_a_senders_order() {
    check(|| {
        let mut receiver = Receiver::new();
        let (mut old, (mut new, inlet)) = (receiver.connect(), receiver.ends());
        assert!(old.notify_mapped(record(0, 0), &[]) && new.notify_mapped(record(1, 0), &[]));
        let door = receiver.door.clone();
        let service = spawn(move || {
            door.close(0);
            door.add(inlet);
        });
        let mut tags = Vec::new();
        let mut drain = || {
            receiver.arrivals.drain(|_, delivery| {
                tags.push(delivery.record.tag);
                true
            })
        };
        drain();
        service.join().unwrap();
        drain();
        assert_eq!(tags, [0, 1]);
    });
}
