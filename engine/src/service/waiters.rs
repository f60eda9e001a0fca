//! The owner's end of wait-then-set: watching words for those who wait, and setting them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use std::time::Duration;

use crate::engine::Core;
use crate::memory::load_words;
use crate::operation::{Verdict, WaitThenSet};
use crate::region::RegionId;
use crate::transport::ring::Delivery;
use crate::transport::{Arrivals, RecordKind};
use crate::wire::RemoteAddress;
use crate::wire::{Width, WordOp};
use crate::{Atomic, Context, Error, MAX_COPIED, Queue, Remote, Result};

/// Nothing wakes us when a word changes, so we look less and less often, down to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
const MOST_SWAPS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Word {
    region: RegionId,
    address: u64,
    width: Width,
}

struct Waiter {
    /// The serial of its inlet, which closes when it dies.
    inlet: u64,
    wait: WaitThenSet,
    is_withdrawn: bool,
    /// While our NIC is setting the word for it: the value that met its condition.
    swapping: Option<u64>,
}

impl Waiter {
    fn if_not_set(&self) -> Option<Verdict> {
        self.is_withdrawn.then_some(Verdict::Withdrawn)
    }
}

#[derive(Default)]
pub(super) struct Waiters {
    /// In the order of their arrival.
    by_word: BTreeMap<Word, VecDeque<Waiter>>,
    count: usize,
    /// That have yet to be sent: the inlet, the wait's number and the verdict.
    verdicts: Vec<(u64, u64, Verdict)>,
    loopback: Option<Loopback>,
    last_activity: Duration,
}

/// Where the NIC does the job's atomics, it must do ours too.
struct Loopback {
    context: Context,
    ended: Queue,
    /// The word of each compare-swap in flight, by the inlet of its waiter.
    words: BTreeMap<u64, Word>,
}

impl Waiters {
    pub(super) fn receive(&mut self, inlet: u64, request: &Delivery<'_>) {
        let words = request.payload().words(0).map(load_words);
        let Some(wait) = words.and_then(WaitThenSet::from_request) else { return request.refuse() };
        let word = Word {
            region: RegionId(request.record.tag),
            address: request.record.length,
            width: wait.width,
        };
        if request.record.kind == RecordKind::Park {
            let waiter = Waiter { inlet, wait, is_withdrawn: false, swapping: None };
            self.by_word.entry(word).or_default().push_back(waiter);
            self.count += 1;
        } else {
            let waiters = self.by_word.get_mut(&word).into_iter().flatten();
            let its_own = waiters.filter(|it| (it.inlet, it.wait.number) == (inlet, wait.number));
            its_own.for_each(|waiter| waiter.is_withdrawn = true);
        }
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.count == 0 && self.verdicts.is_empty()
    }

    /// How long the service may sleep.
    pub(super) fn patience(&self, now: Duration) -> Duration {
        if self.is_idle() {
            Duration::MAX
        } else {
            ((now - self.last_activity) / 16).min(LONGEST_PAUSE)
        }
    }

    /// Looks at each word once. Returns how many waits it decided.
    pub(super) fn step(
        &mut self,
        core: &Arc<Core>,
        inlets: &mut Arrivals,
        has_news: bool,
    ) -> usize {
        let before = self.verdicts.len();
        let is_swapping = self.collect_swaps();
        let mut by_word = std::mem::take(&mut self.by_word);
        let mut is_active = has_news || is_swapping;
        by_word.retain(|&word, waiters| {
            is_active |= self.look(core, word, waiters, inlets);
            !waiters.is_empty()
        });
        self.by_word = by_word;
        self.count = self.by_word.values().map(VecDeque::len).sum();
        core.regions.set_parked(self.count);
        let decided = self.verdicts.len() - before;
        self.verdicts.retain(|&(inlet, number, verdict)| {
            inlets.find(inlet).is_some_and(|inlet| !inlet.decide(number, verdict.to_words()))
        });
        if is_active || decided > 0 {
            self.last_activity = core.clock.now();
        }
        decided
    }

