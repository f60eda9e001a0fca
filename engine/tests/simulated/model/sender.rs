//! One thread that takes its steps, and holds what comes back against the promises.

use std::ops::Range;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use tagwire::{
    AtomicPlace, Batch, Compare, Context, Counter, Engine, Error, Event, Message, Piece, Queue,
    Rank, Region, Request, Result, Status, simulator,
};

use super::atomics::Word;
use super::ends::{Ends, Peer, Posted, call};
use super::program::{Action, LOCAL_COUNTER, LOCAL_HANDLER, LOCAL_QUEUE, Step, Style};
use super::promises::{Fate, Vantage, claim_name, contents};
use super::relay::Relay;
use super::stage::{self, FLOOD_QUEUE, HALVES, LOCK, SCRATCH, Stage, label};

pub struct Sender {
    context: Context,
    queue: Queue,
    handled: Receiver<Event>,
    counter: Counter,
    /// The accepted steps whose end is yet to be reported.
    awaited: Vec<usize>,
    requests: Vec<(usize, Request)>,
    counted: u64,
    /// What its caller knows of puts to a region that was gone: they must not pass a flush.
    owes_error: bool,
    has_given_up_collectives: bool,
    relay: Relay,
    ends: Rc<Ends>,
}

/// Drives nothing.
fn test(ends: &Ends, request: &mut Request) -> Option<Status> {
    request.test(()).inspect_err(|error| ends.check_error(error)).ok()?
}

impl Sender {
    pub fn new(
        engine: &Engine,
        stage: &Rc<Stage>,
        peers: &Rc<[Peer]>,
        thread: usize,
    ) -> Result<Self> {
        let (mut context, (handler, handled)) = (engine.context()?, mpsc::channel());
        context.handler(LOCAL_HANDLER, move |_, event| _ = handler.send(event))?;
        let ends = Rc::new(Ends::new(engine, stage, peers, thread)?);
        Ok(Self {
            relay: Relay::new(&mut context, &ends)?,
            queue: context.queue(LOCAL_QUEUE, 2)?,
            counter: context.counter(LOCAL_COUNTER)?,
            context,
            handled,
            awaited: Vec::new(),
            requests: Vec::new(),
            counted: 0,
            owes_error: false,
            has_given_up_collectives: false,
            ends,
        })
    }

    /// Returns the context, whose connections the peers may still need.
    pub fn run(mut self) -> Context {
        let (mut index, count) = (0, self.ends.steps().len());
        while index < count {
            let style = self.ends.steps()[index].style;
            let alike =
                self.ends.steps()[index..].iter().take_while(|it| it.style == style).count();
            let is_run = matches!(style, Style::Batch | Style::Handler);
            let steps = index..index + if is_run { alike } else { 1 };
            index = steps.end;
            match style {
                Style::Batch => self.batch(steps),
                Style::Handler => self.post_by_handler(steps),
                _ => self.take(steps.start),
            }
            self.collect_events();
        }
        self.flush(count);
        while !(self.awaited.is_empty() && self.requests.is_empty())
            || self.counter.value() < self.counted
        {
            self.poll();
        }
        assert_eq!(self.counter.value(), self.counted);
        self.check_recovery();
        assert_eq!((self.queue.pop(), self.handled.try_recv().ok()), (None, None));
        self.context
    }

    fn take(&mut self, index: usize) {
        let step = self.ends.steps()[index];
        match (step.action, step.style) {
            (Action::Fence, _) => {
                _ = self.context.fence().inspect_err(|error| self.ends.note(error))
            }
            (Action::Flush, _) => self.flush(index),
            (Action::Barrier | Action::Allgather, _) => self.collective(step.action),
            (Action::Compute(time), _) => simulator::sleep(time),
            (Action::Inject(fault, delay), _) => self.ends.stage.inject(fault, delay),
            (Action::Deregister, _) => self.ends.deregister(),
            (Action::Flood { count, of_messages }, _) => self.flood(index, count, of_messages),
            (Action::Straddle, _) => self.straddle(index),
            (Action::Lock(timeout), _) => self.lock(index, timeout),
            (_, Style::Blocking) => self.fetch(index),
            _ => self.post(index),
        }
    }

