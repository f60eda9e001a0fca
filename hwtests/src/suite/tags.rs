//! Tagged puts to each kind of target.

use std::sync::mpsc;

use tagwire::{Event, MAX_IMMEDIATE_TAG, Put, Rank, Region, Remote, TARGETS, Target};

use crate::case::{Case, DEFAULTS, NO_INLINE, SERVICE_COPY, SHALLOW, SLEEP, SPIN, TWO_INBOXES};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, clear, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let settings = [DEFAULTS, NO_INLINE, SHALLOW, SERVICE_COPY, SPIN, SLEEP, TWO_INBOXES];
    vec![
        Case::new(arrive_once_in_order).under(&settings),
        Case::new(inboxes_are_apart).under(&[TWO_INBOXES]),
    ]
}

const COUNTER: Target = 0;
const QUEUE: Target = 1;
const HANDLER: Target = TARGETS - 1;

struct Message {
    offset: usize,
    length: usize,
    tag: u64,
}

impl Message {
    fn all() -> Vec<Self> {
        let tags = [0, MAX_IMMEDIATE_TAG, MAX_IMMEDIATE_TAG + 1, 5, u64::MAX];
        let lengths = [0, 1, 8, 300].into_iter().flat_map(|length| [length; 5]);
        let mut end = 0;
        let place = |(length, tag)| {
            end += length;
            Self { offset: end - length, length, tag }
        };
        lengths
            .chain([4097, 16_385, 33_000, 17_000])
            .zip(tags.into_iter().cycle())
            .map(place)
            .collect()
    }

    fn bytes(&self, sender: Rank) -> Vec<u8> {
        pattern((sender, self.offset), self.length)
    }

    fn check(&self, region: &Region, sender: Rank, event: Option<Event>) {
        assert_holds(region, self.offset, &self.bytes(sender), (sender, self.length, self.tag));
        if let Some(event) = event {
            assert_eq!((event.rank, event.tag, event.length), (sender, self.tag, self.length));
            assert_eq!((event.result(), event.user_data, event.value), (Ok(()), 0, 0));
        }
    }
}

fn arrive_once_in_order(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let messages = Message::all();
    let length = messages.iter().map(|message| message.length).sum();
    let counter = job.inbox.counter(COUNTER)?;
    let mut queue = job.inbox.queue(QUEUE, messages.len())?;
    let (forward, handled) = mpsc::channel();
    job.inbox
        .handler(HANDLER, move |_, event| forward.send(event).expect("the test is running"))?;
    let (source, mut counted) = (job.engine.allocate(length)?, 0);
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, length)?;
        for target in [COUNTER, QUEUE, HANDLER] {
            for Peers { to, from } in job.turns() {
                if let Some(to) = to {
                    send(&mut job, &messages, &source, &remotes[to], target)?;
                }
                for (sender, message) in
                    from.iter().flat_map(|&r| messages.iter().map(move |m| (r, m)))
                {
                    let event = match target {
                        QUEUE => Some(queue.wait(&mut job.context)?),
                        HANDLER => Some(job.poll_until(|| handled.try_recv().ok())?),
                        _ => {
                            counted += 1;
                            counter.wait(counted, &mut job.context).map(|_| None)?
                        }
                    };
                    message.check(&region, sender, event);
                }
                job.settle()?;
                job.poll()?;
                let extra = (queue.pop(), handled.try_recv().ok(), counter.value() - counted);
                assert_eq!(extra, (None, None, 0));
                clear(&region);
                job.barrier()?;
            }
        }
    }
    Ok(())
}

fn send(
    job: &mut Job,
    messages: &[Message],
    source: &Region,
    to: &Remote,
    target: Target,
) -> Outcome {
    for (index, message) in messages.iter().enumerate() {
        let (place, bytes) = (to.at(message.offset), message.bytes(job.rank));
        if index % 3 == 0 {
            source.write(message.offset, &bytes)?;
            let put = Put::new(place, source.slice(message.offset, message.length));
            job.insist(put.tagged(target, message.tag))?;
        } else {
            job.context.tagged_put(place, &bytes, target, message.tag)?;
        }
    }
    Ok(())
}

fn inboxes_are_apart(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    let mut queues = [job.engine.inbox(0)?.queue(QUEUE, 4)?, job.engine.inbox(1)?.queue(QUEUE, 4)?];
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let mut first = job.engine.context_for(0)?;
    first.tagged_put(remotes[to].at(0), &[], QUEUE, 0)?;
    job.context.tagged_put(remotes[to].at(0), &[], QUEUE, 1)?;
    first.flush()?;
    job.settle()?;
    for (queue, number) in queues.iter_mut().zip(0..) {
        let event = queue.wait(())?;
        assert_eq!((event.rank, event.tag, queue.pop()), (from, number, None));
    }
    Ok(())
}
