//! The service: connections, liveness, and requests that need this rank's CPU.
//!
//! It is a state machine. The service thread only calls [`Service::step`] and sleeps. A rank that is
//! polling serves the requests itself: see [`server`].

mod far_ends;
mod mailbox;
mod pace;
mod requests;
mod server;
mod waiters;

use std::collections::{BTreeMap, VecDeque};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use far_ends::FarEnds;
use mailbox::Command;
pub(crate) use mailbox::{Mailbox, Ticket};
pub(crate) use server::SharedServer;

use crate::collective::SharedCollectives;
use crate::engine::Core;
use crate::inbox::InboxState;
use crate::job::{Fate, Liveness, News};
use crate::oob::{Event, Message, OutOfBand, encode};
use crate::process::{lock, try_lock};
use crate::tool::{Detail, become_engine_thread};
use crate::{Error, Progress, Rank};

/// Requests come in runs, so the thread stays awake this long after one.
const LINGER: Duration = Duration::from_micros(100);
/// How long we wait for our neighbours to confirm that we are leaving.
const FAREWELL_LIMIT: Duration = Duration::from_secs(2);

#[derive(PartialEq, Eq)]
pub(crate) enum Step {
    Served,
    Idle,
    Finished,
}

struct Asked {
    rank: Rank,
    deadline: Duration,
    ticket: Ticket,
}

pub(crate) struct Service {
    core: Arc<Core>,
    oob: Box<dyn OutOfBand>,
    collectives: SharedCollectives,
    to_self: VecDeque<(Message, Vec<OwnedFd>)>,
    liveness: Liveness,
    far_ends: FarEnds,
    asked: BTreeMap<u64, Asked>,
    next_chores: Duration,
    leave_by: Option<Duration>,
}

impl Service {
    pub(crate) fn new(
        core: Arc<Core>,
        oob: Box<dyn OutOfBand>,
        collectives: SharedCollectives,
    ) -> Self {
        let now = core.clock.now();
        core.server.open(&core);
        Self {
            liveness: Liveness::new(
                core.job.rank,
                core.job.peers.iter().map(|peer| peer.node).collect(),
                core.peer_timeout(),
                now,
            ),
            core,
            oob,
            collectives,
            to_self: VecDeque::new(),
            far_ends: FarEnds::default(),
            asked: BTreeMap::new(),
            next_chores: now,
            leave_by: None,
        }
    }

    /// The service thread's body.
    pub(crate) fn run(mut self) {
        become_engine_thread();
        loop {
            match self.step() {
                Step::Finished => return,
                Step::Served => self.linger(),
                Step::Idle => self.sleep(),
            }
        }
    }

    fn sleep(&mut self) {
        let Core { server, service_door, clock, .. } = &*self.core;
        let Some(patience) = server.prepare_to_sleep(&self.core) else { return };
        let wake_at = self.liveness.next_due().min(self.leave_by.unwrap_or(Duration::MAX));
        let timeout = wake_at.saturating_sub(clock.now()).min(patience);
        self.oob.sleep(&service_door.descriptors().collect::<Vec<_>>(), timeout);
        service_door.clear_wake_ups();
    }

    /// Serves requests without the system calls of a whole step, but not for so long that those suffer.
    fn linger(&mut self) {
        const LONGEST: Duration = Duration::from_millis(1);
        let start = self.core.clock.now();
        let (mut now, mut last_served) = (start, start);
        let server = &self.core.server;
        while now < last_served + LINGER
            && now < start + LONGEST
            && server.lease_left(now).is_none()
        {
            match server.serve() {
                0 => self.core.clock.pause(Duration::ZERO),
                _ => last_served = now,
            }
            now = self.core.clock.now();
        }
    }

    pub(crate) fn step(&mut self) -> Step {
        let now = self.core.clock.now();
        self.liveness.timeout = self.core.peer_timeout();
        for event in self.oob.poll(now) {
            self.react(event, now);
            // Connecting a queue pair can block, and many may be asked for at once.
            self.oob.flush();
            self.liveness.beat(self.core.clock.now(), send_news(&mut *self.oob, now));
        }
        let mut departure = None;
        for command in self.core.mailbox.take() {
            departure = departure.or(self.obey(command, now));
        }
        while let Some((message, files)) = self.to_self.pop_front() {
            self.receive(self.core.job.rank, message, files, now);
        }
        if let Some(fate) = departure {
            self.depart(fate, now);
        }
        let mut gone = self.liveness.step(now, send_news(&mut *self.oob, now));
        // Causes first: ranks leave because one has died or ended the job.
        gone.sort_by_key(|(_, fate)| matches!(fate, Fate::Left { .. } | Fate::Vanished));
        for (rank, fate) in gone {
            self.bury(rank, fate);
        }
        if let Some(deadline) = self.leave_by {
            let is_done = (self.liveness.has_departed() || now >= deadline) && self.oob.close();
            return if is_done || now >= deadline { Step::Finished } else { Step::Idle };
        }
        if now >= self.next_chores {
            self.next_chores = self.liveness.next_beat();
            self.do_chores(now);
        }
        if self.core.server.serve() > 0 { Step::Served } else { Step::Idle }
    }

    fn obey(&mut self, command: Command, now: Duration) -> Option<Fate> {
        match command {
            Command::Ask(rank, question, ticket) => match self.core.job.require_present(rank) {
                Err(error) => ticket.fill(Err(error)),
                Ok(()) => {
                    let number = ticket.number;
                    // Longer than a death takes to be found, which is the better report.
                    let deadline = now + 2 * self.core.peer_timeout();
                    self.asked.insert(number, Asked { rank, deadline, ticket });
                    self.send(rank, Message::Question { number, question }, Vec::new(), now);
                }
            },
            Command::Tell(rank, message) => self.send(rank, message, Vec::new(), now),
            Command::Depart(fate) => return Some(fate),
        }
        None
    }

