//! One thread's steps as operations, and what their results must be.

use std::cell::RefCell;
use std::rc::Rc;

use tagwire::{
    Atomic, Context, Engine, Error, Get, Message, Piece, Place, Put, Region, RegionOptions, Remote,
    Result, Signal, simulator,
};

use super::atomics;
use super::cell::Cell;
use super::program::{Action, Announce, Change, Home, Step};
use super::promises::{Fate, Vantage, claim_name, contents};
use super::stage::{self, CLAIM, OFFER_LENGTH, SWAPPED, Stage, TAG_HANDLER, TAG_QUEUE, label};

const OFFER_PIECES: [Piece; 2] = [
    Piece { remote: 8, local: 8, length: OFFER_LENGTH - 8 },
    Piece { remote: 0, local: 0, length: 8 },
];

pub const METADATA: &[u8; 64] = b"Sixty-four bytes of metadata, so that every length can be told..";

/// One rank's regions, as another has imported them.
pub struct Peer {
    pub homes: Vec<Remote>,
    pub halves: Vec<Remote>,
    pub words: Remote,
}

pub struct Ends {
    pub engine: Engine,
    pub stage: Rc<Stage>,
    pub peers: Rc<[Peer]>,
    pub thread: usize,
    /// A buffer for each step.
    local: Region,
    /// The buffers of the steps that drop theirs, until they do.
    own_buffers: Vec<RefCell<Option<Region>>>,
    /// For each cell, pieces that cover it out of order.
    pieces: Vec<Vec<Piece>>,
}

/// What came of a step's post.
pub struct Posted {
    pub index: usize,
    /// Whether its region was gone already.
    pub is_stale: bool,
    pub is_accepted: bool,
}

