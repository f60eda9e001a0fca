//! Taking an operation in as many steps as it needs: the data in parts, then the signal, each on the link
//! of its path. A step that finds no room is tried again later.

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use super::cursor::{Cursor, Limits};
use super::order::Marks;
use super::{Connection, Resources};
use crate::clock::turn;
use crate::context::check::Checked;
use crate::device::encoders::BOTH;
use crate::oob::{Answer, Question};
use crate::region::RegionId;
use crate::transport::shm::{Notifier, ShmLink};
use crate::transport::verbs::{SendQueue, Turn, needs_pool};
use crate::transport::{
    Buffer, Issued, Path, Step, Then, Transfer, WordStep, cross_process, issue_any, served,
};
use crate::wire::{Record, WordOp};
use crate::{Error, MAX_COPIED, Result};

/// Bounds how long one copy can hold up the owner's deregistration.
const LONGEST_SYSTEM_COPY: usize = 64 << 20;

/// Which link takes a step.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Via {
    Path(Path),
    /// The queue pair of served requests, which keeps them behind it.
    ServiceQueue,
}

impl Connection {
    /// None if it moves no bytes.
    #[inline(always)]
    pub(super) fn data_path(&self, op: &Checked<'_>) -> Option<Path> {
        op.step.transfer.filter(|transfer| transfer.extent.length > 0)?;
        Some(if op.data_path == Path::Copy && self.pid.is_none() {
            Path::Served
        } else {
            op.data_path
        })
    }

    #[inline(always)]
    pub(super) fn signal_path(&self, op: &Checked<'_>) -> Option<Path> {
        match op.step.then {
            Then::Nothing => None,
            Then::Word(_) => Some(op.word_path),
            Then::Notify(..) => Some(if self.is_near { Path::Mapped } else { Path::Nic }),
        }
    }

    /// True if all steps have been taken.
    #[inline]
    pub(super) fn advance(
        &mut self,
        op: &Checked<'_>,
        cursor: &mut Cursor,
        is_batched: bool,
        resources: &mut Resources,
    ) -> Result<bool> {
        if cursor.has_begun() {
            self.failures.none_since(cursor.failures)?;
        } else if self.prepare(op, resources)? {
            cursor.failures = self.failures.count;
        } else {
            return Ok(false);
        }
        let turn = Turn {
            is_granted: true,
            is_staged: true,
            is_batched,
            is_unattended: cursor.is_unattended,
            has_masked_atomics: self.has_masked_atomics,
        };
        let has_taken_all = self
            .take_steps(op, cursor, turn, resources)
            .map_err(|error| blame_owner(error, resources))?;
        if has_taken_all {
            turn::note_work();
        }
        Ok(has_taken_all)
    }

    #[inline(always)]
    fn take_steps(
        &mut self,
        op: &Checked<'_>,
        cursor: &mut Cursor,
        turn: Turn,
        resources: &mut Resources,
    ) -> Result<bool> {
        let Step { transfer, then, done } = &op.step;
        let signal_path = self.signal_path(op);
        while let (Some(all), Some(path)) = (transfer, self.data_path(op))
            && cursor.position.moved < all.extent.length
        {
            let via = if self.carries_data(op) { Via::ServiceQueue } else { Via::Path(path) };
            let has_turn = match via {
                Via::ServiceQueue => {
                    self.reach(self.fenced) && self.service.has_room_for_data(&self.unanswered)
                }
                Via::Path(path) => self.fence_allows(path),
            };
            if !has_turn {
                return Ok(false);
            }
            let (part, after) = cursor.position.next_part(all, self.limits(path, all));
            let is_last = after.moved == all.extent.length;
            let ends_here = is_last && self.can_follow(path, op);
            let step = match ends_here {
                true => Step { transfer: Some(part), then: *then, done: *done },
                false => Step { transfer: Some(part), then: Then::Nothing, done: None },
            };
            // No flush reads through the other queue pair.
            let is_unattended = turn.is_unattended && ends_here || via == Via::ServiceQueue;
            let turn = Turn { is_unattended, ..turn };
            if !self.issue_via(via, &step, turn, resources)? {
                // The owner's CPU takes over a copy that has been denied.
                if self.data_path(op) == Some(path) { return Ok(false) } else { continue }
            }
            (cursor.position, cursor.steps) = (after, cursor.steps + 1);
            if ends_here {
                return Ok(true);
            }
            if is_last {
                cursor.signal_after = self.marks_before_signal(via, signal_path);
                cursor.is_carried = via == Via::ServiceQueue;
            }
        }
        let rest = Step { transfer: None, then: *then, done: *done };
        let path = signal_path.unwrap_or(Path::Mapped);
        if self.needs_fence_first(op) {
            self.main.queue.iter_mut().for_each(SendQueue::fence);
        }
        let has_turn =
            self.reach(cursor.signal_after) && (signal_path.is_none() || self.fence_allows(path));
        let is_taken = has_turn && self.issue_via(Via::Path(path), &rest, turn, resources)?;
        cursor.steps += usize::from(is_taken);
        if cursor.is_carried {
            self.carried_until = self.marks().service;
        }
        Ok(is_taken)
    }

