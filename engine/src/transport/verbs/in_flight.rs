//! What must be done when a queue's requests retire. Each list is in the order of their numbers.

use std::sync::atomic::Ordering::Relaxed;

use super::fifo::Fifo;
use super::holds::Holds;
use super::swap_loops::SwapLoops;
use super::{Pool, SendQueue, Slot};
use crate::memory::Exposed;
use crate::transport::{Destination, Done, Outcome};
use crate::wire::Width;

#[derive(Default)]
pub(crate) struct InFlight {
    pub(super) holds: Holds,
    copies: Fifo<Staged>,
    completions: Fifo<Completion>,
    pub loops: SwapLoops,
    /// The last request whose result someone wants.
    pub last_result: u64,
}

/// Bytes that pass through memory of our own.
#[derive(Clone, Copy)]
struct Staged {
    number: u64,
    through: Through,
    /// Where a result goes from there. The holds keep its region.
    into: Exposed<'static>,
    is_callers: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Through {
    Pool(Slot),
    /// The request's word of the queue's scratch memory.
    Scratch,
    /// The same, for a 32-bit atomic's big-endian result.
    NarrowScratch,
}

#[derive(Clone, Copy)]
struct Completion {
    number: u64,
    done: Done,
    /// Of an atomic whose old value it carries.
    width: Option<Width>,
}

/// The result that a request has left in its scratch word.
#[inline(always)]
pub(super) fn word_in(queue: &SendQueue, number: u64, width: Width) -> u64 {
    let word = queue.result(number).load(Relaxed);
    match width {
        Width::Wide => word,
        Width::Narrow => u32::from_be(word as u32).into(),
    }
}

impl InFlight {
    /// So that no post allocates.
    pub(crate) fn make_room(&mut self, depth: usize) {
        self.holds.reserve(depth);
        self.copies.reserve(depth);
        self.completions.reserve(depth);
    }

    /// Whether the device may yet read or write memory that is not the engine's, or cause a write to it.
    pub(crate) fn uses_buffers(&self) -> bool {
        !self.holds.is_empty() || self.loops.has_destination()
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub(super) fn add_copy(
        &mut self,
        number: u64,
        through: Through,
        into: Option<Destination<'_>>,
    ) {
        let region = into.and_then(Destination::region);
        if let Some(region) = region {
            self.holds.keep(region, number);
        }
        // SAFETY: a copy is made or dropped before the hold with its number is released.
        let into = into.map_or(Exposed::EMPTY, |into| unsafe { into.keep_unheld() });
        self.copies.push(Staged { number, through, into, is_callers: region.is_none() });
    }

    #[inline(always)]
    pub(super) fn add_completion(&mut self, number: u64, done: Done, width: Option<Width>) {
        self.completions.push(Completion { number, done, width });
    }

    /// After the queue has retired requests. It may stage new ones.
    #[inline(always)]
    pub(crate) fn retire(
        &mut self,
        queue: &mut SendQueue,
        pool: &mut Option<Pool>,
        mut end: impl FnMut(Done, Outcome<'_>),
    ) {
        let retired = queue.retired();
        self.release(queue, retired, pool);
        if !self.completions.is_empty() {
            self.completions.take_while(
                #[inline(always)]
                |&Completion { number, done, width }| {
                    if number <= retired {
                        end(done, Ok(width.map_or(0, |width| word_in(queue, number, width))));
                    }
                    number <= retired
                },
            );
        }
        // Last, since a new attempt takes the scratch word of a request that has retired.
        if !self.loops.is_empty() {
            self.loops.go_on(queue, &mut end);
        }
    }

    /// Copies the results, and lets go of the buffers, of requests that have been carried out.
    #[inline(always)]
    pub(crate) fn release(&mut self, queue: &SendQueue, until: u64, pool: &mut Option<Pool>) {
        if !self.copies.is_empty() {
            self.copy_results(queue, until, pool);
        }
        if !self.holds.is_empty() {
            self.holds.release(until);
        }
    }

    #[inline(never)]
    fn copy_results(&mut self, queue: &SendQueue, until: u64, pool: &mut Option<Pool>) {
        self.copies.take_while(|&Staged { number, through, into, .. }| {
            match (through, &mut *pool) {
                _ if number > until => return false,
                (Through::NarrowScratch, _) => {
                    let value = word_in(queue, number, Width::Narrow) as u32;
                    into.range(0, 4).inspect(|into| into.copy_from(value.to_ne_bytes()[..].into()));
                }
                (Through::Scratch, _) => into.set_to(word_in(queue, number, Width::Wide)),
                (Through::Pool(slot), Some(pool)) => {
                    into.copy_from(pool.bytes(slot).into());
                    pool.give_back(slot);
                }
                (Through::Pool(_), None) => {}
            }
            true
        });
    }

    /// Once the queue has been stopped.
    pub(crate) fn end_all(
        &mut self,
        pool: &mut Option<Pool>,
        outcome: Outcome<'_>,
        mut end: impl FnMut(Done, Outcome<'_>),
    ) {
        self.copies.take_while(|copy| {
            if let (Through::Pool(slot), Some(pool)) = (copy.through, &mut *pool) {
                pool.give_back(slot);
            }
            true
        });
        self.holds.release(u64::MAX);
        self.completions.take_while(|completion| {
            end(completion.done, outcome);
            true
        });
        self.loops.end_all(|done| end(done, outcome));
        self.last_result = 0;
    }

    pub(crate) fn forget_caller(&mut self) {
        self.copies
            .iter_mut()
            .filter(|copy| copy.is_callers)
            .for_each(|copy| copy.into = Exposed::EMPTY);
        self.loops.forget_caller();
    }
}
