//! The hooks for tools. While one watches, a flag in the gate sends every post and poll here, so
//! they cost an unwatched one nothing.

mod posts;
mod stalls;

use std::collections::VecDeque;

use super::{Context, Flush};
use crate::tool::Span;
use crate::{Opcode, Rank, Request, Result};

/// The operations whose end tools have yet to hear of.
#[derive(Default)]
pub(super) struct Watch {
    /// The connections that have some.
    ranks: Vec<Rank>,
    flushes: VecDeque<(Flush, Span)>,
}

impl Context {
    #[inline(always)]
    fn span(&self, operation: Opcode) -> Span {
        let mut span = self.core().span(operation);
        span.context = Some(self.resources.number);
        span
    }

    #[inline(always)]
    fn begin(&self, span: &mut Span, request: &mut Request) {
        let request = (!request.is_null()).then_some(request);
        self.core().begin(&self.resources.source, span, request);
    }

    /// Begins a flush or a barrier, if anyone watches.
    #[inline]
    pub(super) fn begin_bare(&self, operation: Opcode, request: &mut Request) -> Option<Span> {
        self.gate.is_watched().then(|| {
            let mut span = self.span(operation);
            self.begin(&mut span, request);
            span
        })
    }

    pub(super) fn watch_flush(&mut self, flush: Flush, request: &mut Request) {
        if let Some(span) = self.begin_bare(Opcode::Flush, request) {
            self.watch.flushes.push_back((flush, span));
        }
    }

    /// An operation that has ended when its call returns.
    pub(super) fn watch_call<T>(
        &mut self,
        (operation, rank, length): (Opcode, Rank, usize),
        call: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut span = self.span(operation);
        (span.rank, span.length) = (Some(rank), length);
        self.begin(&mut span, &mut Request::default());
        let outcome = call(self);
        self.core().finish(&self.resources.source, &span, outcome.is_err());
        outcome
    }

    pub(super) fn watch_poll(&mut self, count: usize) {
        let tally = &self.resources.source.tally;
        tally.context_polls.add(1);
        tally.context_empty_polls.add((count == 0).into());
        self.report_endings();
    }

    /// Raises the completions of all that has ended.
    pub(super) fn report_endings(&mut self) {
        let resources = &self.resources;
        let finish = |span: &Span, failed| resources.core.finish(&resources.source, span, failed);
        self.watch.ranks.retain(|&rank| {
            self.connections[rank].as_mut().is_some_and(|peer| peer.report_endings(finish))
        });
        while let Some(&(flush, span)) = self.watch.flushes.front()
            && (self.has_finished(flush) || self.is_closing)
        {
            // A flush's request may have taken the failure already.
            let failure = resources.local.awaited.unseen_failure().or(resources.failure.clone());
            finish(&span, failure.is_some() || !self.has_finished(flush));
            self.watch.flushes.pop_front();
        }
    }

    /// As the context is dropped. Nobody will see its barriers end.
    pub(super) fn report_last_endings(&mut self) {
        self.report_endings();
        for span in self.resources.local.awaited.barrier_spans() {
            self.core().finish(&self.resources.source, span, true);
        }
    }

    /// Once nobody watches, nothing would ever report them.
    pub(super) fn forget_watched(&mut self) {
        for rank in std::mem::take(&mut self.watch).ranks {
            self.connection(rank).0.forget_watched();
        }
    }
}
