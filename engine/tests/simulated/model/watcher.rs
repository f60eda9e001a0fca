//! The thread of a rank that takes its notifications and watches its signal words.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};

use tagwire::{
    Arrival, Atomic, Counter, Engine, Event, Inbox, Queue, Rank, Remote, Result, simulator,
};

use super::ends::METADATA;
use super::program::{Action, Announce, Change, Step};
use super::promises::{Fate, StepId, Vantage, contents};
use super::stage::{
    self, ECHOES, FLOOD_QUEUE, OFFER_LENGTH, Stage, TAG_HANDLER, TAG_QUEUE, label, labelled,
};

pub struct Watcher {
    engine: Engine,
    rank: Rank,
    stage: Rc<Stage>,
    inbox: Inbox,
    tags: Queue,
    handled: Receiver<(Event, Vec<u8>)>,
    floods: Queue,
    /// The steps whose signal has not come.
    unseen: BTreeMap<StepId, Sign>,
    /// The last tag at each target from each thread.
    last_tags: BTreeMap<(u16, usize), (usize, u64)>,
}

enum Sign {
    Word,
    Slot(Counter, u64),
    Bit { tally: usize, bit: u64 },
    Tag { label: u64, length: usize, arrival: Arrival, bytes: Vec<u8> },
    Flood { missing: u64 },
}

impl Watcher {
    /// Its handler echoes each tag by adding to one of the sender's `words`.
    pub fn new(engine: &Engine, stage: &Rc<Stage>, words: Vec<Remote>) -> Result<Self> {
        let (inbox, (handler, handled)) = (engine.inbox(0)?, mpsc::channel());
        inbox.message_handler(TAG_HANDLER, move |poster, event, bytes| {
            // A failure shows as a missing echo.
            let _ = poster.post(Atomic::fetch_add(words[event.rank].at(ECHOES), 1));
            let _ = handler.send((event, bytes.to_vec()));
        })?;
        let mut unseen = BTreeMap::new();
        for (id, step) in stage.promises.steps().filter(|(_, step)| step.peer == engine.rank()) {
            unseen.extend(sign(stage, &inbox, id, step)?.map(|sign| (id, sign)));
        }
        Ok(Self {
            engine: engine.clone(),
            rank: engine.rank(),
            stage: stage.clone(),
            tags: inbox.queue(TAG_QUEUE, 2)?,
            floods: inbox.queue(FLOOD_QUEUE, 32)?,
            inbox,
            handled,
            unseen,
            last_tags: BTreeMap::new(),
        })
    }

    pub fn run(mut self) {
        let stage = self.stage.clone();
        let own = &stage.ranks[self.rank];
        // A rank that is about to be killed still counts on its peers.
        while !stage.all_living(|it| it.has_seen_all.get())
            || simulator::now() <= stage.calm_from.get()
        {
            let has_all_been_sent = stage.all_living(|it| it.has_sent_all.get());
            self.look();
            own.has_seen_all
                .set(own.has_seen_all.get() || has_all_been_sent && self.has_seen_all());
        }
    }

    fn has_seen_all(&self) -> bool {
        let (stage, own) = (&self.stage, &self.stage.ranks[self.rank]);
        if own.has_no_device.get() || own.is_killed.get() {
            return true;
        }
        let deaths = self.engine.acknowledge_deaths();
        let unnoticed = |&rank: &Rank| stage.is_lost_to(self.rank, rank) && !deaths.contains(&rank);
        let unnoticed = (0..stage.ranks.len()).find(unnoticed);
        assert!(
            unnoticed.is_none() || simulator::now() < stage.deaths_are_known_by(),
            "{unnoticed:?} is not reported dead in time"
        );
        assert!(
            deaths.iter().all(|&rank| stage.is_lost_to(self.rank, rank)),
            "{deaths:?} are not all dead"
        );
        let echoes = stage.words(self.rank).load(ECHOES).unwrap();
        let has_echoes = stage.promises.program.has_faults || echoes == own.echoes_due.get();
        has_echoes
            && unnoticed.is_none()
            && self.unseen.keys().all(|&id| stage.promises.fate(id) != Fate::Done)
    }

