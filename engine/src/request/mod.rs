//! Requests: handles on single operations.
//!
//! A context keeps a [`Table`] of slots. An operation ends by writing to its slot, and touches
//! nothing else. The handle owns a [`Body`], which holds the rest, attributes included. Bodies move
//! between handles and their table, so reusing one takes no allocation and no count of references.

mod attribute;
mod body;
mod kind;
mod slot;
mod status;
mod table;
mod wait;

use std::fmt;

pub use attribute::Key;
pub(crate) use body::Body;
pub use kind::{Class, Fields, Kind, Opcode};
pub(crate) use slot::{Failure, Slot};
pub use status::Status;
pub(crate) use status::Subject;
pub(crate) use table::Table;

use crate::{Error, Target};

/// The completion target of an operation that has a request. Its user data is the slot's number.
pub(crate) const REQUEST: Target = Target::MAX - 1;

/// A handle on one operation, flush or barrier.
///
/// The test or wait that finds it ended *retires* it, and gives its [`Status`]. It is then null, as
/// the default request is, or if it is persistent, ready to be started again. Only its context's
/// progress ends it, so give that context to the wait, unless another thread drives it.
///
/// Dropping it cancels nothing. It may be sent to another thread, and may outlive its context.
///
/// ```
/// # use tagwire::{Atomic, Engine, Opcode};
/// # let engine = Engine::start()?;
/// # let (mut context, region) = (engine.context()?, engine.allocate(8)?);
/// # let peer = engine.import(region.handle())?;
/// let mut request = context.request(Atomic::fetch_add(peer.at(0), 1))?;
/// let status = request.wait(&mut context)?;
/// status.result()?;
/// assert_eq!((status.kind().opcode(), status.value()), (Opcode::FetchAdd, Some(0)));
/// assert!(request.is_null());
/// # Ok::<(), tagwire::Error>(())
/// ```
#[derive(Default)]
#[repr(transparent)]
#[must_use = "only a test or a wait tells how the operation ended"]
pub struct Request(pub(crate) Option<Box<Body>>);

impl Request {
    const NULL: Error = Error::Misuse("the request is null");
    const INACTIVE: Error = Error::Misuse("the request is null, or has not been started");

    /// What it stands for. None if it is null.
    #[inline]
    pub fn kind(&self) -> Option<Kind> {
        self.0.as_ref().map(|body| body.subject.kind)
    }

    /// Marks it as under way, and returns its slot's number.
    pub(crate) fn activate(&self) -> Option<u64> {
        self.0.as_ref().inspect(|body| body.slot.activate()).map(|body| body.number)
    }

    /// Whether it stands for nothing.
    #[inline]
    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }

    /// Whether it has been started and not yet retired. Tests and waits on sets skip all others.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.0.as_ref().is_some_and(|body| body.slot.is_active())
    }
}

impl Drop for Request {
    #[inline]
    fn drop(&mut self) {
        if let Some(body) = self.0.take() {
            body.abandon();
        }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("kind", &self.kind())
            .field("is_active", &self.is_active())
            .finish()
    }
}
