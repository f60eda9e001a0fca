//! Steps that a handler posts.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::sync::mpsc::{self, Receiver};

use tagwire::{Context, Put, Result};

use super::ends::{Ends, Posted, call};
use super::program::LOCAL_RELAY;
use super::stage::SCRATCH;

thread_local! {
    /// By thread. A handler must be `Send`, so it cannot hold these itself.
    static ENDS: RefCell<BTreeMap<usize, Weak<Ends>>> = RefCell::default();
}

pub struct Relay(Receiver<Vec<Posted>>);

impl Relay {
    pub fn new(context: &mut Context, ends: &Rc<Ends>) -> Result<Self> {
        let (thread, (report, reports)) = (ends.thread, mpsc::channel());
        ENDS.with_borrow_mut(|all| all.insert(thread, Rc::downgrade(ends)));
        context.handler(LOCAL_RELAY, move |poster, event| {
            let Some(ends) = ENDS.with_borrow(|all| all[&thread].upgrade()) else { return };
            let (start, count) = (event.user_data as usize, event.tag as usize);
            let post = |index| {
                ends.post(index, |bytes, own| call!(poster.post(ends.build(index, bytes, own))))
            };
            let _ = report.send((start..start + count).map(post).collect());
        })?;
        Ok(Self(reports))
    }

    /// Posts a put whose end, good or bad, has the handler post these steps.
    pub fn start(&self, context: &mut Context, ends: &Ends, steps: Range<usize>) -> Result<()> {
        let put = Put::new(ends.peers[ends.engine.rank()].words.at(SCRATCH), &[1; 8]);
        context.post(put.tag(steps.len() as u64).on_completion(LOCAL_RELAY, steps.start as u64))
    }

    pub fn take_outcomes(&self) -> Option<Vec<Posted>> {
        self.0.try_recv().ok()
    }
}
