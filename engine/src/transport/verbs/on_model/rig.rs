//! A device, some memory, and queues that are their own far ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::super::{Endpoint, Nic, Pinned};
use crate::clock::SystemClock;
use crate::device::encoders::BOTH;
use crate::device::work::{Completion, status};
use crate::device::{
    Channel, CompletionQueue, Doorbell, Flags, Ibverbs, Local, Queue, QueuePair, Shape,
    ThreadDomain, Verb, Work,
};
use crate::memory::{Memory, Readable};
use crate::wire::RemoteAddress;
use crate::{Rights, Settings};

pub const PATIENCE: Duration = Duration::from_secs(10);
pub const WANTS_CQE: Flags = Flags { wants_cqe: true, is_fenced: false };
pub const SMALL: Shape = Shape { sends: 16, receives: 16, inline: 220 };

pub struct Rig {
    pub memory: Pinned,
    pub nic: Nic,
}

/// How to make a queue.
#[derive(Clone)]
pub struct Plan {
    pub is_direct: bool,
    pub shape: Shape,
    pub domain: Option<Arc<ThreadDomain>>,
    pub channel: Option<Arc<Channel>>,
}

pub struct Loopback {
    pub queue: Queue,
    pub completions: Arc<CompletionQueue>,
}

/// What a queue's successful completions have said.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// The number of the last request that had one.
    pub retired: Option<u32>,
    /// Each receive's immediate and length.
    pub received: Vec<(u32, u32)>,
}

impl Rig {
    /// The direct path has no self-test here, so that none stands between a fault and its test.
    pub fn new() -> Self {
        let settings = Settings { mlx5_direct: false, ..Settings::default() };
        let nic = Nic::open(&Ibverbs, &settings, None, &SystemClock).unwrap();
        let memory = nic.pin_own(Memory::private(1 << 20, false).unwrap(), Rights::all()).unwrap();
        Self { memory, nic }
    }

    /// On the direct path, with BlueFlame.
    pub fn plan(&self, shape: Shape) -> Plan {
        let domain = Some(Arc::new(ThreadDomain::new(self.nic.device()).unwrap()));
        Plan { is_direct: true, shape, domain, channel: None }
    }

    pub fn loopback(&self, Plan { is_direct, shape, domain, channel }: Plan) -> Loopback {
        let entries = shape.sends + shape.receives;
        let completions = CompletionQueue::new(self.nic.device(), entries, channel, is_direct);
        let completions = Arc::new(completions.unwrap());
        let queue_pair = QueuePair::new(&completions, domain, shape).unwrap();
        let itself = Endpoint::new(&self.nic.info, queue_pair.number, 0, self.at(0));
        let route = itself.route_to(&itself, &self.nic.info, &Settings::default()).unwrap();
        let mut queue = Queue::new(queue_pair, 1).unwrap();
        queue.connect(&route).unwrap();
        Loopback { queue, completions }
    }

    pub fn at(&self, offset: usize) -> RemoteAddress {
        self.memory.remote_address().offset(offset)
    }

    pub fn write<'a>(&self, offset: usize, bytes: &'a [u8]) -> Work<'a> {
        Work { verb: Verb::Write, local: Local::Inline(bytes.into()), remote: self.at(offset) }
    }

    pub fn read(&self, offset: usize, length: usize) -> Vec<u8> {
        Readable::from(self.memory.bytes(offset, length)).to_vec()
    }
}

impl Loopback {
    pub fn post(&mut self, work: Work<'_>, number: u32, flags: Flags, doorbell: Doorbell) {
        assert!(self.queue.post::<BOTH, true>(work, (number, flags), doorbell));
    }

    pub fn ring(&mut self) {
        assert!(!self.queue.has_staged() || self.queue.ring());
    }

    /// Posts one request and waits for it.
    pub fn run(&mut self, work: Work<'_>, number: u32) {
        self.post(work, number, WANTS_CQE, Doorbell::Now);
        self.finish(number, 0);
    }

    pub fn poll(&self) -> Vec<Completion> {
        let mut polled = [Completion::default(); 32];
        let count = self.completions.poll(&mut polled);
        polled[..count].to_vec()
    }

    /// Waits for the request of this number and for this many receives. All must succeed.
    pub fn finish(&mut self, number: u32, receives: usize) -> Outcome {
        self.ring();
        let mut outcome = Outcome::default();
        wait_until("the completions", || {
            for completion in self.poll() {
                let found = (completion.status, completion.owner());
                assert_eq!(found, (status::SUCCESS, self.queue.owner()));
                if completion.is_receive() {
                    outcome.received.push((completion.immediate().0, completion.length));
                } else {
                    outcome.retired = Some(self.queue.number_of(&completion));
                }
            }
            outcome.retired == Some(number) && outcome.received.len() >= receives
        });
        outcome
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_done() {
        assert!(Instant::now() < deadline, "{what} did not come");
        // The model needs the core.
        std::thread::sleep(Duration::from_micros(20));
    }
}

pub fn random_bytes(random: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    (0..length).map(|_| random.u8(..)).collect()
}
