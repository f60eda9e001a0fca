//! One thread's steps as operations, and what their results must be.

use std::rc::Rc;

use tagwire::{
    Atomic, AtomicPlace, Context, Engine, Error, Get, Integer, Message, Piece, Place, Put, Region,
    Remote, Result, Signal, simulator,
};

use super::program::{Action, Announce, Cell, Change, Home, Setter, Step};
use super::promises::{Fate, Vantage, claim_name, contents};
use super::stage::{self, CLAIM, OFFER_LENGTH, Stage, TAG_HANDLER, TAG_QUEUE, TALLY, label};

pub const METADATA: &[u8; 64] = b"Sixty-four bytes of metadata, so that every length can be told..";

/// One rank's regions, as another has imported them.
pub struct Peer {
    pub homes: Vec<Remote>,
    pub words: Remote,
}

pub struct Ends {
    pub engine: Engine,
    pub stage: Rc<Stage>,
    pub peers: Rc<[Peer]>,
    pub thread: usize,
    /// A buffer for each step.
    local: Region,
    /// For each cell, pieces that cover it out of order.
    pieces: Vec<[Piece; 4]>,
}

pub enum Built<'a> {
    Put(Put<'a>),
    Get(Get<'a>),
    Atomic(Atomic<'a>),
    Message(Message<'a>),
}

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

fn on_tally<'a, T: Integer + From<u32> + std::ops::Not<Output = T>>(
    word: impl AtomicPlace<'a, Value = T>,
    change: Change,
) -> Atomic<'a> {
    match change {
        Change::Add { bit, by: Setter::Add } => Atomic::fetch_add(word, (1 << bit).into()),
        Change::Add { bit, by: Setter::Or } => Atomic::fetch_or(word, (1 << bit).into()),
        Change::Add { bit, by: Setter::Xor } => Atomic::fetch_xor(word, (1 << bit).into()),
        Change::And => Atomic::fetch_and(word, !T::from(0)),
        Change::FailingSwap => Atomic::compare_swap(word, !T::from(0), 0.into()),
        Change::Fetch | Change::Claim => Atomic::fetch(word),
    }
}

fn await_on_tally<'a, T: Integer + From<u32> + Into<u64> + std::ops::Not<Output = T>>(
    context: &mut Context,
    word: impl AtomicPlace<'a, Value = T>,
    change: Change,
) -> Result<u64> {
    match change {
        Change::Add { bit, by: Setter::Add } => context.fetch_add(word, (1 << bit).into()),
        Change::Add { bit, by: Setter::Or } => context.fetch_or(word, (1 << bit).into()),
        Change::Add { bit, by: Setter::Xor } => context.fetch_xor(word, (1 << bit).into()),
        Change::And => context.fetch_and(word, !T::from(0)),
        Change::FailingSwap => context.compare_swap(word, !T::from(0), 0.into()),
        Change::Fetch | Change::Claim => context.fetch(word),
    }
    .map(T::into)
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
        let cut = |cell: &Cell| {
            let (third, half) = (cell.length / 3, cell.length / 2);
            let spans = [half..cell.length, 0..0, 0..third, third..half];
            spans.map(|span| Piece { remote: span.start, local: span.start, length: span.len() })
        };
        let pieces = program.cells.iter().map(cut).collect();
        Ok(Self {
            engine: engine.clone(),
            stage: stage.clone(),
            peers: peers.clone(),
            thread,
            local,
            pieces,
        })
    }

    pub fn steps(&self) -> &[Step] {
        &self.stage.promises.program.threads[self.thread]
    }

    pub fn fate(&self, index: usize) -> &std::cell::Cell<Fate> {
        &self.stage.promises.fates[self.thread][index]
    }

    fn cell(&self, index: usize) -> Option<Cell> {
        let (Action::Put { cell, .. } | Action::Get { cell }) = self.steps()[index].action else {
            return None;
        };
        Some(self.stage.promises.program.cells[cell])
    }

    pub fn length(&self, index: usize) -> usize {
        match self.steps()[index].action {
            Action::Take { .. } => OFFER_LENGTH,
            Action::Send { length, .. } => length,
            Action::Atomic { change, .. }
                if change != Change::Claim && self.stage.promises.program.is_narrow =>
            {
                4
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

    pub fn note(&self, error: &Error) {
        self.stage.check_error(self.engine.rank(), error);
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

    pub fn build<'a>(&'a self, index: usize, bytes: &'a [u8]) -> Built<'a> {
        let (step, id) = (self.steps()[index], (self.thread, index));
        let (words, buffer) =
            (&self.peers[step.peer].words, self.local.slice(self.buffer(index), bytes.len()));
        let built = match step.action {
            Action::Put { cell, from_region, announce } => {
                let to = self.place_at(index, 0);
                let put = if from_region { Put::new(to, buffer) } else { Put::new(to, bytes) };
                let put = if step.is_in_pieces { put.vector(&self.pieces[cell]) } else { put };
                Built::Put(announced!(put, announce, words, id))
            }
            Action::Get { cell } => {
                let get = Get::new(self.place_at(index, 0), buffer);
                Built::Get(if step.is_in_pieces { get.vector(&self.pieces[cell]) } else { get })
            }
            Action::Take { announce } => Built::Get(announced!(
                Get::new(words.at(stage::offer(id)), buffer),
                Some(announce),
                words,
                id
            )),
            Action::Send { to_handler, .. } => Built::Message(
                Message::new(step.peer, tag_target(to_handler), bytes).tag(label(id, true)),
            ),
            Action::Atomic { change, keeps_result } => {
                let atomic = match (change, bytes.len()) {
                    (Change::Claim, _) => Atomic::compare_swap(words.at(CLAIM), 0, claim_name(id)),
                    (_, 4) => on_tally(words.at(TALLY).of::<u32>(), change),
                    _ => on_tally(words.at(TALLY), change),
                };
                Built::Atomic(if keeps_result {
                    atomic.result_to(&self.local, self.buffer(index))
                } else {
                    atomic
                })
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

    pub fn await_atomic(&self, index: usize, context: &mut Context) -> Result<u64> {
        let Step { action: Action::Atomic { change, .. }, peer, .. } = self.steps()[index] else {
            unreachable!("it is an atomic")
        };
        let words = &self.peers[peer].words;
        match (change, self.length(index)) {
            (Change::Claim, _) => {
                context.compare_swap(words.at(CLAIM), 0, claim_name((self.thread, index)))
            }
            (_, 4) => await_on_tally(context, words.at(TALLY).of::<u32>(), change),
            _ => await_on_tally(context, words.at(TALLY), change),
        }
    }

    pub fn result(&self, index: usize) -> Vec<u8> {
        crate::contents(&self.local, self.buffer(index), self.length(index))
    }

    /// The step has ended well, so a result is there, and a source may be overwritten.
    pub fn take_buffer_back(&self, index: usize) {
        match self.steps()[index].action {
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
        let change = match action {
            Action::Atomic { change, .. } => change,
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
        let old = bytes.iter().rev().fold(0, |old, &byte| old << 8 | u64::from(byte));
        if change == Change::Claim {
            let name = claim_name((self.thread, index));
            let winner = if old == 0 { name } else { old };
            let is_agreed = owner.claimant.replace(Some(winner)).is_none_or(|it| it == winner);
            return assert!(old != name && is_agreed, "two claims won");
        }
        promises.check_tally(self.thread, peer, vantage, old);
        let added = if let Change::Add { bit, .. } = change { 1 << bit } else { 0 };
        owner.tallies.borrow_mut().push((old, old | added));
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
