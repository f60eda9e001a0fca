//! How the writer of a mapped ring wakes a reader that sleeps.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, Weak};

use crate::Rank;
use crate::process::{Waker, lock};

pub(crate) enum Sleeper {
    /// Each call wakes it, unless its rank is polling and it has muted them.
    Service(Waker),
    /// It polls unless it has asked to be woken, so other calls need no system call.
    Inbox(Arc<Waker>),
}

/// The wakers of other ranks' inboxes. Contexts share them, to spare descriptors.
#[derive(Default)]
pub(crate) struct Sleepers(Mutex<BTreeMap<(Rank, usize), Weak<Waker>>>);

impl Sleepers {
    pub(crate) fn inbox(&self, rank: Rank, inbox: usize, descriptor: OwnedFd) -> Sleeper {
        let mut all = lock(&self.0);
        let known = all.entry((rank, inbox)).or_default();
        let waker = known.upgrade().unwrap_or_else(|| Arc::new(descriptor.into()));
        *known = Arc::downgrade(&waker);
        Sleeper::Inbox(waker)
    }
}
