//! Values that libraries and tools hang on requests, and their destructors.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{Body, Request, Status};
use crate::completion::run_guarded;
use crate::engine::Core;
use crate::{Error, Refused, Result};

/// Names one attribute of any request, and holds the destructor of its values. A clone is the same
/// key. Values that have been set outlive the key.
///
/// ```
/// # use tagwire::{Engine, Key, Put, Region};
/// # let engine = Engine::start()?;
/// # let (mut context, region) = (engine.context()?, engine.allocate(4096)?);
/// # let peer = engine.import(region.handle())?;
/// let (pool, free) = std::sync::mpsc::channel();
/// let staging = Key::new(move |buffer: Region, _status| _ = pool.send(buffer));
///
/// let buffer = engine.allocate(4096)?;
/// let mut request = context.request(Put::new(peer.at(0), &buffer))?;
/// request.set_attribute(&staging, buffer)?;
/// request.wait(&mut context)?.result()?;
/// assert!(free.try_recv().is_ok());
/// # Ok::<(), tagwire::Error>(())
/// ```
pub struct Key<T>(Arc<Destructor<T>>);

type Destructor<T> = dyn Fn(T, Option<&Status>) + Send + Sync;

impl<T: Send + 'static> Key<T> {
    /// A new key. `destructor` gets each value exactly once, and never while the request's
    /// operation is under way. It gets the status too if it runs because that operation has ended.
    ///
    /// Like a handler it may not block, and its panic is reported by a later wait or progress call.
    pub fn new(destructor: impl Fn(T, Option<&Status>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(destructor))
    }
}

impl<T> Key<T> {
    /// Each value holds its key, so no other key can have this address meanwhile.
    fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({:#x})", self.identity())
    }
}

trait Value: Any + Send {
    fn destroy(self: Box<Self>, status: Option<&Status>);
}

struct Keyed<T>(Key<T>, T);

impl<T: Send + 'static> Value for Keyed<T> {
    fn destroy(self: Box<Self>, status: Option<&Status>) {
        let Self(key, value) = *self;
        key.0(value, status);
    }
}

struct Attribute {
    /// None once it has been replaced or deleted, and only awaits the operation's end.
    key: Option<usize>,
    value: Box<dyn Value>,
}

impl Attribute {
    fn is_due(&self, keeps_current: bool) -> bool {
        !keeps_current || self.key.is_none()
    }
}

/// In the order in which they were set.
#[derive(Default)]
pub(super) struct Attributes(Vec<Attribute>);

impl Attributes {
    pub(super) fn has_due(&self, keeps_current: bool) -> bool {
        self.0.iter().any(|attribute| attribute.is_due(keeps_current))
    }

    /// Returns whether any is left.
    pub(super) fn destroy(
        &mut self,
        keeps_current: bool,
        status: Option<&Status>,
        core: &Core,
    ) -> bool {
        for attribute in self.0.extract_if(.., |attribute| attribute.is_due(keeps_current)) {
            if let Err(message) = run_guarded(|| attribute.value.destroy(status)) {
                core.job.notify(Error::DestructorPanicked { message });
            }
        }
        !self.0.is_empty()
    }

    fn position<T>(&self, key: &Key<T>) -> Option<usize> {
        self.0.iter().position(|attribute| attribute.key == Some(key.identity()))
    }
}

impl Request {
    /// Sets the value for `key`, after [deleting](Self::delete_attribute) the one that is there. It
    /// is refused if the request is null.
    ///
    /// The destructor runs in the test or wait that retires the request, or for a persistent one when
    /// it is dropped. If a request is dropped while under way, it runs in the context's progress
    /// once the operation has ended.
    pub fn set_attribute<T: Send + 'static>(
        &mut self,
        key: &Key<T>,
        value: T,
    ) -> Result<(), Refused<T>> {
        let Some(body) = &mut self.0 else { return Err(Refused { error: Self::NULL, value }) };
        body.delete(key);
        let value = Box::new(Keyed(key.clone(), value));
        let attributes = body.attributes.get_or_insert_default();
        attributes.0.push(Attribute { key: Some(key.identity()), value });
        body.review();
        Ok(())
    }

    /// The value for `key`, if one is set.
    pub fn attribute<T: Send + 'static>(&self, key: &Key<T>) -> Option<&T> {
        let attributes = self.0.as_ref()?.attributes.as_ref()?;
        let value: &dyn Any = &*attributes.0[attributes.position(key)?].value;
        value.downcast_ref().map(|Keyed(_, value)| value)
    }

    /// Removes the value for `key`, and returns whether there was one. Its destructor runs now,
    /// unless the operation is under way: then it runs when the request is retired.
    pub fn delete_attribute<T>(&mut self, key: &Key<T>) -> bool {
        self.0.as_mut().is_some_and(|body| body.delete(key))
    }
}

impl Body {
    fn delete<T>(&mut self, key: &Key<T>) -> bool {
        let Some(attributes) = &mut self.attributes else { return false };
        let Some(index) = attributes.position(key) else { return false };
        attributes.0[index].key = None;
        if self.slot.is_under_way() {
            self.review();
        } else {
            self.destroy_attributes(true, None);
        }
        true
    }
}
