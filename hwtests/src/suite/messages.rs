//! Active messages.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use tagwire::{Arrival, Error, Event, MAX_MESSAGE, Message, Queue, Rank, Result, Target};

use crate::case::{Case, DEFAULTS, NO_INLINE, Need, SHALLOW, SLEEP};
use crate::job::{Job, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_same, pattern, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(arrive_once_in_order).under(&[DEFAULTS, NO_INLINE]),
        Case::new(arrive_once_in_order).needs(Need::Full).under(&[SHALLOW, SLEEP]),
        Case::new(a_handler_replies).under(&[SLEEP]),
        Case::new(a_handler_replies).needs(Need::Full).under(&[DEFAULTS, SHALLOW]),
        Case::new(held_and_forgotten).under(&[DEFAULTS]),
        Case::new(held_and_forgotten).needs(Need::Full).under(&[SLEEP]),
        Case::new(a_dropped_queue_holds_nobody_up).once(),
        Case::new(a_held_one_outlives_both_engines).ranks(2).once(),
    ]
}

pub const QUEUE: Target = 0;
pub const HANDLER: Target = 1;
const COUNTER: Target = 2;
const ECHO: Target = 3;

/// A queue and a handler, read in the same way.
pub struct Listener {
    queue: Queue,
    handled: mpsc::Receiver<(Event, Vec<u8>)>,
}

impl Listener {
    pub fn new(job: &mut Job, capacity: usize) -> Result<Self> {
        let (queue, (forward, handled)) = (job.inbox.queue(QUEUE, capacity)?, mpsc::channel());
        job.inbox.message_handler(HANDLER, move |_, event, bytes| {
            forward.send((event, bytes.to_vec())).expect("the test is running");
        })?;
        job.barrier().map(|()| Self { queue, handled })
    }

    pub fn take(&mut self, target: Target) -> Option<(Event, Vec<u8>)> {
        match target {
            QUEUE => self.queue.try_receive().map(|it| (*it, it.bytes().to_vec())),
            _ => self.handled.try_recv().ok(),
        }
    }

    /// Every rank calls it, once it has taken all that it expects.
    pub fn expect_no_more(&mut self, job: &mut Job) -> Outcome {
        job.settle()?;
        job.poll()?;
        assert_eq!((self.take(QUEUE), self.take(HANDLER)), (None, None));
        Ok(job.barrier()?)
    }
}

/// Numbered messages from this rank to one target.
struct Stream {
    to: Rank,
    target: Target,
    count: usize,
    length: fn(usize) -> usize,
    sent: usize,
}

fn mixed(index: usize) -> usize {
    const EDGES: [usize; 16] =
        [0, 1, 8, 16, 17, 31, 32, 33, 64, 65, 96, 97, 512, 513, MAX_MESSAGE - 1, MAX_MESSAGE];
    let longest = if index.is_multiple_of(8) { MAX_MESSAGE } else { 1200 };
    EDGES.get(index).copied().unwrap_or(random(index) as usize % longest)
}

fn long(index: usize) -> usize {
    MAX_MESSAGE - 100 * (index % 50)
}

fn tag(index: usize) -> u64 {
    if index.is_multiple_of(2) { index as u64 } else { random(index) }
}

impl Stream {
    fn new(to: Rank, target: Target, count: usize, length: fn(usize) -> usize) -> Self {
        Self { to, target, count, length, sent: 0 }
    }

    /// Sends what there is room for, and polls once. It never blocks, since we may be the receiver.
    fn advance(&mut self, job: &mut Job) -> Result<()> {
        while self.sent < self.count {
            let bytes = pattern((job.rank, self.sent), (self.length)(self.sent));
            let message = Message::new(self.to, self.target, &bytes).tag(tag(self.sent));
            match job.context.try_post(message) {
                Err(Error::WouldBlock) => break,
                outcome => outcome?,
            }
            self.sent += 1;
        }
        job.poll()
    }

    /// Goes on sending until `look` finds something.
    fn until<T>(&mut self, job: &mut Job, mut look: impl FnMut() -> Option<T>) -> Result<T> {
        loop {
            match look() {
                Some(found) => return Ok(found),
                None => self.advance(job)?,
            }
        }
    }

    /// Sends to a receiver that reads nothing, for long enough to fill its ring.
    fn press(&mut self, job: &mut Job) -> Result<()> {
        // The receiver comes to the barrier only with a message, however long connecting takes.
        while self.sent == 0 {
            self.advance(job)?;
        }
        let end = Instant::now() + Duration::from_millis(200);
        self.until(job, || (Instant::now() > end).then_some(()))?;
        assert!(self.sent < self.count, "unread messages must hold up their sender");
        job.barrier()
    }

