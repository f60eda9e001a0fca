//! The calls that start an operation and return its request.

use super::{Batch, Context, Poster};
use crate::operation::Description;
use crate::request::{Body, REQUEST, Subject, Table};
use crate::{Error, MAX_COPIED, Operation, Request, Result};

type Post = fn(&mut Context, &Description<'_>) -> Result<()>;

impl Context {
    /// As [`Self::post`], with a request as the operation's local completion. It ends when the local
    /// buffer is the caller's again and any result has come; only a flush proves arrival.
    #[inline(always)]
    pub fn request(&mut self, operation: impl Operation) -> Result<Request> {
        self.request_by::<false>(operation, usize::MAX, Self::post_described)
    }

    /// As [`Self::try_post`], with a request as in [`Self::request`].
    #[inline(always)]
    pub fn try_request(&mut self, operation: impl Operation) -> Result<Request> {
        self.request_by::<false>(operation, MAX_COPIED, Self::try_described)
    }

    #[inline(always)]
    fn request_by<const BATCH: bool>(
        &mut self,
        mut operation: impl Operation,
        most_borrowed: usize,
        post: Post,
    ) -> Result<Request> {
        let body = self.body_for(&mut operation, false)?;
        if operation.borrowed_length() <= most_borrowed && operation.express::<BATCH>(self) {
            return Ok(Request(Some(body)));
        }
        std::hint::cold_path();
        self.request_described(body, &operation.describe(), post)
    }

    #[inline(never)]
    fn request_described(
        &mut self,
        body: Box<Body>,
        description: &Description<'_>,
        post: Post,
    ) -> Result<Request> {
        let posted = post(self, description);
        self.hand_out(body, posted)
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
    pub(super) fn hand_out(&mut self, body: Box<Body>, posted: Result<()>) -> Result<Request> {
        if let Err(error) = posted {
            self.requests().recycle(body).slot.deactivate();
            return Err(error);
        }
        Ok(Request(Some(body)))
    }
}

impl Batch<'_> {
    /// As [`Context::request`].
    #[inline(always)]
    pub fn request(&mut self, operation: impl Operation) -> Result<Request> {
        self.0.request_by::<true>(operation, usize::MAX, Context::post_described)
    }
}

impl Poster<'_> {
    /// As [`Self::post`], with a request as in [`Context::request`].
    #[inline]
    pub fn request(&mut self, mut operation: impl Operation) -> Result<Request> {
        let body = self.0.body_for(&mut operation, false)?;
        self.0.request_described(body, &operation.describe(), Context::post_or_queue)
    }
}