    /// All its waiters are judged by one load, so none passes an earlier one. True if one is being served.
    fn look(
        &mut self,
        core: &Arc<Core>,
        word: Word,
        waiters: &mut VecDeque<Waiter>,
        inlets: &mut Arrivals,
    ) -> bool {
        if waiters.iter().any(|waiter| waiter.swapping.is_some()) {
            return true;
        }
        let change = |op: WordOp| {
            let Word { region, address, width } = word;
            core.regions
                .access(region, address, width as usize, |bytes| op.apply_at(bytes, 0, width))
        };
        let seen = change(WordOp::Fetch);
        // Once the word has been set or has changed, the rest need a new look.
        let mut is_served = false;
        waiters.retain_mut(|waiter| {
            let verdict = match seen {
                _ if inlets.find(waiter.inlet).is_none() => return false,
                None => Some(Verdict::Stale),
                Some(_) if is_served => waiter.if_not_set(),
                Some(seen) if waiter.wait.holds_for(seen) => {
                    is_served = true;
                    if core.nic_does_atomics(word.width) {
                        self.begin_swap(core, word, waiter, seen).err().map(|_| Verdict::Unknown)
                    } else {
                        let old =
                            change(WordOp::CompareSwap { expected: seen, new: waiter.wait.new });
                        if old == Some(seen) {
                            Some(Verdict::Set(seen))
                        } else {
                            waiter.if_not_set()
                        }
                    }
                }
                Some(_) => waiter.if_not_set(),
            };
            self.verdicts
                .extend(verdict.map(|verdict| (waiter.inlet, waiter.wait.number, verdict)));
            verdict.is_none()
        });
        is_served
    }

    /// Without room it does nothing, and the next look tries again.
    fn begin_swap(
        &mut self,
        core: &Arc<Core>,
        word: Word,
        waiter: &mut Waiter,
        seen: u64,
    ) -> Result<()> {
        let loopback = match &mut self.loopback {
            Some(loopback) => loopback,
            none => {
                let mut context = Context::new(core, 0, MAX_COPIED)?;
                let ended = context.queue(0, MOST_SWAPS)?;
                none.insert(Loopback { context, ended, words: BTreeMap::new() })
            }
        };
        let start = RemoteAddress { address: word.address, key: waiter.wait.remote_key };
        let remote = Remote::own_word(core, word.region, start);
        let swap = Atomic::of_bits(
            remote.at(0),
            WordOp::CompareSwap { expected: seen, new: waiter.wait.new },
            word.width,
        );
        match loopback.context.try_post(swap.on_completion(0, waiter.inlet)) {
            Err(Error::WouldBlock) => return Ok(()),
            outcome => outcome?,
        }
        loopback.words.insert(waiter.inlet, word);
        waiter.swapping = Some(seen);
        Ok(())
    }

    /// True if any has ended.
    fn collect_swaps(&mut self) -> bool {
        let Some(Loopback { context, ended, words }) = &mut self.loopback else { return false };
        context.step();
        // Each failure is in an event too.
        let _ = context.take_failure();
        let before = words.len();
        while let Some(event) = ended.pop() {
            let waiters =
                words.remove(&event.user_data).and_then(|word| self.by_word.get_mut(&word));
            let Some(waiters) = waiters else { continue };
            waiters.retain_mut(|waiter| {
                let verdict = match (waiter.swapping.take(), event.result()) {
                    (Some(seen), Ok(())) if event.value == seen => Verdict::Set(seen),
                    (Some(_), Ok(())) if waiter.is_withdrawn => Verdict::Withdrawn,
                    (None, _) | (_, Ok(())) => return true,
                    (_, Err(_)) => Verdict::Unknown,
                };
                self.verdicts.push((waiter.inlet, waiter.wait.number, verdict));
                false
            });
        }
        words.len() < before
    }
}
