//! The one word that sends a context's posts off the express path.
//!
//! It holds the engine's key while all is well. A flag makes it differ from every pass, and in a
//! forked child it reads as zero.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Result;
use crate::engine::fork_sentinels;
use crate::memory::Word;
use crate::sync::{Mutex, lock};

/// Set by the service thread: a rank is gone, or a connection's far end has failed.
pub(super) const NEWS: u64 = 1;
/// Some connection holds work that later operations must not pass.
pub(super) const HELD: u64 = 2;

/// A tool watches posts and polls.
pub(super) const WATCHED: u64 = 4;
/// In its place for the engine's own contexts. The general path counts their doorbells.
pub(super) const COUNTED: u64 = 8;

/// The word, and a stand-in for it that no other thread changes.
pub(super) struct Gate(Word, Word);

impl Gate {
    #[inline(always)]
    pub(super) fn load(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn is_watched(&self) -> bool {
        self.load() & WATCHED != 0
    }

    /// Until [`Self::stand_down`] it reads as it does now, less [`WATCHED`]. Set no flag meanwhile.
    #[inline]
    pub(super) fn stand_in(&mut self) {
        self.1.store(self.load() & !WATCHED, Relaxed);
        std::mem::swap(&mut self.0, &mut self.1);
    }

    #[inline]
    pub(super) fn stand_down(&mut self) {
        std::mem::swap(&mut self.0, &mut self.1);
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
pub(crate) struct Gates(Mutex<All>);

#[derive(Default)]
struct All {
    /// Each with the flag that it has while a tool watches.
    words: BTreeMap<u64, (Word, u64)>,
    is_watched: bool,
}

impl Gates {
    pub(super) fn add(&self, context: u64, key: u64, is_visible: bool) -> Result<Gate> {
        let ([word, stand_in], mut all) = (fork_sentinels()?, lock(&self.0));
        let flag = if is_visible { WATCHED } else { COUNTED };
        word.store(key | NEWS | if all.is_watched { flag } else { 0 }, Relaxed);
        all.words.insert(context, (word.clone(), flag));
        Ok(Gate(word, stand_in))
    }

    pub(super) fn remove(&self, context: u64) {
        lock(&self.0).words.remove(&context);
    }

    pub(crate) fn alert(&self) {
        for (gate, _) in lock(&self.0).words.values() {
            gate.fetch_or(NEWS, Release);
        }
    }

    pub(crate) fn watch(&self, is_watched: bool) {
        let mut all = lock(&self.0);
        all.is_watched = is_watched;
        for (gate, flag) in all.words.values() {
            if is_watched {
                gate.fetch_or(*flag, Relaxed);
            } else {
                gate.fetch_and(!flag, Relaxed);
                // The context has operations to forget.
                gate.fetch_or(NEWS, Release);
            }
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
            let (gate, told) = (gates.add(0, KEY, true).unwrap(), news.clone());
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
