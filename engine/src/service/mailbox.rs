//! How other threads have the service thread talk to a peer.

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use crate::job::Fate;
use crate::oob::{Answer, Message, Question};
use crate::process::{Waker, lock};
use crate::{Error, Rank, Result};

pub(crate) type Reply = Result<(Answer, Vec<OwnedFd>)>;

/// Where the reply to one question will appear. There always is one, if only an error.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub number: u64,
    reply: Arc<Mutex<Option<Reply>>>,
}

impl Ticket {
    pub(crate) fn take(&self) -> Option<Reply> {
        lock(&self.reply).take()
    }

    pub(super) fn fill(self, reply: Reply) {
        *lock(&self.reply) = Some(reply);
    }
}

pub(super) enum Command {
    Ask(Rank, Question, Ticket),
    Tell(Rank, Message),
    Depart(Fate),
}

pub(crate) struct Mailbox {
    /// Once the service thread has stopped, why.
    commands: Mutex<Result<Vec<Command>>>,
    questions: AtomicU64,
    waker: Arc<Waker>,
}

impl Mailbox {
    pub(crate) fn new(waker: Arc<Waker>) -> Self {
        Self { commands: Mutex::new(Ok(Vec::new())), questions: AtomicU64::new(0), waker }
    }

    pub(crate) fn ask(&self, rank: Rank, question: Question) -> Ticket {
        let ticket = Ticket { number: self.questions.fetch_add(1, Relaxed), reply: Arc::default() };
        if let Err(error) = self.push(Command::Ask(rank, question, ticket.clone())) {
            ticket.clone().fill(Err(error));
        }
        ticket
    }

    /// Once we have left, peers need no more telling.
    pub(crate) fn tell(&self, rank: Rank, message: Message) {
        let _ = self.push(Command::Tell(rank, message));
    }

    /// Has the service thread announce our fate and stop. Only the first call counts.
    pub(crate) fn depart(&self, fate: Fate) {
        let _ = self.push(Command::Depart(fate));
    }

    fn push(&self, command: Command) -> Result<()> {
        lock(&self.commands).as_mut().map_err(|error| error.clone())?.push(command);
        self.waker.wake();
        Ok(())
    }

    pub(super) fn take(&self) -> Vec<Command> {
        lock(&self.commands).as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Returns the commands that were still waiting.
    pub(super) fn close(&self, why: Error) -> Vec<Command> {
        std::mem::replace(&mut *lock(&self.commands), Err(why)).unwrap_or_default()
    }
}
