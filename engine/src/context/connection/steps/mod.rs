//! The general path: taking a plan's steps, on whichever path reaches each region.
//!
//! Data goes first, in chunks, then the signal. A step that finds no room returns false and is tried
//! again later.

mod cost;
mod cpu;
mod nic;
mod service;
mod swap_loop;

pub use cost::{Cost, TargetCpu};
pub(super) use swap_loop::Trials;

use super::{Connection, Pending, Resources};
use crate::clock::turn;
use crate::oob::{Answer, Question};
use crate::operation::WordOp;
use crate::operation::plan::{Marks, Plan, Transfer, WordStep};
use crate::region::Path;
use crate::transport::verbs::{Local, SendQueue, Verb, Work};
use crate::transport::{Record, RecordKind};
use crate::{Remote, Result};

impl Connection {
    pub(super) fn data_path(&self, remote: &Remote) -> Path {
        if remote.data_path == Path::Copy && self.pid.is_none() {
            Path::Service
        } else {
            remote.data_path
        }
    }

    pub(super) fn notice_path(&self) -> Path {
        if self.is_near { Path::Mapped } else { Path::Nic }
    }

    /// Those of the data and of the signal.
    #[inline]
    pub(super) fn paths(&self, plan: &Plan<'_>) -> [Option<Path>; 2] {
        [
            plan.transfer.as_ref().map(|transfer| self.data_path(&transfer.far.remote)),
            plan.word.as_ref().map(WordStep::path).or(plan.notice.map(|_| self.notice_path())),
        ]
    }

    /// True if all steps have been taken.
    pub(super) fn advance(
        &mut self,
        plan: &mut Plan<'_>,
        resources: &mut Resources,
    ) -> Result<bool> {
        self.take_steps(plan, resources).map_err(|error| cpu::blame_owner(error, resources))
    }

    #[inline(always)]
    fn take_steps(&mut self, plan: &mut Plan<'_>, resources: &mut Resources) -> Result<bool> {
        if plan.progress.steps > 0 {
            self.failures.none_since(plan.progress.failures)?;
        } else if self.prepare(plan, resources)? {
            plan.progress.failures = self.failures.count;
        } else {
            return Ok(false);
        }
        let mut last_path = None;
        while let Some(transfer) = &mut plan.transfer {
            let path = self.data_path(&transfer.far.remote);
            if !self.fence_allows(path) {
                return Ok(false);
            }
            let Some(moved) = self.move_chunk(path, transfer, &mut plan.notice, resources)? else {
                return Ok(false);
            };
            plan.progress.steps += 1;
            if transfer.advance(moved) {
                let is_get = transfer.is_get();
                (plan.transfer, last_path) = (None, Some(path));
                plan.progress.signal_after = self.order_for_signal(path, is_get, plan);
            } else if path == Path::Nic {
                self.post_middle_pieces(transfer);
            }
        }
        if let Some(step) = &plan.word {
            let path = step.path();
            if !(self.reach(plan.progress.signal_after) && self.fence_allows(path)) {
                return Ok(false);
            }
            let is_loop = path == Path::Nic && step.op.verb().is_none();
            let value = match is_loop {
                true => self.swap_in_loop(step, &mut plan.progress),
                false => self.change_word(path, step, plan.completion.is_some())?,
            };
            let Some(value) = value else { return Ok(false) };
            if let (true, Some(ending)) = (step.is_fetching, &mut plan.completion) {
                ending.event.value = value;
            }
            // A loop has ended by now.
            last_path = Some(path).filter(|_| !is_loop);
        } else if let Some(record) = plan.notice {
            let path = self.notice_path();
            if !(self.reach(plan.progress.signal_after)
                && self.fence_allows(path)
                && self.notify(record, &plan.payload, resources))
            {
                return Ok(false);
            }
            last_path = Some(path);
        }
        plan.progress.steps += 1;
        self.arrange_completion(last_path, plan, resources);
        turn::note_work();
        Ok(true)
    }

