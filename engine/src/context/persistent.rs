//! Persistent requests: checked once, started many times.

use super::check::{Checked, Reach, check, check_fully};
use super::issue::Origin;
use super::owned::OwnedOp;
use super::submit::IfFull;
use super::{Batch, Context};
use crate::clock::turn;
use crate::collective::Barriers;
use crate::device::encoders::BOTH;
use crate::operation::Op;
use crate::request::{Body, Subject};
use crate::transport::Path;
use crate::{Error, Opcode, Operation, Request, Result};

/// What a start does.
pub(crate) struct Persistent(Task);

enum Task {
    /// With the path on which all of it is one step, if there is one.
    Operation(OwnedOp, Option<Path>),
    Flush,
    Barrier(Barriers),
}

impl Context {
    /// Checks an operation, and makes a request that does it at each [`Self::start`]. It posts nothing.
    ///
    /// Borrowed bytes are copied now. A region is read or written at each start, and cannot be
    /// deregistered until the request is dropped.
    pub fn persistent(&mut self, operation: impl Operation) -> Result<Request> {
        let mut op = operation.op();
        let body = self.body_for(&mut op, true)?;
        let checked = check_fully(&op, self.core().key);
        match checked.and_then(|checked| self.core().job.peer(checked.rank).map(|_| checked)) {
            Ok(checked) => {
                let task = Task::Operation(OwnedOp::new(&checked), self.path_of_one_step(&op));
                Ok(body.persist(Persistent(task)))
            }
            Err(error) => self.hand_out(Request(Some(body)), Err(error)),
        }
    }

    /// The path that a post's first attempt takes while the gate is open.
    fn path_of_one_step(&self, op: &Op<'_>) -> Option<Path> {
        let (core, key) = (self.core(), self.core().key);
        [Path::Nic, Path::Mapped].into_iter().find(|&path| {
            let allows = |reach: Reach<'_>| match reach {
                Reach::Region(remote, access) if path == Path::Nic => {
                    remote.nic_pass(access) == key
                }
                Reach::Region(remote, access) => remote.cpu_pass(access) == key,
                Reach::Inbox(rank) => core.shares_memory_with(rank) == (path == Path::Mapped),
            };
            check(op, key, allows).is_ok()
        })
    }

    /// A request that does as [`Self::request_flush`] at each [`Self::start`].
    pub fn persistent_flush(&mut self) -> Request {
        self.persistent_task(Opcode::Flush, Task::Flush)
    }

    pub(crate) fn persistent_barrier(&mut self, barriers: &Barriers) -> Request {
        self.persistent_task(Opcode::Barrier, Task::Barrier(barriers.clone()))
    }

    fn persistent_task(&mut self, opcode: Opcode, task: Task) -> Request {
        self.take_body(Subject::bare(opcode, true)).persist(Persistent(task))
    }

    /// Starts a persistent request of this context, waiting for room as [`Self::post`] does. It must
    /// be inactive, and stays so after an error.
    #[inline(always)]
    pub fn start(&mut self, request: &mut Request) -> Result<()> {
        self.start_from(request, Origin::Call, IfFull::Wait)
    }

    /// As [`Self::start`], but refuses with [`Error::WouldBlock`] if there is no room.
    #[inline(always)]
    pub fn try_start(&mut self, request: &mut Request) -> Result<()> {
        self.start_from(request, Origin::Call, IfFull::Refuse)
    }

    #[inline(always)]
    pub(super) fn start_from(
        &mut self,
        request: &mut Request,
        origin: Origin,
        if_full: IfFull,
    ) -> Result<()> {
        if let Some((body, Persistent(task))) = request.persistent()
            && self.owns(body)
            && !body.slot.is_active()
        {
            if let Task::Operation(op, Some(path)) = task {
                body.slot.activate();
                let is_issued = match path {
                    Path::Mapped => self.start_mapped(op.get()),
                    _ if origin == Origin::Batch => self.start_by_nic::<true>(op.get()),
                    _ => self.start_by_nic::<false>(op.get()),
                };
                if is_issued {
                    return Ok(());
                }
                body.slot.deactivate();
            }
            return self.start_task(request, if_full);
        }
        Err(why_not_started(request))
    }

    #[inline(never)]
    fn start_mapped(&mut self, op: &Checked<'_>) -> bool {
        turn::offer();
        self.gate_for_cpu(self.resources.key, || op.rank) == self.resources.key
            && self.issue_mapped::<false>(op.rank, &op.step).is_some()
    }

    #[inline(never)]
    fn start_by_nic<const IS_BATCHED: bool>(&mut self, op: &Checked<'_>) -> bool {
        let origin = if IS_BATCHED { Origin::Batch } else { Origin::Call };
        turn::offer();
        self.gate.load() == self.resources.key
            && self.issue_by_nic::<false, BOTH>(op.rank, &op.step, origin)
    }

    #[cold]
    #[inline(never)]
    fn start_task(&mut self, request: &mut Request, if_full: IfFull) -> Result<()> {
        match request.persistent() {
            Some((_, Persistent(Task::Operation(..)))) if self.gate.is_watched() => {
                self.start_watched(request, if_full)
            }
            Some((body, Persistent(Task::Operation(op, _)))) => {
                self.start_checked(op.get(), body, if_full)
            }
            Some((_, Persistent(Task::Barrier(barriers)))) => {
                let barriers = barriers.clone();
                self.await_barrier(request, &barriers)
            }
            _ => {
                self.await_flush(request);
                Ok(())
            }
        }
    }

    pub(super) fn start_checked(
        &mut self,
        op: &Checked<'_>,
        body: &Body,
        if_full: IfFull,
    ) -> Result<()> {
        body.slot.activate();
        self.submit_checked(op, if_full).inspect_err(|_| body.slot.deactivate())
    }
}

impl Request {
    #[inline(always)]
    fn persistent(&self) -> Option<(&Body, &Persistent)> {
        let body = self.0.as_deref()?;
        Some((body, body.persistent.as_deref()?))
    }

    pub(super) fn persistent_operation(&self) -> Option<(&Body, &Checked<'_>)> {
        let (body, Persistent(Task::Operation(op, _))) = self.persistent()? else { return None };
        Some((body, op.get()))
    }
}

impl Batch<'_> {
    /// As [`Context::start`].
    #[inline(always)]
    pub fn start(&mut self, request: &mut Request) -> Result<()> {
        self.0.start_from(request, Origin::Batch, IfFull::Wait)
    }

    /// As [`Context::try_start`].
    #[inline(always)]
    pub fn try_start(&mut self, request: &mut Request) -> Result<()> {
        self.0.start_from(request, Origin::Batch, IfFull::Refuse)
    }
}

#[cold]
fn why_not_started(request: &Request) -> Error {
    Error::Misuse(match request.kind() {
        Some(kind) if kind.is_persistent() && request.is_active() => {
            "the request is active: a test or a wait must retire it first"
        }
        Some(kind) if kind.is_persistent() => "the request belongs to another context",
        _ => "only a persistent request can be started",
    })
}