    fn send(&mut self, to: Rank, message: Message, files: Vec<OwnedFd>, now: Duration) {
        if to == self.core.job.rank {
            self.to_self.push_back((message, files));
        } else if self.core.job.require_present(to).is_ok() {
            self.oob.send(to, &encode(&message), files, now);
        }
    }

    fn react(&mut self, event: Event, now: Duration) {
        match event {
            Event::Message { from, bytes, files } => {
                if self.liveness.heard(from, now)
                    && let Ok(message) = borsh::from_slice(&bytes)
                {
                    self.receive(from, message, files, now);
                }
            }
            Event::Lost(rank) => self.liveness.learn(rank, Fate::Died),
            Event::Refused(rank) => self.liveness.refused(rank),
            Event::Unsent(rank, reason) => self.fail_questions(
                |asked| asked.rank == rank,
                |_| Error::ConnectionFailed { rank, reason: reason.clone() },
            ),
        }
    }

    fn receive(&mut self, from: Rank, message: Message, files: Vec<OwnedFd>, now: Duration) {
        match message {
            Message::News(news) => self.liveness.receive(from, news),
            Message::Question { number, question }
                if self.leave_by.is_none() && self.core.job.require_present(from).is_ok() =>
            {
                let (answer, files) = match self.far_ends.answer(&self.core, from, number, question)
                {
                    Ok((answer, files)) => (Ok(answer), files),
                    Err(Error::ConnectionFailed { reason, .. }) => (Err(reason), Vec::new()),
                    Err(error) => (Err(error.to_string()), Vec::new()),
                };
                self.send(from, Message::Answer { number, answer }, files, now);
            }
            Message::Question { .. } => {}
            Message::Answer { number, answer } => {
                let refusal = |reason| Error::ConnectionFailed {
                    rank: from,
                    reason: format!("at its end: {reason}"),
                };
                if let Some(asked) = self.asked.remove(&number) {
                    asked.ticket.fill(answer.map(|answer| (answer, files)).map_err(refusal));
                }
            }
            Message::Close { number } => {
                self.far_ends.close(&self.core, from, number);
                self.unthreaded_inboxes().for_each(InboxState::tidy);
            }
            Message::Broken { number } => {
                lock(&self.core.far_queues).entry(number).and_modify(|is_broken| *is_broken = true);
                self.core.gates.alert();
            }
            Message::Revoked(region) => self.core.imports.forget(from, region),
            Message::Abandoned { rank, reason } => _ = self.core.job.abandoned.set((rank, reason)),
        }
    }

    fn bury(&mut self, rank: Rank, fate: Fate) {
        let core = self.core.clone();
        core.job.record(rank, fate);
        core.alert();
        core.imports.forget_all(rank);
        self.far_ends.close_all(&core, rank);

        if let Err(error) = core.job.require_present(rank) {
            self.fail_questions(|asked| asked.rank == rank, |_| error.clone());
        }
        let source = core.hub.service_source();
        if let Fate::EndedJob { status } = fate {
            core.raise(source, Detail::JobEnd { rank, status: status as u8 });
        }
        if fate == Fate::Died {
            source.tally.dead_peers.add(1);
            core.raise(source, Detail::PeerFailure { rank, dead: true });
        }
    }

    fn fail_questions(&mut self, which: impl Fn(&Asked) -> bool, error: impl Fn(Rank) -> Error) {
        for (_, asked) in self.asked.extract_if(.., |_, asked| which(asked)) {
            asked.ticket.fill(Err(error(asked.rank)));
        }
    }

    fn do_chores(&mut self, now: Duration) {
        let reason = "its service thread does not answer";
        self.fail_questions(
            |asked| now > asked.deadline,
            |rank| Error::ConnectionFailed { rank, reason: reason.into() },
        );
        self.core.regions.sweep();
        if let Some(Some(collectives)) = try_lock(&self.collectives).as_deref_mut() {
            collectives.tend();
        }
        self.unthreaded_inboxes()
            .filter(|inbox| !inbox.is_being_drained())
            .for_each(InboxState::tidy);
        for (rank, number) in self.far_ends.take_broken() {
            self.send(rank, Message::Broken { number }, Vec::new(), now);
        }
        let Some(nic) = &self.core.nic else { return };
        nic.device().nudge();
        if let Some(event) = nic.device().fatal_event() {
            self.core.end(Error::Device(format!("{} failed: {event}", nic.info.device.name)));
        }
    }

    /// Those that no progress thread drains.
    fn unthreaded_inboxes(&self) -> impl Iterator<Item = &InboxState> {
        let has_thread = self.core.settings.progress != Progress::Caller;
        self.core.inboxes.iter().filter(move |inbox| !(has_thread && inbox.has_targets()))
    }

    fn depart(&mut self, fate: Fate, now: Duration) {
        self.liveness.depart(fate);
        self.leave_by = Some(now + FAREWELL_LIMIT);
        let why = self.core.job.require_running().err().unwrap_or(Core::CLOSED);
        for command in self.core.mailbox.close(why.clone()) {
            if let Command::Ask(.., ticket) = command {
                ticket.fill(Err(why.clone()));
            }
        }
        self.fail_questions(|_| true, |_| why.clone());
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.core.server.close();
    }
}

fn send_news(oob: &mut dyn OutOfBand, now: Duration) -> impl FnMut(Rank, News) {
    move |to, news| oob.send(to, &encode(&Message::News(news)), Vec::new(), now)
}
