//! Persistent requests: checked and built once, started many times.

use super::express::Route;
use super::post::Manner;
use super::{Batch, Context};
use crate::collective::Barriers;
use crate::operation::plan::Plan;
use crate::request::{Body, Subject};
use crate::{Error, Opcode, Operation, Request, Result};

/// What a start does.
pub(crate) struct Persistent {
    /// Tried first, as the express path is by a post.
    route: Route,
    task: Task,
}

#[expect(clippy::large_enum_variant, reason = "it lies in a box, and is nearly always a plan")]
enum Task {
    Operation(Plan<'static>),
    Flush,
    Barrier(Barriers),
}

impl Context {
    /// Checks an operation, and makes a request that does it at each [`Self::start`]. It posts nothing.
    ///
    /// Borrowed bytes are copied now. A region is read or written at each start, and cannot be
    /// deregistered until the request is dropped.
    pub fn persistent(&mut self, mut operation: impl Operation) -> Result<Request> {
        let body = self.body_for(&mut operation, true)?;
        let plan = Plan::new(&operation.describe(), self.core().key).map(Plan::into_owned);
        match plan.and_then(|plan| self.core().job.peer(plan.rank).map(|_| plan)) {
            Ok(plan) => {
                let route = Route::new(&plan, self.core());
                Ok(body.persist(Persistent { route, task: Task::Operation(plan) }))
            }
            Err(error) => self.hand_out(Request(Some(body)), Err(error)),
        }
    }

    /// A request that does as [`Self::request_flush`] at each [`Self::start`].
    pub fn persistent_flush(&mut self) -> Request {
        self.persistent_task(Opcode::Flush, Task::Flush)
    }

    pub(crate) fn persistent_barrier(&mut self, barriers: &Barriers) -> Request {
        self.persistent_task(Opcode::Barrier, Task::Barrier(barriers.clone()))
    }

    fn persistent_task(&mut self, opcode: Opcode, task: Task) -> Request {
        self.take_body(Subject::bare(opcode, true))
            .persist(Persistent { route: Route::General, task })
    }

    /// Starts a persistent request of this context, waiting for room as [`Self::post`] does. It must
    /// be inactive, and stays so after an error.
    #[inline(always)]
    pub fn start(&mut self, request: &mut Request) -> Result<()> {
        self.start_by::<false>(request, Manner::Wait)
    }

    /// As [`Self::start`], but refuses with [`Error::WouldBlock`] if there is no room.
    #[inline(always)]
    pub fn try_start(&mut self, request: &mut Request) -> Result<()> {
        self.start_by::<false>(request, Manner::Refuse)
    }

    #[inline(always)]
    fn start_by<const BATCH: bool>(&mut self, request: &mut Request, manner: Manner) -> Result<()> {
        if let Some(body) = request.0.as_deref()
            && let Some(persistent) = body.persistent.as_deref()
            && self.owns(body)
            && !body.slot.is_active()
        {
            if self.follow::<BATCH>(&persistent.route, &body.slot).is_some() {
                return Ok(());
            }
            std::hint::cold_path();
            return self.start_task(request, manner);
        }
        Err(why_not_started(request))
    }

    #[inline(never)]
    fn start_task(&mut self, request: &mut Request, manner: Manner) -> Result<()> {
        match request.persistent() {
            Some((_, Persistent { task: Task::Operation(_), .. })) if self.gate.is_watched() => {
                self.start_watched(request, manner)
            }
            Some((body, Persistent { task: Task::Operation(plan), .. })) => {
                self.start_plan(plan, body, manner)
            }
            Some((_, Persistent { task: Task::Barrier(barriers), .. })) => {
                let barriers = barriers.clone();
                self.await_barrier(request, &barriers)
            }
            _ => {
                self.await_flush(request);
                Ok(())
            }
        }
    }

    pub(super) fn start_plan(
        &mut self,
        plan: &Plan<'_>,
        body: &Body,
        manner: Manner,
    ) -> Result<()> {
        body.slot.activate();
        self.take(&mut plan.again(), manner).inspect_err(|_| body.slot.deactivate())
    }
}

impl Request {
    fn persistent(&self) -> Option<(&Body, &Persistent)> {
        let body = self.0.as_deref()?;
        Some((body, body.persistent.as_deref()?))
    }

    pub(super) fn persistent_operation(&self) -> Option<(&Body, &Route, &Plan<'static>)> {
        let (body, Persistent { route, task: Task::Operation(plan) }) = self.persistent()? else {
            return None;
        };
        Some((body, route, plan))
    }
}

impl Batch<'_> {
    /// As [`Context::start`].
    #[inline(always)]
    pub fn start(&mut self, request: &mut Request) -> Result<()> {
        self.0.start_by::<true>(request, Manner::Wait)
    }

    /// As [`Context::try_start`].
    #[inline(always)]
    pub fn try_start(&mut self, request: &mut Request) -> Result<()> {
        self.0.start_by::<true>(request, Manner::Refuse)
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