    /// False if there is no room.
    #[inline(never)]
    fn issue_via(
        &mut self,
        via: Via,
        step: &Step<'_>,
        turn: Turn,
        resources: &mut Resources,
    ) -> Result<bool> {
        let issued = match via {
            Via::Path(Path::Nic) | Via::ServiceQueue => self.post(via, step, turn, resources)?,
            Via::Path(Path::Served) => self.service.request(step, &mut self.unanswered),
            Via::Path(Path::Copy) => self.copy_by_system_call(step)?,
            Via::Path(Path::Mapped) => self.store(step, resources)?,
        };
        if let (Issued::Done(value), Some(done)) = (issued, step.done) {
            resources.local.end(self.rank, done, Ok(step.value(value)));
        }
        Ok(issued != Issued::NoRoom)
    }

    #[inline(never)]
    fn post(
        &mut self,
        via: Via,
        step: &Step<'_>,
        turn: Turn,
        resources: &mut Resources,
    ) -> Result<Issued> {
        let lane = if via == Via::ServiceQueue { &mut self.service } else { &mut self.main };
        if lane.queue.as_ref().zip(step.transfer).is_some_and(|(queue, it)| needs_pool(queue, &it))
        {
            resources.make_pool()?;
        }
        let Some(link) = lane.link::<BOTH>(&mut resources.pool, turn) else {
            return Ok(Issued::NoRoom);
        };
        Ok(issue_any(link, step))
    }

    #[inline(never)]
    fn store(&mut self, step: &Step<'_>, resources: &mut Resources) -> Result<Issued> {
        let (rank, unconfirmed) = (self.rank, &mut resources.unconfirmed);
        let notifier =
            self.main.outlet.as_mut().map(|outlet| Notifier { outlet, rank, unconfirmed });
        let issued = issue_any(ShmLink::new(notifier), step);
        let word = if let Then::Word(word) = step.then { Some(word.far) } else { None };
        let mut far_sides = step.transfer.map(|transfer| transfer.far).into_iter().chain(word);
        if issued == Issued::NoRoom && far_sides.any(|far| far.mapped().is_none()) {
            return Err(Error::StaleHandle { rank });
        }
        Ok(issued)
    }

    /// Unless all is copied it forgets the peer's process, so that the owner's CPU takes over.
    #[inline(never)]
    fn copy_by_system_call(&mut self, step: &Step<'_>) -> Result<Issued> {
        let (Some(outlet), Some(pid), Some(Transfer { far, buffer, .. })) =
            (&self.service.outlet, self.pid, step.transfer)
        else {
            return Ok(Issued::NoRoom);
        };
        let (memory, address) =
            (far.memory(), far.memory().owner_address.wrapping_add(far.offset() as u64));
        let copied =
            RegionId(memory.id()).guard_copy(
                &memory.slot,
                outlet.ring.copying(),
                || match buffer {
                    Buffer::From(source) => cross_process::write(pid, address, source.bytes),
                    Buffer::Into(into) => cross_process::read(pid, address, into.bytes()),
                },
            );
        if copied
            .ok_or(Error::StaleHandle { rank: self.rank })?
            .is_ok_and(|copied| copied == far.len())
        {
            return Ok(Issued::Done(0));
        }
        self.pid = None;
        Ok(Issued::NoRoom)
    }

    #[inline(always)]
    fn limits(&self, path: Path, transfer: &Transfer<'_>) -> Limits {
        match (path, &self.main.queue) {
            (Path::Nic, Some(queue)) => Limits {
                longest: longest_request(transfer, queue.max_chunk()),
                // One slot is left for the signal.
                run: queue.room().min(queue.longest_run()).saturating_sub(1).max(1) as usize,
                longest_in_run: match transfer.buffer {
                    buffer if buffer.region().is_some() => queue.max_chunk(),
                    Buffer::From(_) => queue.inline_limit(),
                    Buffer::Into(_) => 0,
                },
            },
            (Path::Copy, _) => Limits::one_piece_of(LONGEST_SYSTEM_COPY),
            (Path::Served, _) => Limits::one_piece_of(served::LONGEST),
            _ => Limits::NONE,
        }
    }

