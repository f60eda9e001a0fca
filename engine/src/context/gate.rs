//! The word that turns away a post's first attempt.
//!
//! It holds the engine's key while all is well. A flag makes it differ from every pass, and in a
//! forked child it reads as zero.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Result;
use crate::memory::{Memory, Words};
use crate::sync::{Mutex, lock};

/// Set by the service thread: a rank is gone, or a connection's far end has failed.
pub(super) const NEWS: u64 = 1;
/// Only in the word for the CPU: some connection on this node holds work that loads and stores must not pass.
pub(super) const HELD: u64 = 2;

/// A tool watches posts and polls.
pub(super) const WATCHED: u64 = 4;
/// In its place for the engine's own contexts. Their connections count their doorbells.
pub(super) const COUNTED: u64 = 8;

/// The word, and a copy of it for mapped regions. A work request looks at its own connection anyway.
#[derive(Clone)]
pub(super) struct Gate(Words<2>);

impl Gate {
    #[inline(always)]
    pub(super) fn load(&self) -> u64 {
        self.0[0].load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn load_for_cpu(&self) -> u64 {
        self.0[1].load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn is_watched(&self) -> bool {
        self.load() & WATCHED != 0
    }

    #[inline]
    pub(super) fn set_held(&self, is_held: bool) {
        if (self.load_for_cpu() & HELD != 0) != is_held {
            self.0[1].fetch_xor(HELD, Relaxed);
        }
    }

    /// The word for the CPU goes first, so that it never has news that the other will not show.
    pub(super) fn raise(&self, flag: u64) {
        self.0.iter().rev().for_each(|word| _ = word.fetch_or(flag, Release));
    }

    /// It acquires what was announced with the flag. The word for the CPU goes last, for the same reason.
    pub(super) fn clear(&self, flag: u64) {
        self.0[0].fetch_and(!flag, Acquire);
        self.0[1].fetch_and(!flag, Acquire);
    }
}

/// The gates of an engine's contexts.
#[derive(Default)]
pub(crate) struct Gates(Mutex<All>);

#[derive(Default)]
struct All {
    /// Each with the flag that it has while a tool watches.
    words: BTreeMap<u64, (Gate, u64)>,
    is_watched: bool,
}

impl Gates {
    pub(super) fn add(&self, context: u64, key: u64, is_visible: bool) -> Result<Gate> {
        let gate = Gate(Words::of(&Arc::new(Memory::wiped_on_fork(size_of::<[u64; 2]>())?)));
        let (mut all, flag) = (lock(&self.0), if is_visible { WATCHED } else { COUNTED });
        gate.raise(key | NEWS | if all.is_watched { flag } else { 0 });
        all.words.insert(context, (gate.clone(), flag));
        Ok(gate)
    }

    pub(super) fn remove(&self, context: u64) {
        lock(&self.0).words.remove(&context);
    }

    pub(crate) fn alert(&self) {
        for (gate, _) in lock(&self.0).words.values() {
            gate.raise(NEWS);
        }
    }

    pub(crate) fn watch(&self, is_watched: bool) {
        let mut all = lock(&self.0);
        all.is_watched = is_watched;
        for (gate, flag) in all.words.values() {
            if is_watched {
                gate.raise(*flag);
            } else {
                gate.clear(*flag);
                // The context has operations to forget.
                gate.raise(NEWS);
            }
        }
    }
}

#[cfg(tagwire_loom)]
mod models {
    use super::*;
    use crate::sync::{AtomicBool, check};

    const KEY: u64 = 0x80;

    #[test]
    fn news_is_seen_or_stays_flagged() {
        check(|| {
            let (gates, news) = <(Arc<Gates>, Arc<AtomicBool>)>::default();
            let (gate, told) = (gates.add(0, KEY, true).unwrap(), news.clone());
            let service = loom::thread::spawn(move || {
                told.store(true, Relaxed);
                gates.alert();
            });
            // As `Context::take_news` does.
            gate.clear(NEWS);
            let is_seen = news.load(Relaxed);
            gate.set_held(true);
            service.join().unwrap();
            let words = (gate.load(), gate.load_for_cpu());
            assert!(is_seen || words == (KEY | NEWS, KEY | HELD | NEWS));
            // Otherwise nothing would ever clear it.
            assert!(words.1 & NEWS == 0 || words.0 & NEWS != 0);
        });
    }
}
