//! The calls that start an operation and return its request.

use super::post::Manner;
use super::{Batch, Context, Poster};
use crate::operation::Description;
use crate::request::{Body, REQUEST, Subject, Table};
use crate::{Error, MAX_COPIED, Operation, Request, Result};

impl Context {
    /// As [`Self::post`], with a request as the operation's local completion. It ends when the local
    /// buffer is the caller's again and any result has come; only a flush proves arrival.
    #[inline(always)]
    pub fn request(&mut self, operation: impl Operation) -> Result<Request> {
        self.request_by::<false>(operation, Manner::Wait)
    }

    /// As [`Self::try_post`], with a request as in [`Self::request`].
    #[inline(always)]
    pub fn try_request(&mut self, operation: impl Operation) -> Result<Request> {
        self.request_by::<false>(operation, Manner::Refuse)
    }

    #[inline(always)]
    fn request_by<const BATCH: bool>(
        &mut self,
        mut operation: impl Operation,
        manner: Manner,
    ) -> Result<Request> {
        let body = self.body_for(&mut operation, false)?;
        let fits = manner == Manner::Wait || operation.borrowed_length() <= MAX_COPIED;
        if fits && operation.express::<BATCH>(self) {
            return Ok(Request(Some(body)));
        }
        std::hint::cold_path();
        self.request_described(body, &operation.describe(), manner)
    }

    #[inline(never)]
    fn request_described(
        &mut self,
        body: Box<Body>,
        description: &Description<'_>,
        manner: Manner,
    ) -> Result<Request> {
        let mut request = Request(Some(body));
        let posted = match self.gate.is_watched() {
            true => self.post_watched(description, manner, &mut request),
            false => self.post_unwatched(description, manner),
        };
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
    pub(super) fn body_for(
        &mut self,
        operation: &mut impl Operation,
        is_persistent: bool,
    ) -> Result<Box<Body>> {
        if operation.labels().completion.is_some() {
            return Err(Error::Misuse("an operation with `on_completion` cannot have a request"));
        }
        let body = self.take_body(Subject::of(&operation.describe(), is_persistent));
        operation.labels().completion = Some((REQUEST, body.number));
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
        self.0.request_by::<true>(operation, Manner::Wait)
    }

    /// As [`Context::try_request`].
    #[inline(always)]
    pub fn try_request(&mut self, operation: impl Operation) -> Result<Request> {
        self.0.request_by::<true>(operation, Manner::Refuse)
    }
}

impl Poster<'_> {
    /// As [`Self::post`], with a request as in [`Context::request`].
    #[inline]
    pub fn request(&mut self, mut operation: impl Operation) -> Result<Request> {
        let body = self.0.body_for(&mut operation, false)?;
        self.0.request_described(body, &operation.describe(), Manner::Queue)
    }
}
