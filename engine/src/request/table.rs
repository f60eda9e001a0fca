//! A context's requests: their slots, and the bodies that no handle holds.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::body::{Bodies, Body, Home};
use super::{Failure, Slot, Subject};
use crate::Context;
use crate::engine::Core;

/// It grows to the most requests that were ever alive at once.
#[derive(Default)]
pub(crate) struct Table {
    /// Zero until the first request.
    identity: usize,
    slots: Vec<Arc<Slot>>,
    spare: Spare,
    /// Those that were dropped while under way.
    orphans: Bodies,
    home: Option<Arc<Home>>,
    /// That home's flag, which every poll reads.
    has_returned: Arc<AtomicBool>,
}

/// A stack that is linked through its bodies, so it needs no check for room.
#[derive(Default)]
struct Spare(Option<Box<Body>>);

impl Spare {
    #[inline(always)]
    fn push(&mut self, body: Box<Body>) -> &Body {
        let rest = self.0.replace(body);
        let top = self.0.as_mut().expect("it was just put there");
        // It is None, but the compiler would look.
        std::mem::forget(std::mem::replace(&mut top.next, rest));
        top
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Box<Body>> {
        let next = self.0.as_mut()?.next.take();
        std::mem::replace(&mut self.0, next)
    }
}

impl Table {
    #[inline(always)]
    pub(crate) fn identity(&self) -> usize {
        self.identity
    }

    /// The caller sets the state of its slot.
    #[inline(always)]
    pub(crate) fn take(&mut self, core: &Arc<Core>, subject: Subject) -> Box<Body> {
        let mut body = self.spare.pop().unwrap_or_else(|| self.find_or_make(core));
        body.subject = subject;
        body
    }

    #[cold]
    #[inline(never)]
    fn find_or_make(&mut self, core: &Arc<Core>) -> Box<Body> {
        // A forked child must not take the lock. Its post is about to fail.
        if core.require_unforked().is_ok() {
            self.collect();
        }
        self.spare.pop().unwrap_or_else(|| {
            let home = self.home.get_or_insert_with(|| Home::new(core, self.has_returned.clone()));
            let body = Body::new(home, self.slots.len());
            self.identity = body.table;
            self.slots.push(body.slot.clone());
            body
        })
    }

    /// For a body with no attributes, whose operation is not under way.
    #[inline(always)]
    pub(crate) fn recycle(&mut self, body: Box<Body>) -> &Body {
        self.spare.push(body)
    }

    #[inline(always)]
    pub(crate) fn succeed(&self, number: u64, value: u64) {
        self.slots.get(number as usize).inspect(|slot| slot.succeed(value));
    }

    pub(crate) fn end(&self, number: u64, failure: Option<Arc<Failure>>) {
        let slot = &self.slots[number as usize];
        failure.map_or_else(|| slot.succeed(0), |failure| slot.fail(failure));
    }

    /// The dropped requests that have yet to end.
    #[inline(always)]
    pub(crate) fn orphans(&self) -> usize {
        self.orphans.len()
    }

    /// Whether any has been dropped since the last [`Self::reap`].
    #[inline(always)]
    pub(crate) fn has_returned(&self) -> bool {
        self.has_returned.load(Relaxed)
    }

    /// Runs the destructors of dropped requests that have ended. Returns how many there were.
    pub(crate) fn reap(&mut self) -> usize {
        self.collect();
        let before = self.orphans.len();
        for mut body in self.orphans.extract_if(.., |body| !body.slot.is_under_way()) {
            body.clear();
            self.spare.push(body);
        }
        before - self.orphans.len()
    }

    /// It runs no destructor, so a post may call it.
    fn collect(&mut self) {
        let Some(home) = self.home.as_ref().filter(|_| self.has_returned()) else { return };
        home.collect(|body| {
            if body.slot.is_active() {
                self.orphans.push(body);
            } else {
                self.spare.push(body);
            }
        });
    }
}

/// The context's connections have been closed by now, so the device uses no buffer.
impl Drop for Table {
    fn drop(&mut self) {
        let Some(home) = self.home.take() else { return };
        for slot in self.slots.iter().filter(|slot| slot.is_under_way()) {
            slot.fail(Failure::new(Context::DROPPED));
        }
        self.orphans.drain(..).chain(home.close()).for_each(|mut body| body.clear());
        // One by one, or a long stack would be dropped by as deep a recursion.
        while self.spare.pop().is_some() {}
    }
}
