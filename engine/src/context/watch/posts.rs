//! Posts while a tool watches.

use crate::context::connection::Way;
use crate::context::post::Manner;
use crate::memory::Exposed;
use crate::operation::plan::Plan;
use crate::operation::{Description, Width, WordOp};
use crate::request::Subject;
use crate::tool::Span;
use crate::{Context, MAX_COPIED, Opcode, Place, Request, Result, Target};

impl Context {
    /// `request` is null if the operation has none.
    #[inline(never)]
    pub(in crate::context) fn post_watched(
        &mut self,
        description: &Description<'_>,
        manner: Manner,
        request: &mut Request,
    ) -> Result<()> {
        let subject = Subject::of(description, false);
        let mut span = self.span_of(&subject, description.target());
        let fits = manner == Manner::Wait || description.borrowed_length() <= MAX_COPIED;
        let express = |context: &mut Self| match context.is_batching {
            true => description.express::<true>(context),
            false => description.express::<false>(context),
        };
        if manner != Manner::Queue && fits && self.unwatched(express) {
            self.begin(&mut span, request);
            let way = self.connection(subject.rank).0.express_way(description);
            self.watch_accepted(&span, way, true);
            return Ok(());
        }
        let mut plan = Plan::empty(subject.rank);
        self.plan(&mut plan, description, manner)?;
        let way = self.way(&plan)?;
        self.watch_post((span, way), manner, request, |context, _| {
            context.take(&mut plan, manner).map(|()| false)
        })
    }

    /// Starts a persistent request, whose plan and route are its own.
    #[inline(never)]
    pub(in crate::context) fn start_watched(
        &mut self,
        request: &mut Request,
        manner: Manner,
    ) -> Result<()> {
        let Some((body, _, plan)) = request.persistent_operation() else { return Ok(()) };
        let span = self.span_of(&body.subject, plan.notice.map(|record| record.target));
        let posting = (span, self.way(plan)?);
        self.watch_post(posting, manner, request, |context, request| {
            let Some((body, route, plan)) = request.persistent_operation() else {
                return Ok(false);
            };
            let express = |context: &mut Self| match context.is_batching {
                true => context.follow::<true>(route, &body.slot),
                false => context.follow::<false>(route, &body.slot),
            };
            match context.unwatched(express) {
                Some(()) => Ok(true),
                None => context.start_plan(plan, body, manner).map(|()| false),
            }
        })
    }

    /// A get, or with `op` an atomic, that the caller waits for.
    #[inline(never)]
    pub(in crate::context) fn fetch_watched(
        &mut self,
        place: Place<'_>,
        op: Option<(WordOp, Width)>,
        buffer: Exposed<'_>,
    ) -> Result<()> {
        let (rank, length) = (place.remote.rank, op.map_or(buffer.len(), |op| op.1 as usize));
        match op {
            Some((op, width)) => place.check_word(self.core().key, width, op.right())?,
            None => place.check(self.core().key, length, crate::Rights::READ)?,
        }
        let operation = op.map_or(Opcode::Get, |(op, _)| Opcode::of_atomic(op));
        self.watch_call((operation, rank, length), |context| {
            let mapped = context.unwatched(|context| match op {
                None => context.get_mapped(place, buffer),
                Some((op, width)) => context
                    .atomic_mapped(place, op, width)
                    .map(|value| buffer.copy_from(value.to_ne_bytes()[..].into())),
            });
            let outcome = mapped.map_or_else(|| context.fetch_far(place, op, (buffer, None)), Ok);
            if op.is_none() && length > 0 {
                let (connection, resources) = context.connection(rank);
                connection.count_blocking_get(place.remote, length, resources);
            }
            outcome
        })
    }

    #[inline(always)]
    fn span_of(&self, subject: &Subject, target: Option<Target>) -> Span {
        let mut span = self.span(subject.kind.opcode());
        (span.rank, span.length) = (Some(subject.rank), subject.length);
        (span.tag, span.target) = (subject.tag, target);
        span
    }

    fn way(&mut self, plan: &Plan<'_>) -> Result<Way> {
        self.core().job.peer(plan.rank)?;
        Ok(self.connection(plan.rank).0.way(plan))
    }

    /// `post` returns whether it took the express path. One that may wait is announced first, since it
    /// drives progress; one that may be refused, only once it has been accepted.
    #[inline(always)]
    fn watch_post(
        &mut self,
        (mut span, way): (Span, Way),
        manner: Manner,
        request: &mut Request,
        post: impl FnOnce(&mut Self, &Request) -> Result<bool>,
    ) -> Result<()> {
        if manner != Manner::Refuse {
            self.begin(&mut span, request);
        }
        let outcome = post(self, request);
        match (&outcome, manner) {
            (Ok(_), Manner::Refuse) => self.begin(&mut span, request),
            (Err(_), Manner::Wait | Manner::Queue) => {
                self.core().finish(&self.resources.source, &span, true);
            }
            _ => {}
        }
        self.watch_accepted(&span, way, outcome?);
        Ok(())
    }

    #[inline(always)]
    fn watch_accepted(&mut self, span: &Span, way: Way, is_express: bool) {
        let has_rung = is_express && way.uses_nic && !self.is_batching;
        self.resources.source.tally.doorbells.add(has_rung.into());
        let (connection, resources) = self.connection(way.rank);
        if connection.watch(span, way, resources) {
            self.watch.ranks.push(way.rank);
        }
    }
}
