//! What a request's handle owns, and how that gets back to its context.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::attribute::Attributes;
use super::{Opcode, Request, Slot, Status, Subject};
use crate::context::Persistent;
use crate::engine::Core;
use crate::process::lock;

pub(crate) struct Body {
    pub slot: Arc<Slot>,
    /// The slot's place in its table.
    pub number: u64,
    pub subject: Subject,
    /// Its table's identity.
    pub table: usize,
    /// The same, plus [`PERSISTENT`] if it is that; or neither, if retiring it runs destructors. One
    /// comparison thus checks all three, and the attributes are never looked at.
    pub(super) pass: usize,
    /// How often a wait for any has chosen another request while this one was ready.
    pub(super) passed_over: u64,
    pub persistent: Option<Box<Persistent>>,
    pub(super) attributes: Option<Box<Attributes>>,
    pub(super) home: Arc<Home>,
    /// While it is spare.
    pub(super) next: Option<Box<Self>>,
}

/// They are boxes because they move whole between handles and lists.
pub(super) type Bodies = Vec<Box<Body>>;

/// The part of a table that its requests reach without the context.
pub(super) struct Home {
    pub core: Arc<Core>,
    /// None once the context is gone.
    returned: Mutex<Option<Bodies>>,
    has_returned: Arc<AtomicBool>,
}

pub(super) const PERSISTENT: usize = 1;
const NO_PASS: usize = usize::MAX;

impl Body {
    pub(super) fn new(home: &Arc<Home>, number: usize) -> Box<Self> {
        Box::new(Self {
            slot: Arc::default(),
            number: number as u64,
            subject: Subject::bare(Opcode::Flush, false),
            table: home.identity(),
            pass: home.identity(),
            passed_over: 0,
            persistent: None,
            attributes: None,
            home: home.clone(),
            next: None,
        })
    }

    /// Of an operation that has succeeded.
    #[inline(always)]
    pub(super) fn success(&self) -> Status {
        Status::new(&self.subject, self.slot.value(), None)
    }

    /// Brings the pass up to date.
    pub(super) fn review(&mut self) {
        let is_persistent = self.persistent.is_some();
        let has_due = self.attributes.as_ref().is_some_and(|all| all.has_due(is_persistent));
        self.pass =
            if has_due { NO_PASS } else { self.table + PERSISTENT * usize::from(is_persistent) };
    }

    pub(crate) fn persist(mut self: Box<Self>, persistent: Persistent) -> Request {
        self.persistent = Some(Box::new(persistent));
        self.slot.deactivate();
        self.review();
        Request(Some(self))
    }

    /// Runs the destructors of the values that were replaced or deleted, and unless `keeps_current`,
    /// of the others. The operation must not be under way.
    pub(super) fn destroy_attributes(&mut self, keeps_current: bool, status: Option<&Status>) {
        self.attributes
            .take_if(|attributes| !attributes.destroy(keeps_current, status, &self.home.core));
        self.review();
    }

    /// Makes it as good as new. The operation must not be under way.
    pub(crate) fn clear(&mut self) {
        let status = self.slot.take_status(self.subject, false);
        self.persistent = None;
        self.destroy_attributes(false, status.as_ref());
    }

    /// For a handle that lets go with no context at hand.
    #[inline(never)]
    pub(super) fn abandon(mut self: Box<Self>) {
        if self.home.core.require_unforked().is_err() {
            // The destructors are the parent's business, and so may the lock be.
            return std::mem::forget(self);
        }
        if !self.slot.is_under_way() {
            self.clear();
        }
        let home = self.home.clone();
        if let Some(mut homeless) = home.take_back(self) {
            homeless.clear();
        }
    }
}

impl Home {
    pub(super) fn new(core: &Arc<Core>, has_returned: Arc<AtomicBool>) -> Arc<Self> {
        let returned = Mutex::new(Some(Vec::new()));
        Arc::new(Self { core: core.clone(), returned, has_returned })
    }

    /// Unique while any of its bodies lives. It is even, and never zero.
    pub(super) fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Refuses once the context is gone, by when all its operations have ended.
    fn take_back(&self, body: Box<Body>) -> Option<Box<Body>> {
        let mut returned = lock(&self.returned);
        let Some(returned) = returned.as_mut() else { return Some(body) };
        returned.push(body);
        self.has_returned.store(true, Relaxed);
        None
    }

    pub(super) fn collect(&self, each: impl FnMut(Box<Body>)) {
        let mut returned = lock(&self.returned);
        self.has_returned.store(false, Relaxed);
        returned.iter_mut().flat_map(|returned| returned.drain(..)).for_each(each);
    }

    pub(super) fn close(&self) -> Bodies {
        lock(&self.returned).take().unwrap_or_default()
    }
}