    fn look(&mut self) {
        let stage = self.stage.clone();
        let _ = self.inbox.progress().inspect_err(|error| stage.check_error(self.rank, error));
        while let Some(tag) = receive(&mut self.tags) {
            self.take_tag(TAG_QUEUE, tag);
        }
        while let Ok(tag) = self.handled.try_recv() {
            self.take_tag(TAG_HANDLER, tag);
        }
        while let Some(tag) = receive(&mut self.floods) {
            self.take_tag(FLOOD_QUEUE, tag);
        }
        let words = stage.words(self.rank);
        self.unseen.retain(|&id, sign| {
            let (seen, expected) = match sign {
                _ if stage.promises.fate(id) == Fate::Planned => return true,
                Sign::Word => (words.load(stage::signal_word(id)).unwrap(), label(id, true)),
                Sign::Slot(counter, value) => (counter.value(), *value),
                Sign::Bit { tally, bit } => (stage.tally(self.rank, *tally) & *bit, *bit),
                Sign::Tag { .. } | Sign::Flood { .. } => return true,
            };
            if seen != 0 {
                assert_eq!(seen, expected, "the signal of {id:?}");
                heed(&stage, self.rank, id);
            }
            seen == 0
        });
    }

    fn take_tag(&mut self, target: u16, (event, payload): (Event, Vec<u8>)) {
        let (id, number) = match target {
            FLOOD_QUEUE => (labelled(event.tag % (1 << 11)), event.tag >> 11),
            _ => (labelled(event.tag), 0),
        };
        assert_eq!(event.rank, id.0 % self.stage.ranks.len());
        let last = self.last_tags.insert((target, id.0), (id.1, number));
        assert!(last < Some((id.1, number)), "tag {number} of {id:?} came after {last:?}");
        if (target, event.arrival()) == (FLOOD_QUEUE, Some(Arrival::Message)) {
            assert_eq!(payload, stage::drop_of_flood(number));
        }
        match self.unseen.remove(&id) {
            Some(Sign::Tag { label, length, arrival, bytes }) => {
                assert_eq!(
                    (event.tag, event.length, event.arrival(), payload),
                    (label, length, Some(arrival), bytes)
                );
                heed(&self.stage, self.rank, id);
            }
            Some(Sign::Flood { missing: 1 }) => {}
            Some(Sign::Flood { missing }) => {
                _ = self.unseen.insert(id, Sign::Flood { missing: missing - 1 })
            }
            _ => panic!("nobody sent {event:?}"),
        }
    }
}

fn receive(queue: &mut Queue) -> Option<(Event, Vec<u8>)> {
    let received = queue.try_receive()?;
    // The sender has time to overwrite what is only lent.
    simulator::sleep(std::time::Duration::ZERO);
    Some((*received, received.bytes().to_vec()))
}

/// Acts on a step's signal. Every step has an offer, though only some read theirs.
fn heed(stage: &Stage, rank: Rank, id: StepId) {
    stage.words(rank).write(stage::offer(id), &[1; OFFER_LENGTH]).unwrap();
    stage.inspect(id.0, rank, Vantage::Signalled(id.1));
}

fn sign(stage: &Stage, inbox: &Inbox, id: StepId, step: &Step) -> Result<Option<Sign>> {
    let tag = |to_handler, is_wide, length, arrival, bytes| {
        stage.ranks[id.0 % stage.ranks.len()].echoes_due.update(|due| due + u64::from(to_handler));
        Ok(Some(Sign::Tag { label: label(id, is_wide), length, arrival, bytes }))
    };
    let (announce, length, arrival) = match step.action {
        Action::Put { announce: Some(announce), cell, .. } => {
            (announce, stage.promises.program.cells[cell].length, Arrival::Put)
        }
        Action::Take { announce } => (announce, OFFER_LENGTH, Arrival::Get),
        Action::Send { length, to_handler } => {
            return tag(
                to_handler,
                true,
                length,
                Arrival::Message,
                contents(id.1 as u8 + 1, length),
            );
        }
        Action::Atomic { change: Change::Add { bit, .. }, tally, .. } => {
            return Ok(Some(Sign::Bit { tally, bit: 1 << bit }));
        }
        Action::Flood { count, .. } => return Ok(Some(Sign::Flood { missing: count })),
        _ => return Ok(None),
    };
    match announce {
        Announce::SetWord | Announce::AddToWord => Ok(Some(Sign::Word)),
        Announce::SetSlot { is_wide } | Announce::AddToSlot { is_wide } => {
            Ok(Some(Sign::Slot(inbox.counter(stage::signal_slot(id))?, label(id, is_wide))))
        }
        Announce::Tag { is_wide, to_handler, metadata } => {
            tag(to_handler, is_wide, length, arrival, METADATA[..metadata].into())
        }
    }
}
