//! An operation as tools see it, from its post to its completion.

use std::time::Duration;

use super::EventSource;
use crate::engine::Core;
use crate::process::lock;
use crate::tool::{Detail, EventType, Safety};
use crate::{Error, Opcode, Rank, Request, Result, Target};

#[derive(Clone, Copy)]
pub(crate) struct Span {
    id: u64,
    operation: Opcode,
    pub rank: Option<Rank>,
    pub length: usize,
    pub tag: u64,
    pub target: Option<Target>,
    pub context: Option<u64>,
    /// None if nobody wanted its events then.
    began: Option<u64>,
}

impl Core {
    /// Notes the time. Nothing is counted until [`Self::begin`].
    #[inline(always)]
    pub(crate) fn span(&self, operation: Opcode) -> Span {
        let is_timed = self.hub.wants(EventType::POST) || self.hub.wants(EventType::COMPLETION);
        let (id, rank, length, tag, target, context) = Default::default();
        let began = is_timed.then(|| self.ticks());
        Span { id, operation, rank, length, tag, target, context, began }
    }

    #[inline(always)]
    pub(crate) fn begin(
        &self,
        source: &EventSource,
        span: &mut Span,
        request: Option<&mut Request>,
    ) {
        span.id = source.next_span();
        let Span { id, operation, rank, length, tag, target, context, began } = *span;
        source.tally.operations[operation as usize].add(1);
        source.tally.bytes[operation as usize].add(length as u64);
        if self.hub.wants(EventType::POST) {
            let post = Detail::Post { id, operation, rank, length, tag, target, context };
            let timestamp = began.unwrap_or_else(|| self.ticks());
            self.deliver(source, &post, timestamp, Safety::Restricted, request);
        }
    }

    #[inline(always)]
    pub(crate) fn finish(&self, source: &EventSource, span: &Span, failed: bool) {
        source.tally.failed_operations.add(failed.into());
        if self.hub.wants(EventType::COMPLETION) {
            let (Span { id, operation, rank, length, tag, began, .. }, now) = (*span, self.ticks());
            let duration = began.map(|began| Duration::from_nanos(now.saturating_sub(began)));
            let end = Detail::Completion { id, operation, rank, length, tag, duration, failed };
            self.deliver(source, &end, now, Safety::Restricted, None);
        }
    }

    /// One call of a blocking barrier or allgather. Its caller keeps others out.
    #[cold]
    pub(crate) fn watch_collective<T>(
        &self,
        (operation, length): (Opcode, usize),
        call: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (source, resumed) = (self.hub.engine_source(), lock(&self.hub.collective).take());
        let span = resumed.unwrap_or_else(|| {
            let mut span = Span { length, ..self.span(operation) };
            self.begin(source, &mut span, None);
            span
        });
        let outcome = call();
        match &outcome {
            Err(Error::TimedOut | Error::Woken) => *lock(&self.hub.collective) = Some(span),
            outcome => self.finish(source, &span, outcome.is_err()),
        }
        outcome
    }
}