    fn post(&mut self, index: usize) {
        let ends = self.ends.clone();
        let posted = ends.post(index, |bytes, own| {
            loop {
                let (context, built) = (&mut self.context, ends.build(index, bytes, own));
                match ends.steps()[index].style {
                    Style::TryPost => match call!(context.try_post(built)) {
                        Err(Error::WouldBlock) => self.poll(),
                        outcome => break outcome,
                    },
                    Style::Request => {
                        let request = call!(context.request(built));
                        break request.map(|request| self.keep_request(index, request));
                    }
                    Style::Persistent => {
                        let request = call!(context.persistent(built))?;
                        break self.start(index, request);
                    }
                    _ => break call!(context.post(built)),
                }
            }
        });
        self.note_post(posted);
    }

    fn start(&mut self, index: usize, mut request: Request) -> Result<()> {
        let action = self.ends.steps()[index].action;
        if matches!(action, Action::Put { announce: None, .. } | Action::Get { .. }) {
            self.context.start(&mut request)?;
            let status = loop {
                match test(&self.ends, &mut request) {
                    Some(status) => break status,
                    None => self.poll(),
                }
            };
            let _ = status.result().inspect_err(|error| self.ends.check_error(error));
        }
        self.context.start(&mut request)?;
        self.keep_request(index, request);
        Ok(())
    }

    /// A step that drops its buffer drops its request too, which may hold the buffer.
    fn keep_request(&mut self, index: usize, request: Request) {
        if !self.ends.steps()[index].drops_buffer {
            self.requests.push((index, request));
        }
    }

    fn batch(&mut self, indices: Range<usize>) {
        let ends = &self.ends;
        let post = |batch: &mut Batch<'_>, index, bytes: &[u8], own: Option<&Region>| match ends
            .steps()[index]
        {
            Step {
                action: Action::Put { announce: None, .. },
                completion: None,
                is_in_pieces: true,
                ..
            } if bytes.len() < 2000 => {
                let mut blocks = ends.cell(index).expect("it is a put").blocks();
                blocks.try_for_each(|Piece { remote, local, length }| {
                    let mut pieces =
                        (remote..).step_by(13).zip(bytes[local..][..length].chunks(13));
                    pieces.try_for_each(|(offset, piece)| {
                        batch.put(ends.place_at(index, offset), piece)
                    })
                })
            }
            _ => call!(batch.post(ends.build(index, bytes, own))),
        };
        let outcomes: Vec<_> = self.context.batch(|batch| {
            indices
                .map(|index| ends.post(index, |bytes, own| post(batch, index, bytes, own)))
                .collect()
        });
        outcomes.into_iter().for_each(|posted| self.note_post(posted));
    }

    fn post_by_handler(&mut self, indices: Range<usize>) {
        if let Err(error) = self.relay.start(&mut self.context, &self.ends, indices) {
            return self.ends.note(&error);
        }
        let outcomes = loop {
            // Not `poll`: the events of these steps must wait until their posts have been noted.
            let _ = self.context.progress().inspect_err(|error| self.ends.check_error(error));
            if let Some(outcomes) = self.relay.take_outcomes() {
                break outcomes;
            }
        };
        outcomes.into_iter().for_each(|posted| self.note_post(posted));
    }

    fn note_post(&mut self, Posted { index, is_stale, is_accepted }: Posted) {
        match self.ends.steps()[index].completion {
            _ if !is_accepted => return,
            Some(LOCAL_COUNTER) => self.counted += 1,
            Some(_) => self.awaited.push(index),
            None => {}
        }
        self.owes_error |= is_stale;
    }

    fn straddle(&mut self, index: usize) {
        self.ends.fate(index).set(Fate::Posted);
        let mut puts = self.ends.peers[self.ends.steps()[index].peer].halves.iter().zip(&HALVES);
        let outcome = self
            .context
            .batch(|batch| puts.try_for_each(|(half, bytes)| batch.put(half.at(0), bytes)));
        let _ = outcome.inspect_err(|error| self.ends.note(error));
    }

