//! The one word that sends a context's posts off the express path.
//!
//! It holds the engine's key while all is well. A flag makes it differ from every pass, and in a
//! forked child it reads as zero.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Result;
use crate::engine::fork_sentinel;
use crate::memory::Word;
use crate::sync::{Mutex, lock};

/// Set by the service thread: a rank is gone, or a connection's far end has failed.
pub(super) const NEWS: u64 = 1;
/// Some connection holds work that later operations must not pass.
pub(super) const HELD: u64 = 2;

pub(super) struct Gate(Word);

impl Gate {
    #[inline(always)]
    pub(super) fn load(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(super) fn set(&self, flag: u64, is_on: bool) {
        if (self.load() & flag != 0) != is_on {
            // Clearing acquires what `Gates::alert` announced.
            let _ = if is_on {
                self.0.fetch_or(flag, Relaxed)
            } else {
                self.0.fetch_and(!flag, Acquire)
            };
        }
    }
}

/// The gates of an engine's contexts.
#[derive(Default)]
pub(crate) struct Gates(Mutex<BTreeMap<u64, Word>>);

impl Gates {
    pub(super) fn add(&self, context: u64, key: u64) -> Result<Gate> {
        let word = fork_sentinel(key | NEWS)?;
        lock(&self.0).insert(context, word.clone());
        Ok(Gate(word))
    }

    pub(super) fn remove(&self, context: u64) {
        lock(&self.0).remove(&context);
    }

    pub(crate) fn alert(&self) {
        for gate in lock(&self.0).values() {
            gate.fetch_or(NEWS, Release);
        }
    }
}

#[cfg(tagwire_loom)]
mod models {
    use std::sync::Arc;

    use super::*;
    use crate::sync::{AtomicBool, check};

    const KEY: u64 = 0x80;

    #[test]
    fn news_is_seen_or_stays_flagged() {
        check(|| {
            let (gates, news) = <(Arc<Gates>, Arc<AtomicBool>)>::default();
            let (gate, told) = (gates.add(0, KEY).unwrap(), news.clone());
            let service = loom::thread::spawn(move || {
                told.store(true, Relaxed);
                gates.alert();
            });
            // As `Context::take_news` does.
            gate.set(NEWS, false);
            let is_seen = news.load(Relaxed);
            gate.set(HELD, true);
            service.join().unwrap();
            assert!(gate.load() == KEY | HELD | NEWS || is_seen && gate.load() == KEY | HELD);
        });
    }
}
