//! The calls that start an operation and return its request.

use super::issue::Origin;
use super::submit::IfFull;
use super::{Batch, Context, Poster};
use crate::operation::Op;
use crate::request::{Body, REQUEST, Subject, Table};
use crate::{Error, Operation, Request, Result};

impl Context {
    /// As [`Self::post`], with a request as the operation's local completion. It ends when the local
    /// buffer is the caller's again and any result has come; only a flush proves arrival.
    #[inline(always)]
    pub fn request(&mut self, operation: impl Operation) -> Result<Request> {
        self.request_op(operation.op(), Origin::Call, IfFull::Wait)
    }

    /// As [`Self::try_post`], with a request as in [`Self::request`].
    #[inline(always)]
    pub fn try_request(&mut self, operation: impl Operation) -> Result<Request> {
        self.request_op(operation.op(), Origin::Call, IfFull::Refuse)
    }

    #[inline(always)]
    pub(super) fn request_op(
        &mut self,
        mut op: Op<'_>,
        origin: Origin,
        if_full: IfFull,
    ) -> Result<Request> {
        let body = self.body_for(&mut op, false)?;
        if self.may_attempt(&op, if_full) && self.attempt(&op, origin) {
            return Ok(Request(Some(body)));
        }
        std::hint::cold_path();
        self.submit_request(body, &{ op }, if_full)
    }

    #[inline(never)]
    fn submit_request(&mut self, body: Box<Body>, op: &Op<'_>, if_full: IfFull) -> Result<Request> {
        let mut request = Request(Some(body));
        let posted = self.submit(op, if_full, Some(&mut request));
        self.hand_out(request, posted)
    }

    #[inline(always)]
    pub(crate) fn requests(&mut self) -> &mut Table {
        &mut self.resources.local.requests
    }

    #[inline(always)]
    pub(crate) fn owns(&self, body: &Body) -> bool {
        body.table == self.resources.local.requests.identity()
    }

    #[inline(always)]
    pub(super) fn take_body(&mut self, subject: Subject) -> Box<Body> {
        self.resources.local.requests.take(&self.resources.core, subject)
    }

    /// Has the operation report its end to a new body.
    #[inline(always)]
    pub(super) fn body_for(&mut self, op: &mut Op<'_>, is_persistent: bool) -> Result<Box<Body>> {
        if op.options.completion.is_some() {
            return Err(Error::Misuse("an operation with `on_completion` cannot have a request"));
        }
        let body = self.take_body(Subject::of(op, is_persistent));
        op.options.completion = Some((REQUEST, body.number));
        body.slot.activate();
        Ok(body)
    }

    /// The request, if its operation was accepted. A post that fails leaves no ending behind.
    #[inline]
    pub(super) fn hand_out(&mut self, mut request: Request, posted: Result<()>) -> Result<Request> {
        if let Some(mut body) = request.0.take_if(|_| posted.is_err()) {
            body.slot.deactivate();
            // A tool may have set attributes.
            body.clear();
            self.requests().recycle(body);
        }
        posted.map(|()| request)
    }
}

impl Batch<'_> {
    /// As [`Context::request`].
    #[inline(always)]
    pub fn request(&mut self, operation: impl Operation) -> Result<Request> {
        self.0.request_op(operation.op(), Origin::Batch, IfFull::Wait)
    }

    /// As [`Context::try_request`].
    #[inline(always)]
    pub fn try_request(&mut self, operation: impl Operation) -> Result<Request> {
        self.0.request_op(operation.op(), Origin::Batch, IfFull::Refuse)
    }
}

impl Poster<'_> {
    /// As [`Self::post`], with a request as in [`Context::request`].
    #[inline(always)]
    pub fn request(&mut self, operation: impl Operation) -> Result<Request> {
        self.0.request_op(operation.op(), Origin::Handler, IfFull::Defer)
    }
}