    fn fetch(&mut self, index: usize) {
        let (ends, step) = (&self.ends, self.ends.steps()[index]);
        let (mut bytes, is_stale) = ends.prepare(index);
        let outcome = match step.action {
            Action::Atomic { change, .. } => ends
                .await_atomic(index, change, &mut self.context)
                .map(|old| bytes = old.to_ne_bytes().into()),
            _ => match ends.cell(index).and_then(|cell| cell.stride) {
                Some(stride) => {
                    self.context.get_strided(ends.place_at(index, 0), &mut bytes, stride)
                }
                None => self.context.get(ends.place_at(index, 0), &mut bytes),
            },
        };
        match outcome {
            Ok(()) => {
                assert!(!is_stale, "step {index} read a region that is gone");
                ends.check_result(index, &bytes);
                ends.fate(index).set(Fate::Done);
            }
            Err(error) => ends.note(&error),
        }
    }

    fn flood(&mut self, index: usize, count: u64, of_messages: bool) {
        self.ends.fate(index).set(Fate::Posted);
        let peer = self.ends.steps()[index].peer;
        let to = self.ends.peers[peer].words.at(SCRATCH);
        let tag = |number: u64| number << 11 | label((self.ends.thread, index), false);
        let outcome = if of_messages {
            let send = |batch: &mut Batch<'_>, number| {
                batch.post(
                    Message::new(peer, FLOOD_QUEUE, &stage::drop_of_flood(number)).tag(tag(number)),
                )
            };
            self.context.batch(|batch| (0..count).try_for_each(|number| send(batch, number)))
        } else {
            (0..count).try_for_each(|number| {
                self.context.tagged_put(to, &[1; 8], FLOOD_QUEUE, tag(number))
            })
        };
        let _ = outcome.inspect_err(|error| self.ends.note(error));
    }

    fn lock(&mut self, index: usize, timeout: Duration) {
        let ends = self.ends.clone();
        let word = ends.peers[ends.steps()[index].peer].words.at(LOCK);
        match ends.stage.promises.program.is_narrow {
            true => self.lock_word(word.of::<u32>(), index, timeout),
            false => self.lock_word(word, index, timeout),
        }
    }

    fn lock_word<'a, T: Word>(
        &mut self,
        word: impl AtomicPlace<'a, Value = T>,
        index: usize,
        timeout: Duration,
    ) {
        let (ends, peer) = (&self.ends, self.ends.steps()[index].peer);
        let (free, name) = (T::from(0), claim_name((ends.thread, index)));
        self.context.set_timeout(Some(timeout));
        let outcome = self.context.wait_then_set(word, Compare::Equal, free, T::from(name as u32));
        self.context.set_timeout(None);
        let is_locked = &ends.stage.ranks[peer].is_locked;
        match outcome.map(Into::<u64>::into) {
            Ok(seen) => assert!(seen == 0 && !is_locked.replace(true), "two hold the lock"),
            Err(Error::TimedOut) => {
                simulator::sleep(timeout);
                return assert_ne!(ends.stage.words(peer).load(LOCK), Ok(name));
            }
            Err(error) => return ends.note(&error),
        }
        simulator::sleep(Duration::from_micros(index as u64));
        is_locked.set(false);
        match self.context.swap(word, free).map(Into::<u64>::into) {
            Ok(holder) => assert_eq!(holder, name),
            Err(error) => ends.note(&error),
        }
    }

    fn flush(&mut self, index: usize) {
        let outcome = if index.is_multiple_of(2) {
            self.context.flush()
        } else {
            let flush = self.context.start_flush();
            std::iter::repeat_with(|| self.context.test_flush(flush))
                .find(|outcome| *outcome != Ok(false))
                .map_or(Ok(()), |outcome| outcome.map(drop))
        };
        let (ends, owes_error) = (&self.ends, std::mem::take(&mut self.owes_error));
        if let Err(error) = outcome {
            return ends.note(&error);
        }
        assert!(!owes_error, "a flush passed over an operation on a region that is gone");
        let posted: Vec<_> = (0..index).filter(|&it| ends.fate(it).get() == Fate::Posted).collect();
        posted.iter().for_each(|&it| ends.fate(it).set(Fate::Done));
        (0..ends.peers.len())
            .for_each(|peer| ends.stage.inspect(ends.thread, peer, Vantage::Flushed(index)));
        let reports_itself = |step: Step| {
            step.has_request() || step.completion.is_some_and(|target| target != LOCAL_COUNTER)
        };
        posted
            .into_iter()
            .filter(|&it| !reports_itself(ends.steps()[it]))
            .for_each(|it| ends.take_buffer_back(it));
    }

    /// Any wait may report some other failure first, so it is tried until it has failed itself.
    fn collective(&mut self, action: Action) {
        const TRIES: usize = 8;
        let (engine, stage) = (&self.ends.engine.clone(), &self.ends.stage.clone());
        let entered = &stage.ranks[engine.rank()].collectives_entered;
        entered.update(|count| count + 1);
        let part =
            |rank: Rank| contents(rank as u8, [3, 0, 17_000, 300][(rank + entered.get()) % 4]);
        for _ in 0..if self.has_given_up_collectives { 0 } else { TRIES } {
            let outcome = match action {
                Action::Barrier => engine.barrier(&mut self.context),
                _ => engine.allgather(&part(engine.rank()), &mut self.context).map(|parts| {
                    assert!(parts.into_iter().eq((0..engine.size()).map(part)), "wrong allgather");
                }),
            };
            let Err(error) = outcome else {
                return assert!(
                    stage.ranks.iter().all(|it| it.collectives_entered.get() >= entered.get())
                );
            };
            self.ends.note(&error);
            engine.acknowledge_deaths();
            self.flush(0);
        }
        self.has_given_up_collectives = true;
    }

    fn poll(&mut self) {
        let _ = self.context.progress().inspect_err(|error| self.ends.check_error(error));
        self.collect_events();
    }

    fn collect_events(&mut self) {
        while let Some(event) = self.queue.pop().or_else(|| self.handled.try_recv().ok()) {
            let index = event.user_data as usize;
            let place = self.awaited.iter().position(|&it| it == index);
            self.awaited.swap_remove(
                place.unwrap_or_else(|| panic!("step {index} ended twice, or unaccepted")),
            );
            let (ends, step) = (&self.ends, self.ends.steps()[index]);
            assert_eq!((event.rank, event.length), (step.peer, ends.length(index)));
            ends.check_end(index, event.result().map(|()| event.value));
        }
        self.requests.retain_mut(|(index, request)| {
            let Some(status) = test(&self.ends, request) else { return true };
            self.ends.check_end(*index, status.result().map(|()| status.value().unwrap_or(0)));
            false
        });
    }

    /// Once the faults have passed, every peer that is left can be reached again.
    fn check_recovery(&mut self) {
        const TRIES: usize = 8;
        let (stage, rank) = (self.ends.stage.clone(), self.ends.engine.rank());
        for peer in (0..stage.ranks.len()).filter(|_| stage.promises.program.has_faults) {
            let is_excused = || {
                stage.is_lost_to(rank, peer)
                    || [rank, peer].iter().any(|&it| stage.ranks[it].has_no_device.get())
            };
            let mut errors = Vec::new();
            while !is_excused() {
                let to = self.ends.peers[peer].words.at(SCRATCH);
                let Err(error) = self.context.put(to, &[1; 8]).and(self.context.flush()) else {
                    break;
                };
                stage.check_error(rank, &error);
                errors.push(error);
                assert!(errors.len() < TRIES, "rank {peer} stays out of reach: {errors:?}");
                simulator::sleep(stage.calm_from.get().saturating_sub(simulator::now()));
            }
        }
    }
}