    fn finish(&mut self, job: &mut Job) -> Result<()> {
        while self.sent < self.count {
            self.advance(job)?;
        }
        Ok(())
    }

    /// Checks a message of the like stream that `author` wrote.
    fn check(&self, author: Rank, index: usize, event: &Event, bytes: &[u8]) {
        let length = (self.length)(index);
        assert_eq!((event.tag, event.length), (tag(index), length), "message {index}");
        assert_eq!((event.arrival(), event.result()), (Some(Arrival::Message), Ok(())));
        assert_same(bytes, &pattern((author, index), length), (author, index));
    }
}

fn arrive_once_in_order(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    // A ring holds about 50 of them.
    let count = run.count("messages", 200, 5000);
    let (counter, mut counted) = (job.inbox.counter(COUNTER)?, 0);
    let mut listener = Listener::new(&mut job, 16)?;
    for Peers { to, from } in job.self_and_ring() {
        for target in [QUEUE, HANDLER] {
            let mut stream = Stream::new(to, target, count, mixed);
            for index in 0..count {
                let (event, bytes) = stream.until(&mut job, || listener.take(target))?;
                assert_eq!(event.rank, from);
                stream.check(from, index, &event, &bytes);
            }
            stream.finish(&mut job)?;
            listener.expect_no_more(&mut job)?;
        }
        Stream::new(to, COUNTER, count, mixed).finish(&mut job)?;
        counted += count as u64;
        counter.wait(counted, &mut job.context)?;
        job.settle()?;
        job.poll()?;
        assert_eq!(counter.value(), counted);
        job.barrier()?;
    }
    Ok(())
}

/// The replies go to a short queue, so most must be kept after their request's bytes are gone.
fn a_handler_replies(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("messages", 150, 3000);
    job.inbox.message_handler(ECHO, |poster, event, bytes| {
        poster.post(Message::new(event.rank, QUEUE, bytes).tag(event.tag)).expect("accepted");
    })?;
    let mut listener = Listener::new(&mut job, 2)?;
    for Peers { to, .. } in job.self_and_ring() {
        let mut stream = Stream::new(to, ECHO, count, mixed);
        stream.finish(&mut job)?;
        for index in 0..count {
            let (event, bytes) = job.poll_until(|| listener.take(QUEUE))?;
            assert_eq!(event.rank, to);
            stream.check(job.rank, index, &event, &bytes);
        }
        listener.expect_no_more(&mut job)?;
    }
    Ok(())
}

fn held_and_forgotten(run: &Run) -> Outcome {
    const COUNT: usize = 30;
    let mut job = Job::start(run)?;
    let mut listener = Listener::new(&mut job, COUNT)?;
    for Peers { to, from } in job.self_and_ring() {
        let mut stream = Stream::new(to, QUEUE, COUNT, long);
        for index in 0..COUNT {
            let received = loop {
                match listener.queue.try_receive() {
                    Some(received) => break received,
                    None => stream.advance(&mut job)?,
                }
            };
            if index == 0 {
                stream.press(&mut job)?;
            }
            stream.check(from, index, &received, received.bytes());
            if index % 5 < 3 {
                std::mem::forget(received);
            }
        }
        stream.finish(&mut job)?;
        listener.expect_no_more(&mut job)?;
    }
    Ok(())
}

fn a_dropped_queue_holds_nobody_up(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    let Listener { mut queue, handled } = Listener::new(&mut job, 2)?;
    let mut stream = Stream::new(to, QUEUE, 30, long);
    stream.until(&mut job, || queue.try_receive().map(std::mem::forget))?;
    stream.press(&mut job)?;
    drop(queue);
    stream.finish(&mut job)?;
    job.context.send(to, HANDLER, b"the end")?;
    let (event, bytes) = job.poll_until(|| handled.try_recv().ok())?;
    assert_eq!((event.rank, &bytes[..]), (from, &b"the end"[..]));
    Ok(job.settle()?)
}

fn a_held_one_outlives_both_engines(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let mut queue = job.inbox.queue(QUEUE, 4)?;
    job.barrier()?;
    let mut stream = Stream::new(0, QUEUE, 2, long);
    if job.rank == 1 {
        return Ok(stream.finish(&mut job)?);
    }
    assert_fails!(job.barrier(), Error::PeerLeft { rank: 1 });
    let first = queue.receive(())?;
    stream.check(1, 0, &first, first.bytes());
    drop(first);
    let second = queue.receive(())?;
    drop(job);
    stream.check(1, 1, &second, second.bytes());
    Ok(())
}