pub enum Built<'a> {
    Put(Put<'a>),
    Get(Get<'a>),
    Atomic(Atomic<'a>),
    Message(Message<'a>),
}

macro_rules! call {
    ($poster:ident.$method:ident($built:expr)) => {{
        use $crate::model::ends::Built;
        match $built {
            Built::Put(put) => $poster.$method(put),
            Built::Get(get) => $poster.$method(get),
            Built::Atomic(atomic) => $poster.$method(atomic),
            Built::Message(message) => $poster.$method(message),
        }
    }};
}
pub(super) use call;

/// Puts and gets have the same methods, but no trait.
macro_rules! announced {
    ($transfer:expr, $announce:expr, $words:expr, $id:expr) => {{
        let (transfer, id) = ($transfer, $id);
        let (word, slot) = ($words.at(stage::signal_word(id)), stage::signal_slot(id));
        match $announce {
            None => transfer,
            Some(Announce::SetWord) => transfer.signal(Signal::set(word, label(id, true))),
            Some(Announce::AddToWord) => transfer.signal(Signal::add(word, label(id, true))),
            Some(Announce::SetSlot { is_wide }) => {
                transfer.signal(Signal::set_slot(slot, label(id, is_wide)))
            }
            Some(Announce::AddToSlot { is_wide }) => {
                transfer.signal(Signal::add_to_slot(slot, label(id, is_wide)))
            }
            Some(Announce::Tag { to_handler, is_wide, metadata }) => transfer
                .tagged(tag_target(to_handler), label(id, is_wide))
                .metadata(&METADATA[..metadata]),
        }
    }};
}

fn tag_target(to_handler: bool) -> u16 {
    if to_handler { TAG_HANDLER } else { TAG_QUEUE }
}

impl Ends {
    pub fn new(
        engine: &Engine,
        stage: &Rc<Stage>,
        peers: &Rc<[Peer]>,
        thread: usize,
    ) -> Result<Self> {
        let program = &stage.promises.program;
        let local =
            engine.allocate(program.threads[thread].len() * (program.stride() + OFFER_LENGTH))?;
        let own_buffer = |step: &Step| {
            let register = || {
                engine.register(vec![0; program.stride() + OFFER_LENGTH], RegionOptions::default())
            };
            Ok(RefCell::new(step.drops_buffer.then(register).transpose()?))
        };
        let own_buffers = program.threads[thread].iter().map(own_buffer).collect::<Result<_>>()?;
        let pieces = program.cells.iter().map(Cell::scrambled).collect();
        Ok(Self {
            engine: engine.clone(),
            stage: stage.clone(),
            peers: peers.clone(),
            thread,
            local,
            own_buffers,
            pieces,
        })
    }

    pub fn steps(&self) -> &[Step] {
        &self.stage.promises.program.threads[self.thread]
    }

    pub fn fate(&self, index: usize) -> &std::cell::Cell<Fate> {
        &self.stage.promises.fates[self.thread][index]
    }

    pub fn cell(&self, index: usize) -> Option<Cell> {
        let (Action::Put { cell, .. } | Action::Get { cell }) = self.steps()[index].action else {
            return None;
        };
        Some(self.stage.promises.program.cells[cell])
    }

    pub fn length(&self, index: usize) -> usize {
        match self.steps()[index].action {
            Action::Take { .. } => OFFER_LENGTH,
            Action::Send { length, .. } => length,
            Action::Atomic { change, .. } if change != Change::Claim => {
                self.stage.promises.program.width()
            }
            _ => self.cell(index).map_or(8, |cell| cell.length),
        }
    }

    fn buffer(&self, index: usize) -> usize {
        index * (self.stage.promises.program.stride() + OFFER_LENGTH)
    }

    pub fn place_at(&self, index: usize, offset: usize) -> Place<'_> {
        let cell = self.cell(index).expect("a put or a get");
        let start = self.thread * self.stage.promises.program.stride() + cell.offset;
        self.peers[self.steps()[index].peer].homes[cell.home as usize].at(start + offset)
    }

    pub fn check_error(&self, error: &Error) {
        self.stage.check_error(self.engine.rank(), error);
    }

    pub fn note(&self, error: &Error) {
        self.check_error(error);
        let fates = self.stage.promises.fates[self.thread].iter();
        fates.filter(|fate| fate.get() == Fate::Posted).for_each(|fate| fate.set(Fate::Doubtful));
    }

    /// Fills the step's buffer. Returns the same bytes, and whether its region is gone already.
    pub fn prepare(&self, index: usize) -> (Vec<u8>, bool) {
        let (step, bytes) = (self.steps()[index], contents(index as u8 + 1, self.length(index)));
        if !matches!(step.action, Action::Send { .. }) {
            self.local.write(self.buffer(index), &bytes).unwrap();
        }
        self.fate(index).set(Fate::Posted);
        let is_gone = self.stage.ranks[step.peer].remains.get().is_some();
        let is_doomed =
            self.cell(index).is_some_and(|cell| cell.home == Home::Doomed && cell.length > 0);
        (bytes, is_doomed && is_gone)
    }

    /// Prepares the step, and has `post` post it from its bytes and any buffer of its own.
    pub fn post(
        &self,
        index: usize,
        post: impl FnOnce(&[u8], Option<&Region>) -> Result<()>,
    ) -> Posted {
        let ((bytes, is_stale), own) = (self.prepare(index), self.own_buffers[index].take());
        if let (Some(own), Action::Put { .. }) = (&own, self.steps()[index].action) {
            own.write(0, &bytes).unwrap();
        }
        let outcome = post(&bytes, own.as_ref()).inspect_err(|error| self.note(error));
        Posted { index, is_stale, is_accepted: outcome.is_ok() }
    }

    pub fn build<'a>(
        &'a self,
        index: usize,
        bytes: &'a [u8],
        own: Option<&'a Region>,
    ) -> Built<'a> {
        let (step, id) = (self.steps()[index], (self.thread, index));
        let (local, offset) = own.map_or((&self.local, self.buffer(index)), |own| (own, 0));
        let (words, buffer) = (&self.peers[step.peer].words, local.slice(offset, bytes.len()));
        macro_rules! laid_out {
            ($transfer:expr, $cell:expr) => {
                match self.stage.promises.program.cells[$cell].stride {
                    _ if step.is_in_pieces => $transfer.vector(&self.pieces[$cell]),
                    Some(stride) => $transfer.strided(stride),
                    None => $transfer,
                }
            };
        }
        let built = match step.action {
            Action::Put { cell, from_region, announce } => {
                let to = self.place_at(index, 0);
                let put = if from_region { Put::new(to, buffer) } else { Put::new(to, bytes) };
                Built::Put(announced!(laid_out!(put, cell), announce, words, id))
            }
            Action::Get { cell } => {
                Built::Get(laid_out!(Get::new(self.place_at(index, 0), buffer), cell))
            }
            Action::Take { announce } => {
                let get = Get::new(words.at(stage::offer(id)), buffer);
                let get = if step.is_in_pieces { get.vector(&OFFER_PIECES) } else { get };
                Built::Get(announced!(get, Some(announce), words, id))
            }
            Action::Send { to_handler, .. } => Built::Message(
                Message::new(step.peer, tag_target(to_handler), bytes).tag(label(id, true)),
            ),
            Action::Atomic { change, keeps_result, .. } => {
                let (word, name) = (self.word(index), claim_name(id) as u32);
                let atomic = match bytes.len() {
                    4 => atomics::build(word.of::<u32>(), change, name),
                    _ => atomics::build(word, change, name),
                };
                Built::Atomic(if keeps_result { atomic.result_to(local, offset) } else { atomic })
            }
            other => unreachable!("{other:?} is no operation"),
        };
        let (Some(target), data) = (step.completion, index as u64) else { return built };
        match built {
            Built::Put(put) => Built::Put(put.on_completion(target, data)),
            Built::Get(get) => Built::Get(get.on_completion(target, data)),
            Built::Atomic(atomic) => Built::Atomic(atomic.on_completion(target, data)),
            Built::Message(message) => Built::Message(message.on_completion(target, data)),
        }
    }

    fn word(&self, index: usize) -> Place<'_> {
        let Step { action, peer, .. } = self.steps()[index];
        self.peers[peer].words.at(match action {
            Action::Atomic { change: Change::Claim, .. } => CLAIM,
            Action::Atomic { change: Change::Swap, .. } => SWAPPED,
            Action::Atomic { tally, .. } => self.stage.tally_offset(tally),
            other => unreachable!("{other:?} is no atomic"),
        })
    }

    pub fn await_atomic(&self, index: usize, change: Change, context: &mut Context) -> Result<u64> {
        let (word, name) = (self.word(index), claim_name((self.thread, index)) as u32);
        match self.length(index) {
            4 => atomics::await_old(context, word.of::<u32>(), change, name),
            _ => atomics::await_old(context, word, change, name),
        }
    }

    /// An event or a request has reported the step's end, with an atomic's old value.
    pub fn check_end(&self, index: usize, outcome: Result<u64>) {
        let Step { action, drops_buffer, .. } = self.steps()[index];
        match (outcome, action) {
            (Err(error), _) => self.check_error(&error),
            (Ok(old), Action::Atomic { keeps_result, .. }) => {
                let old = old.to_ne_bytes();
                if keeps_result && !drops_buffer {
                    assert_eq!(self.result(index), old[..self.length(index)]);
                }
                self.check_result(index, &old);
            }
            _ => self.take_buffer_back(index),
        }
    }

    fn result(&self, index: usize) -> Vec<u8> {
        crate::contents(&self.local, self.buffer(index), self.length(index))
    }

    /// The step has ended well, so a result is there, and a source may be overwritten.
    pub fn take_buffer_back(&self, index: usize) {
        match self.steps()[index].action {
            _ if self.steps()[index].drops_buffer => {}
            Action::Put { .. } => self
                .local
                .write(self.buffer(index), &contents(u8::MAX, self.length(index)))
                .unwrap(),
            Action::Get { .. }
            | Action::Take { .. }
            | Action::Atomic { keeps_result: true, .. } => {
                self.check_result(index, &self.result(index));
            }
            _ => {}
        }
    }

    pub fn check_result(&self, index: usize, bytes: &[u8]) {
        let (Step { action, peer, .. }, promises) = (self.steps()[index], &self.stage.promises);
        let (owner, vantage) = (&self.stage.ranks[peer], Vantage::Own(index));
        let (change, tally) = match action {
            Action::Atomic { change, tally, .. } => (change, tally),
            Action::Get { cell } => {
                return promises.check_cell(self.thread, peer, cell, vantage, bytes);
            }
            _ => {
                return assert_eq!(
                    bytes, [0; OFFER_LENGTH],
                    "step {index} told the owner too soon"
                );
            }
        };
        let old = stage::number(bytes);
        if change == Change::Claim {
            let name = claim_name((self.thread, index));
            let winner = if old == 0 { name } else { old };
            let is_agreed = owner.claimant.replace(Some(winner)).is_none_or(|it| it == winner);
            return assert!(old != name && is_agreed, "two claims won");
        }
        if change == Change::Swap {
            promises.check_swapped(self.thread, peer, vantage, old);
            return assert!(owner.swapped_out.borrow_mut().insert(old), "two swaps took {old:#x}");
        }
        let old = old ^ promises.first_bits(peer, tally);
        promises.check_tally(self.thread, (peer, tally), vantage, old);
        let added = if let Change::Add { bit, .. } = change { 1 << bit } else { 0 };
        owner.tallies[tally].borrow_mut().push((old, old | added));
    }

    pub fn deregister(&self) {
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
