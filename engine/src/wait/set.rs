//! Waiting for all, any or some of an array of words.

use std::fmt;

use super::Poll;
use crate::clock::turn;
use crate::memory::{Scan, Values};
use crate::{Comparable, Compare, Error, Region, Result, Wait};

/// Adjacent words of a region, and the condition that makes each of them ready.
///
/// It only borrows, so it is cheap to build for one call. The data that a ready word announces is
/// visible once a call has reported the word. Tests drive no progress and never block.
///
/// ```
/// # use tagwire::{Compare, Engine, WaitSet};
/// # let region = Engine::start()?.allocate(16)?;
/// region.write(8, &(-1_i32).to_ne_bytes())?;
/// let negative = WaitSet::<i32>::new(&region, 0, 4, Compare::Less, 0)?;
/// assert_eq!(negative.wait_any(())?, Some(2));
/// assert_eq!(negative.excluding(&[0, 0, 1, 0])?.test_any(), None);
/// # Ok::<(), tagwire::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct WaitSet<'a, T> {
    region: &'a Region,
    offset: usize,
    ready: Scan<'a, T>,
}

impl<'a, T: Comparable> WaitSet<'a, T> {
    /// The `count` words from byte `offset`, which are aligned to their size, against one value.
    #[inline]
    pub fn new(
        region: &'a Region,
        offset: usize,
        count: usize,
        compare: Compare,
        value: T,
    ) -> Result<Self> {
        let words = region.slice(offset, count.saturating_mul(size_of::<T>())).array()?;
        let ready = Scan { words, compare, values: Values::One(value), mask: None };
        Ok(Self { region, offset, ready })
    }

    /// As many words as there are values, each against its own.
    #[inline]
    pub fn per_word(
        region: &'a Region,
        offset: usize,
        compare: Compare,
        values: &'a [T],
    ) -> Result<Self> {
        let words = region.slice(offset, size_of_val(values)).array()?;
        let ready = Scan { words, compare, values: Values::Each(values), mask: None };
        Ok(Self { region, offset, ready })
    }

    /// Leaves out the words whose element of `mask` is not zero. It replaces an earlier mask.
    #[inline]
    pub fn excluding(mut self, mask: &'a [i32]) -> Result<Self> {
        let (length, expected) = (mask.len(), self.count());
        if length != expected {
            return Err(Error::WrongLength { what: "the mask", length, expected });
        }
        self.ready.mask = Some(mask);
        Ok(self)
    }

    /// Whether there are no words, or the mask leaves out all of them.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ready.mask.map_or(self.count() == 0, |mask| !mask.contains(&0))
    }

    /// Whether every word is ready. True of an empty set.
    #[inline]
    pub fn test_all(&self) -> bool {
        let found = self.first_unready(0).is_none();
        turn::after_poll(found);
        found
    }

    /// The index of a ready word. Repeated calls reach every word that stays ready.
    #[inline]
    pub fn test_any(&self) -> Option<usize> {
        let found = self.any();
        turn::after_poll(found.is_some());
        found
    }

    /// Writes the indices of all ready words in ascending order, and returns how many there are.
    /// `indices` must have room for every word, excluded or not.
    #[inline]
    pub fn test_some(&self, indices: &mut [usize]) -> Result<usize> {
        self.check_room(indices)?;
        let found = self.some(indices);
        turn::after_poll(found > 0);
        Ok(found)
    }

    /// Waits until each word has been seen ready. They need not be so at the same time.
    pub fn wait_all<'w>(&self, wait: impl Into<Wait<'w>>) -> Result<()> {
        let mut seen = 0;
        wait.into().until(self.region.core(), || {
            let Some(unready) = self.first_unready(seen) else { return Ok(Poll::Ready(())) };
            let before = std::mem::replace(&mut seen, unready);
            Ok(if unready > before { Poll::Advanced } else { Poll::Idle })
        })
    }

    /// Waits until [`Self::test_any`] finds a word. An empty set gives `None` at once.
    pub fn wait_any<'w>(&self, wait: impl Into<Wait<'w>>) -> Result<Option<usize>> {
        self.wait_for(wait.into(), || self.any())
    }

    /// Waits until [`Self::test_some`] finds a word. An empty set gives 0 at once.
    pub fn wait_some<'w>(&self, indices: &mut [usize], wait: impl Into<Wait<'w>>) -> Result<usize> {
        self.check_room(indices)?;
        let look = || Some(self.some(indices)).filter(|&found| found > 0);
        Ok(self.wait_for(wait.into(), look)?.unwrap_or(0))
    }

    fn wait_for(
        &self,
        mut wait: Wait<'_>,
        mut look: impl FnMut() -> Option<usize>,
    ) -> Result<Option<usize>> {
        let is_empty = self.is_empty();
        wait.until(self.region.core(), || {
            Ok(if is_empty { Poll::Ready(None) } else { look().map(Some).into() })
        })
    }

    fn count(&self) -> usize {
        self.ready.words.len()
    }

    fn check_room(&self, indices: &[usize]) -> Result<()> {
        let (length, expected) = (indices.len(), self.count());
        if length < expected {
            return Err(Error::WrongLength { what: "the buffer of indices", length, expected });
        }
        Ok(())
    }

    fn first_unready(&self, from: usize) -> Option<usize> {
        let unready = Scan { compare: self.ready.compare.opposite(), ..self.ready };
        unready.matches(from..self.count()).next()
    }

    fn any(&self) -> Option<usize> {
        self.region.rotation.search::<T>(self.offset, self.count(), |start| {
            let first_in = |range| self.ready.matches(range).next();
            first_in(start..self.count()).or_else(|| first_in(0..start))
        })
    }

    fn some(&self, indices: &mut [usize]) -> usize {
        let found = self.ready.matches(0..self.count());
        found.zip(indices).map(|(index, place)| *place = index).count()
    }
}

impl<T: Comparable> fmt::Debug for WaitSet<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitSet")
            .field("offset", &self.offset)
            .field("count", &self.count())
            .field("compare", &self.ready.compare)
            .finish_non_exhaustive()
    }
}
