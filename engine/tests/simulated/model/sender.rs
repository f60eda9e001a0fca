//! One thread that takes its steps, and holds what comes back against the promises.

use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};

use tagwire::{
    Atomic, Batch, Context, Counter, Engine, Error, Event, Get, Put, Queue, Rank, Region, Remote,
    Result, Signal, simulator,
};

use super::program::{
    Action, Announce, Change, Home, LOCAL_COUNTER, LOCAL_HANDLER, LOCAL_QUEUE, Step, Style,
};
use super::promises::{Fate, Vantage, claim_name, contents};
use super::stage::{
    self, CLAIM, FLOOD_QUEUE, SCRATCH, Stage, TAG_HANDLER, TAG_QUEUE, TALLY, label,
};

/// One rank's regions, as another has imported them.
pub struct Peer {
    pub homes: Vec<Remote>,
    pub words: Remote,
}

pub struct Sender {
    context: Context,
    queue: Queue,
    handled: Receiver<Event>,
    counter: Counter,
    /// The accepted steps whose end is yet to be reported.
    awaited: Vec<usize>,
    counted: u64,
    /// What its caller knows of puts to a region that was gone: they must not pass a flush.
    owes_error: bool,
    has_given_up_collectives: bool,
    ends: Ends,
}

/// Apart from the context, which a batch borrows.
struct Ends {
    engine: Engine,
    stage: Rc<Stage>,
    peers: Rc<[Peer]>,
    thread: usize,
    /// A buffer for each step.
    local: Region,
}