    /// Connects what the plan needs and looks for room, so that a small operation is never split.
    #[inline]
    fn prepare(&mut self, plan: &Plan<'_>, resources: &mut Resources) -> Result<bool> {
        let [data, signal] = self.paths(plan);
        let uses = |path| data == Some(path) || signal == Some(path);
        let mut is_ready = true;
        if uses(Path::Nic) {
            is_ready &= self.main.connect(resources)?
                && self.main.queue.as_ref().is_some_and(|queue| queue.room() >= 2);
        }
        if data.is_none() && plan.word.as_ref().is_some_and(|step| self.needs_flush_first(step)) {
            // With data, this flush follows the data instead. Two sets of one word must not swap.
            is_ready &= self.reach(Marks { service: 0, ..self.marks() });
        }
        if uses(Path::Service) || uses(Path::Copy) {
            is_ready &= self.service.open(resources, &mut self.targets)?;
        }
        if let Some(record) = plan.notice {
            is_ready &= self.main.open(resources, &mut self.targets)?
                && (self.targets.accepts(record) || self.ask_about(record, resources)?)
                && self
                    .main
                    .outlet
                    .as_mut()
                    .is_some_and(|outlet| outlet.has_credit(plan.payload.len()));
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

    /// A path keeps its own order; what is fenced on the others must have taken effect.
    #[inline]
    fn fence_allows(&mut self, path: Path) -> bool {
        let nic = if path == Path::Nic { self.nic_waits_for } else { self.fenced.nic };
        self.reach(Marks {
            nic,
            service: if path == Path::Service { 0 } else { self.fenced.service },
        })
    }

    /// Whether the fabric could place this signal before earlier writes.
    #[inline]
    fn needs_flush_first(&self, step: &WordStep<'_>) -> bool {
        self.out_of_order && matches!(step.op, WordOp::Set(_)) && step.path() == Path::Nic
    }

    /// Whether data that went by the NIC must be flushed before this signal.
    #[inline]
    fn must_follow_flush(&self, step: &WordStep<'_>) -> bool {
        step.path() != Path::Nic || self.needs_flush_first(step)
    }

    /// What the signal must wait for, now that all data has gone by `path`.
    #[inline]
    fn order_for_signal(&mut self, path: Path, is_get: bool, plan: &Plan<'_>) -> Marks {
        let on_nic = Marks { service: 0, ..self.marks() };
        match path {
            Path::Nic if plan.word.as_ref().is_some_and(|step| self.must_follow_flush(step)) => {
                on_nic
            }
            // A signal could pass the reads.
            Path::Nic if is_get && (plan.word.is_some() || plan.notice.is_some()) => {
                let is_fenced = self.main.queue.as_mut().is_some_and(SendQueue::fence);
                if is_fenced { Marks::default() } else { on_nic }
            }
            // Even on the same path: the data may yet be refused.
            Path::Service => Marks { nic: 0, ..self.marks() },
            _ => Marks::default(),
        }
    }

    #[inline]
    fn move_chunk(
        &mut self,
        path: Path,
        transfer: &mut Transfer<'_>,
        notice: &mut Option<Record>,
        resources: &mut Resources,
    ) -> Result<Option<usize>> {
        let left = transfer.piece.length;
        Ok(match path {
            Path::Mapped => Some(cpu::copy_mapped(transfer)?),
            Path::Copy => self.copy_by_system_call(transfer, left)?,
            Path::Nic => self.post_chunk(transfer, left, notice, resources)?,
            Path::Service => self.request_chunk(transfer, left),
        })
    }

    /// Returns the old value if the CPU did it, else zero; None if there is no room.
    #[inline]
    fn change_word(
        &mut self,
        path: Path,
        step: &WordStep<'_>,
        has_event: bool,
    ) -> Result<Option<u64>> {
        let has_value = has_event && step.is_fetching;
        match path {
            Path::Nic => Ok(self.post_word(step, has_value).then_some(0)),
            Path::Mapped => cpu::change_mapped(step).map(Some),
            Path::Copy | Path::Service => Ok(self.request_word(step, has_value).then_some(0)),
        }
    }

    #[inline]
    fn notify(&mut self, record: Record, payload: &[u8], resources: &mut Resources) -> bool {
        let Some(outlet) = &mut self.main.outlet else { return false };
        let queue = self.main.queue.as_mut().filter(|_| !self.is_near);
        if !outlet.has_credit(payload.len())
            || queue.as_ref().is_some_and(|queue| queue.room() == 0)
        {
            return false;
        }
        // An immediate reports the length of its own write, which here is nothing. A slot needs none.
        let immediate =
            record.to_immediate().filter(|_| record.length == 0 || record.kind != RecordKind::Tag);
        match (queue, immediate) {
            (Some(queue), Some(immediate)) => {
                outlet.ring.skip();
                queue.stage(Work {
                    verb: Verb::Notify(immediate),
                    local: Local::Nothing,
                    remote: queue.anchor(),
                });
            }
            (None, _) => resources
                .unconfirmed
                .extend(outlet.notify_mapped(record, payload).then_some(self.rank)),
            (queue, _) => outlet.send(record, payload.into(), queue),
        }
        true
    }

    /// The operation ends with its last step, since all earlier ones are ordered before that.
    #[inline]
    fn arrange_completion(
        &mut self,
        last_path: Option<Path>,
        plan: &Plan<'_>,
        resources: &mut Resources,
    ) {
        if plan.completion.is_none() && !plan.is_unattended {
            return;
        }
        let pending = match (last_path, &mut self.main.queue) {
            (Some(Path::Nic), Some(queue)) => {
                queue.signal_last(Verb::Write);
                if self.main.pending.back().is_none_or(|last| last.number != queue.posted()) {
                    self.main.pending.push_back(Pending::new(queue.posted()));
                }
                self.main.pending.back_mut()
            }
            (Some(Path::Service), _) => self.service.pending.back_mut(),
            _ => None,
        };
        match (pending, plan.completion) {
            (Some(pending), completion) => pending.completion = completion,
            (None, Some(ending)) => resources.local.deliver(&ending),
            (None, None) => {}
        }
    }
}