    /// Whether what is left after the data can share the step of its last part.
    #[inline(always)]
    fn can_follow(&self, path: Path, op: &Checked<'_>) -> bool {
        self.signal_path(op).is_none_or(|signal_path| {
            signal_path == path && path != Path::Served && !self.needs_fence_first(op)
        })
    }

    /// Whether the fabric could place its signal before earlier writes.
    #[inline(always)]
    pub(super) fn needs_fence_first(&self, op: &Checked<'_>) -> bool {
        self.out_of_order
            && op.word_path == Path::Nic
            && matches!(op.step.then, Then::Word(WordStep { op: WordOp::Set(_), .. }))
    }

    /// Whether it is one write and a served signal. Those go down one queue pair, which saves a flush,
    /// unless that could take the write past earlier requests.
    #[inline(always)]
    pub(super) fn carries_data(&self, op: &Checked<'_>) -> bool {
        let is_one_write = |transfer: Transfer<'_>| {
            let longest = self.main.queue.as_ref().map_or(self.max_chunk, SendQueue::max_chunk);
            !transfer.is_read()
                && transfer.layout.is_none()
                && transfer.extent.length <= longest_request(&transfer, longest)
        };
        self.signal_path(op) == Some(Path::Served)
            && self.data_path(op) == Some(Path::Nic)
            && op.step.transfer.is_some_and(is_one_write)
            && self.marks().nic <= self.flushed()
    }

    /// What the signal must wait for, now that all data has gone.
    #[inline(always)]
    fn marks_before_signal(&self, via: Via, signal_path: Option<Path>) -> Marks {
        let Marks { nic, service, .. } = self.marks();
        match via {
            Via::Path(Path::Nic) if signal_path != Some(Path::Nic) => {
                Marks { nic, ..Marks::default() }
            }
            // Even on the same path: the data may yet be refused.
            Via::Path(Path::Served) => Marks { service, ..Marks::default() },
            _ => Marks::default(),
        }
    }

    /// Connects what the operation needs and looks for room, so that a small one is never split.
    #[inline(always)]
    fn prepare(&mut self, op: &Checked<'_>, resources: &mut Resources) -> Result<bool> {
        let paths = [self.data_path(op), self.signal_path(op)];
        let uses = |path| paths[0] == Some(path) || paths[1] == Some(path);
        let mut is_ready = true;
        if uses(Path::Nic) {
            is_ready &= self.main.connect(resources)?
                && self.main.queue.as_ref().is_some_and(|queue| queue.room() >= 2);
        }
        if uses(Path::Served) || uses(Path::Copy) {
            is_ready &= self.open_service(resources)?;
        }
        if let Then::Notify(record, payload) = op.step.then {
            is_ready &= self.main.open(resources, &mut self.targets)?
                && (self.targets.accepts(record) || self.ask_about(record, resources)?)
                && self.main.outlet.as_mut().is_some_and(|outlet| outlet.has_credit(payload.len()));
        }
        Ok(is_ready)
    }

    /// The target may be newer than what we know, so only a fresh answer can refuse it.
    #[cold]
    fn ask_about(&mut self, record: Record, resources: &Resources) -> Result<bool> {
        let Some((target, ticket)) = &self.asked_about else {
            let question = Question::Targets { inbox: resources.inbox };
            self.asked_about =
                Some((record.target, resources.core.mailbox.ask(self.rank, question)));
            return Ok(false);
        };
        let (is_fresh, Some(reply)) = (*target == record.target, ticket.take()) else {
            return Ok(false);
        };
        self.asked_about = None;
        if let (Answer::Targets(targets), _) = reply? {
            self.targets.merge(&targets);
        }
        match self.targets.accepts(record) {
            false if is_fresh => Err(self.targets.refusal(self.rank, record.target)),
            accepts => Ok(accepts),
        }
    }
}

/// The most bytes of this transfer that one work request moves.
#[inline(always)]
pub(super) fn longest_request(transfer: &Transfer<'_>, max_chunk: usize) -> usize {
    if transfer.buffer.region().is_some() { max_chunk } else { max_chunk.min(MAX_COPIED) }
}

/// A rank's regions turn stale when it goes, which may be just after a post has found it present.
#[cold]
fn blame_owner(error: Error, resources: &Resources) -> Error {
    let Error::StaleHandle { rank } = error else { return error };
    // Its fate is recorded before `Imports::forget_all` blanks its table.
    fence(Acquire);
    resources.core.job.require_present(rank).err().unwrap_or(error)
}
