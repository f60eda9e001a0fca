//! Waiting for one word of a region.

use crate::clock::turn;
use crate::{Comparable, Compare, Region, Result, Wait};

impl Region {
    /// As [`Self::wait_until`], for a word of any width and sign, aligned to its size.
    #[inline(always)]
    pub fn wait_word<'a, T: Comparable>(
        &self,
        offset: usize,
        compare: Compare,
        value: T,
        wait: impl Into<Wait<'a>>,
    ) -> Result<T> {
        let word = self.slice(offset, size_of::<T>()).array()?;
        let (mut wait, look) = (wait.into(), || compare.filter(word.load(0), value));
        if let Some(seen) = wait.glance(self.core(), look)? {
            return Ok(seen);
        }
        wait.until(self.core(), || Ok(look().into()))
    }

    /// The word, if it compares as asked with `value` now. It drives no progress.
    #[inline]
    pub fn test_word<T: Comparable>(
        &self,
        offset: usize,
        compare: Compare,
        value: T,
    ) -> Result<Option<T>> {
        let word = self.slice(offset, size_of::<T>()).array()?;
        let found = compare.filter(word.load(0), value);
        turn::after_poll(found.is_some());
        Ok(found)
    }
}