enum Built<'a> {
    Put(Put<'a>),
    Get(Get<'a>),
    Atomic(Atomic<'a>),
}

macro_rules! call {
    ($poster:ident.$method:ident($built:expr)) => {
        match $built {
            Built::Put(put) => $poster.$method(put),
            Built::Get(get) => $poster.$method(get),
            Built::Atomic(atomic) => $poster.$method(atomic),
        }
    };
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
        let program = &stage.promises.program;
        let local = engine.allocate(program.threads[thread].len() * (program.stride() + 8))?;
        Ok(Self {
            queue: context.queue(LOCAL_QUEUE, 2)?,
            counter: context.counter(LOCAL_COUNTER)?,
            context,
            handled,
            awaited: Vec::new(),
            counted: 0,
            owes_error: false,
            has_given_up_collectives: false,
            ends: Ends {
                engine: engine.clone(),
                stage: stage.clone(),
                peers: peers.clone(),
                thread,
                local,
            },
        })
    }

    /// Returns the context, whose connections the peers may still need.
    pub fn run(mut self) -> Context {
        let (mut index, count) = (0, self.ends.steps().len());
        while index < count {
            let is_batched = |step: &&Step| step.style == Style::Batch;
            let batched = self.ends.steps()[index..].iter().take_while(is_batched).count();
            if batched > 0 {
                self.batch(index..index + batched)
            } else {
                self.take(index)
            }
            self.collect_events();
            index += batched.max(1);
        }
        self.flush(count);
        while !self.awaited.is_empty() || self.counter.value() < self.counted {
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
            (Action::Flood(count), _) => self.flood(index, count),
            (_, Style::Blocking) => self.fetch(index),
            _ => self.post(index),
        }
    }

    fn post(&mut self, index: usize) {
        let (bytes, is_stale) = self.ends.prepare(index);
        let outcome = loop {
            let (context, built) = (&mut self.context, self.ends.build(index, &bytes));
            match self.ends.steps()[index].style {
                Style::TryPost => match call!(context.try_post(built)) {
                    Err(Error::WouldBlock) => self.poll(),
                    outcome => break outcome,
                },
                _ => break call!(context.post(built)),
            }
        };
        self.note_post(index, is_stale, outcome);
    }

    fn batch(&mut self, indices: std::ops::Range<usize>) {
        let post = |batch: &mut Batch<'_>, index| {
            let (bytes, is_stale) = self.ends.prepare(index);
            let outcome = call!(batch.post(self.ends.build(index, &bytes)));
            (index, is_stale, outcome.inspect_err(|error| self.ends.note(error)))
        };
        let outcomes: Vec<_> =
            self.context.batch(|batch| indices.map(|index| post(batch, index)).collect());
        outcomes
            .into_iter()
            .for_each(|(index, is_stale, outcome)| self.note_post(index, is_stale, outcome));
    }

    fn note_post(&mut self, index: usize, is_stale: bool, outcome: Result<()>) {
        match (outcome, self.ends.steps()[index].completion) {
            (Err(error), _) => return self.ends.note(&error),
            (_, Some(LOCAL_COUNTER)) => self.counted += 1,
            (_, Some(_)) => self.awaited.push(index),
            (_, None) => {}
        }
        self.owes_error |= is_stale;
    }

    fn fetch(&mut self, index: usize) {
        let (ends, step) = (&self.ends, self.ends.steps()[index]);
        let (mut bytes, is_stale) = ends.prepare(index);
        let words = &ends.peers[step.peer].words;
        let outcome = match step.action {
            Action::Atomic { change, .. } => match change {
                Change::Add { bit } => self.context.fetch_add(words.at(TALLY), 1 << bit),
                Change::Fetch => self.context.fetch(words.at(TALLY)),
                Change::FailingSwap => self.context.compare_swap(words.at(TALLY), u64::MAX, 0),
                Change::Claim => {
                    self.context.compare_swap(words.at(CLAIM), 0, claim_name((ends.thread, index)))
                }
            }
            .map(|old| bytes = old.to_ne_bytes().into()),
            _ => self.context.get(ends.place(index), &mut bytes),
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

    fn flood(&mut self, index: usize, count: u64) {
        self.ends.fate(index).set(Fate::Posted);
        let to = self.ends.peers[self.ends.steps()[index].peer].words.at(SCRATCH);
        let tag = |number: u64| number << 11 | label((self.ends.thread, index), false);
        let send = |number| self.context.tagged_put(to, &[1; 8], FLOOD_QUEUE, tag(number));
        let _ = (0..count).try_for_each(send).inspect_err(|error| self.ends.note(error));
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
        for it in posted
            .into_iter()
            .filter(|&it| ends.steps()[it].completion.is_none_or(|target| target == LOCAL_COUNTER))
        {
            ends.take_buffer_back(it);
        }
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
        let _ = self
            .context
            .progress()
            .inspect_err(|error| self.ends.stage.check_error(self.ends.engine.rank(), error));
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
            match (event.result(), step.action) {
                (Err(error), _) => ends.stage.check_error(ends.engine.rank(), &error),
                (_, Action::Atomic { keeps_result, .. }) => {
                    assert!(
                        !keeps_result || ends.local.load(ends.buffer(index)) == Ok(event.value)
                    );
                    ends.check_result(index, &event.value.to_ne_bytes());
                }
                _ => ends.take_buffer_back(index),
            }
        }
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

impl Ends {
    fn steps(&self) -> &[Step] {
        &self.stage.promises.program.threads[self.thread]
    }

    fn fate(&self, index: usize) -> &std::cell::Cell<Fate> {
        &self.stage.promises.fates[self.thread][index]
    }

    fn cell(&self, index: usize) -> Option<super::program::Cell> {
        let (Action::Put { cell, .. } | Action::Get { cell }) = self.steps()[index].action else {
            return None;
        };
        Some(self.stage.promises.program.cells[cell])
    }

    fn length(&self, index: usize) -> usize {
        self.cell(index).map_or(8, |cell| cell.length)
    }

    fn buffer(&self, index: usize) -> usize {
        index * (self.stage.promises.program.stride() + 8)
    }

    fn place(&self, index: usize) -> tagwire::Place<'_> {
        let cell = self.cell(index).expect("a put or a get");
        let offset = self.thread * self.stage.promises.program.stride() + cell.offset;
        self.peers[self.steps()[index].peer].homes[cell.home as usize].at(offset)
    }

    fn note(&self, error: &Error) {
        self.stage.check_error(self.engine.rank(), error);
        let fates = self.stage.promises.fates[self.thread].iter();
        fates.filter(|fate| fate.get() == Fate::Posted).for_each(|fate| fate.set(Fate::Doubtful));
    }

    /// Fills the step's buffer. Returns the same bytes, and whether its region is gone already.
    fn prepare(&self, index: usize) -> (Vec<u8>, bool) {
        let bytes = contents(index as u8 + 1, self.length(index));
        self.local.write(self.buffer(index), &bytes).unwrap();
        self.fate(index).set(Fate::Posted);
        let is_gone = self.stage.ranks[self.steps()[index].peer].remains.get().is_some();
        (
            bytes,
            self.cell(index)
                .is_some_and(|cell| cell.home == Home::Doomed && cell.length > 0 && is_gone),
        )
    }

    fn build<'a>(&'a self, index: usize, bytes: &'a [u8]) -> Built<'a> {
        let (step, id) = (self.steps()[index], (self.thread, index));
        let (words, buffer) =
            (&self.peers[step.peer].words, self.local.slice(self.buffer(index), bytes.len()));
        let mut built = match step.action {
            Action::Put { from_region, announce, .. } => {
                let to = self.place(index);
                let put = if from_region { Put::new(to, buffer) } else { Put::new(to, bytes) };
                let (word, slot) = (words.at(stage::signal_word(id)), stage::signal_slot(id));
                Built::Put(match announce {
                    None => put,
                    Some(Announce::SetWord) => put.signal(Signal::set(word, label(id, true))),
                    Some(Announce::AddToWord) => put.signal(Signal::add(word, label(id, true))),
                    Some(Announce::SetSlot { is_wide }) => {
                        put.signal(Signal::set_slot(slot, label(id, is_wide)))
                    }
                    Some(Announce::AddToSlot { is_wide }) => {
                        put.signal(Signal::add_to_slot(slot, label(id, is_wide)))
                    }
                    Some(Announce::Tag { to_handler, is_wide }) => put.tagged(
                        if to_handler { TAG_HANDLER } else { TAG_QUEUE },
                        label(id, is_wide),
                    ),
                })
            }
            Action::Atomic { change, keeps_result } => {
                let atomic = match change {
                    Change::Add { bit } => Atomic::fetch_add(words.at(TALLY), 1 << bit),
                    Change::Fetch => Atomic::fetch(words.at(TALLY)),
                    Change::FailingSwap => Atomic::compare_swap(words.at(TALLY), u64::MAX, 0),
                    Change::Claim => Atomic::compare_swap(words.at(CLAIM), 0, claim_name(id)),
                };
                Built::Atomic(if keeps_result {
                    atomic.result_to(&self.local, self.buffer(index))
                } else {
                    atomic
                })
            }
            _ => Built::Get(Get::new(self.place(index), buffer)),
        };
        if let Some(target) = step.completion {
            built = match built {
                Built::Put(put) => Built::Put(put.on_completion(target, index as u64)),
                Built::Get(get) => Built::Get(get.on_completion(target, index as u64)),
                Built::Atomic(atomic) => Built::Atomic(atomic.on_completion(target, index as u64)),
            };
        }
        built
    }

    /// The step has ended well, so a result is there, and a source may be overwritten.
    fn take_buffer_back(&self, index: usize) {
        let mut bytes = vec![0; self.length(index)];
        match self.steps()[index].action {
            Action::Put { .. } => {
                self.local.write(self.buffer(index), &contents(u8::MAX, bytes.len())).unwrap()
            }
            Action::Get { .. } | Action::Atomic { keeps_result: true, .. } => {
                self.local.read(self.buffer(index), &mut bytes).unwrap();
                self.check_result(index, &bytes);
            }
            _ => {}
        }
    }

    fn check_result(&self, index: usize, bytes: &[u8]) {
        let (Step { action, peer, .. }, promises) = (self.steps()[index], &self.stage.promises);
        let (owner, vantage) = (&self.stage.ranks[peer], Vantage::Own(index));
        let Action::Atomic { change, .. } = action else {
            let Action::Get { cell } = action else { unreachable!("only those have results") };
            return promises.check_cell(self.thread, peer, cell, vantage, bytes);
        };
        let old = u64::from_ne_bytes(bytes.try_into().unwrap());
        if change == Change::Claim {
            let name = claim_name((self.thread, index));
            let winner = if old == 0 { name } else { old };
            return assert!(
                old != name && owner.claimant.replace(Some(winner)).is_none_or(|it| it == winner),
                "two claims won"
            );
        }
        promises.check_tally(self.thread, peer, vantage, old);
        let added = if let Change::Add { bit } = change { 1 << bit } else { 0 };
        owner.tallies.borrow_mut().push((old, old | added));
    }

    fn deregister(&self) {
        let own = &self.stage.ranks[self.engine.rank()];
        let Some(region) = own.regions[Home::Doomed as usize].take() else { return };
        // Another thread may be looking at it.
        while Rc::strong_count(&region) > 1 && self.stage.ranks.iter().all(|it| !it.is_killed.get())
        {
            simulator::sleep(std::time::Duration::ZERO);
        }
        if let Some(region) = Rc::into_inner(region) {
            let mut bytes = region.deregister().unwrap().expect("it was a vector");
            bytes.fill(0);
            own.remains.get_or_init(|| bytes);
        }
    }
}
