//! Posts while a tool watches.

use crate::context::check::{Checked, check_fully};
use crate::context::connection::Way;
use crate::context::submit::IfFull;
use crate::operation::Op;
use crate::request::Subject;
use crate::tool::Span;
use crate::transport::Then;
use crate::{Context, Request, Result};

impl Context {
    #[inline(never)]
    pub(in crate::context) fn submit_watched(
        &mut self,
        op: &Op<'_>,
        checked: &Checked<'_>,
        if_full: IfFull,
        request: Option<&mut Request>,
    ) -> Result<()> {
        let (subject, mut none) = (Subject::of(op, false), Request::default());
        let submit = |context: &mut Self, _: &Request| context.submit_checked(checked, if_full);
        let posting = self.describe(&subject, checked)?;
        self.watch_post(posting, if_full, request.unwrap_or(&mut none), submit)
    }

    /// Starts a persistent request, whose operation is its own.
    #[inline(never)]
    pub(in crate::context) fn start_watched(
        &mut self,
        request: &mut Request,
        if_full: IfFull,
    ) -> Result<()> {
        let Some((body, op)) = request.persistent_operation() else { return Ok(()) };
        let posting = self.describe(&body.subject, op)?;
        self.watch_post(posting, if_full, request, |context, request| {
            request
                .persistent_operation()
                .map_or(Ok(()), |(body, op)| context.start_checked(op, body, if_full))
        })
    }

    /// A get or an atomic that the caller waits for.
    #[inline(never)]
    pub(in crate::context) fn fetch_watched(&mut self, op: &Op<'_>) -> Result<()> {
        let (checked, subject) = (check_fully(op, self.resources.key)?, Subject::of(op, false));
        let (_, way) = self.describe(&subject, &checked)?;
        self.watch_call((subject.kind.opcode(), subject.rank, subject.length), |context| {
            let outcome = context.fetch_and_wait(op);
            let (connection, resources) = context.connection(subject.rank);
            connection.count_transfer(way, resources);
            outcome
        })
    }

    #[inline(always)]
    fn describe(&mut self, subject: &Subject, op: &Checked<'_>) -> Result<(Span, Way)> {
        self.core().job.peer(op.rank)?;
        let mut span = self.span(subject.kind.opcode());
        (span.rank, span.length, span.tag) = (Some(subject.rank), subject.length, subject.tag);
        span.target =
            if let Then::Notify(record, _) = op.step.then { Some(record.target) } else { None };
        Ok((span, self.connection(op.rank).0.way(op)))
    }

    /// A post that may wait is announced first, since it drives progress; one that may be refused, only
    /// once it has been accepted.
    #[inline(always)]
    fn watch_post(
        &mut self,
        (mut span, way): (Span, Way),
        if_full: IfFull,
        request: &mut Request,
        post: impl FnOnce(&mut Self, &Request) -> Result<()>,
    ) -> Result<()> {
        if if_full != IfFull::Refuse {
            self.begin(&mut span, request);
        }
        let outcome = post(self, request);
        match (&outcome, if_full) {
            (Ok(()), IfFull::Refuse) => self.begin(&mut span, request),
            (Err(_), IfFull::Wait | IfFull::Defer) => {
                self.core().finish(&self.resources.source, &span, true)
            }
            _ => {}
        }
        outcome?;
        let (connection, resources) = self.connection(way.rank);
        if connection.watch(&span, way, resources) {
            self.watch.ranks.push(way.rank);
        }
        Ok(())
    }
}
