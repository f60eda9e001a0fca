//! What callbacks are given.

use super::{Call, Detail, EventType, Safety, Subscription, Value};
use crate::{Key, Kind, Refused, Request};

/// One event, for the length of a callback.
pub struct Event<'a> {
    pub(super) detail: &'a Detail,
    pub(super) timestamp: u64,
    pub(super) source: usize,
    pub(super) safety: Safety,
    pub(super) subscription: &'a Subscription,
    pub(super) request: Option<&'a mut Request>,
}

impl<'a> Event<'a> {
    /// Its fields, by name. A copy may be kept.
    #[inline]
    pub fn detail(&self) -> &'a Detail {
        self.detail
    }

    /// Its type.
    pub fn event_type(&self) -> &'static EventType {
        self.detail.event_type()
    }

    /// The field of this index in [`EventType::fields`], if there is one.
    pub fn field(&self, index: usize) -> Option<Value<'static>> {
        self.detail.field(index)
    }

    /// When it happened, in the ticks of its source's clock.
    #[inline]
    pub fn timestamp(&self) -> u64 {
        self.timestamp
    }

    /// The index of its source, for [`Tools::source`](super::Tools::source).
    #[inline]
    pub fn source(&self) -> usize {
        self.source
    }

    /// The level that this moment asks for. The callback may have been set for a stricter one.
    #[inline]
    pub fn safety(&self) -> Safety {
        self.safety
    }

    /// The registration that it is delivered to.
    pub fn registration(&self) -> &'a Subscription {
        self.subscription
    }

    /// For a post, the operation's request if it has one.
    pub fn request(&mut self) -> Option<PostedRequest<'_>> {
        self.request.as_deref_mut().map(PostedRequest)
    }
}

/// A request that its caller is about to get. A tool can hang attributes on it, but not retire it.
pub struct PostedRequest<'a>(&'a mut Request);

impl PostedRequest<'_> {
    /// As [`Request::kind`].
    pub fn kind(&self) -> Option<Kind> {
        self.0.kind()
    }

    /// As [`Request::set_attribute`].
    pub fn set_attribute<T: Send + 'static>(
        &mut self,
        key: &Key<T>,
        value: T,
    ) -> Result<(), Refused<T>> {
        match Call::SetAttribute.permit() {
            Ok(()) => self.0.set_attribute(key, value),
            Err(error) => Err(Refused { error, value }),
        }
    }

    /// As [`Request::attribute`]. A persistent request keeps its attributes from start to start.
    pub fn attribute<T: Send + 'static>(&self, key: &Key<T>) -> Option<&T> {
        self.0.attribute(key)
    }
}

/// Events that a registration had no callback safe enough for.
#[non_exhaustive]
pub struct Dropped<'a> {
    /// How many, since the last report for this source.
    pub count: u64,
    /// Whose they were.
    pub registration: &'a Subscription,
    /// The index of their source.
    pub source: usize,
    /// The level that this moment asks of the dropped handler.
    pub safety: Safety,
}
