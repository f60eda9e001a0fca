//! A queue whose entries lie in one slice, which makes a push and a walk a few instructions each.

pub(super) struct Fifo<T> {
    entries: Vec<T>,
    /// Those before this have been removed.
    first: usize,
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), first: 0 }
    }
}

impl<T: Copy> Fifo<T> {
    /// It never allocates below this length, and moves each entry at most twice.
    pub(super) fn reserve(&mut self, length: usize) {
        self.entries.reserve_exact((length + length / 2).saturating_sub(self.entries.len()));
    }

    #[inline(always)]
    pub(super) fn push(&mut self, entry: T) {
        if self.entries.len() == self.entries.capacity() {
            self.make_room();
        }
        if self.entries.len() != self.entries.capacity() {
            self.entries.push(entry);
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        self.entries.drain(..std::mem::take(&mut self.first));
        self.entries.reserve(1);
    }

    /// Removes entries for as long as `take` accepts them.
    #[inline(always)]
    pub(super) fn take_while(&mut self, mut take: impl FnMut(&T) -> bool) {
        let mut left = self.entries.get(self.first..).unwrap_or_default();
        while let [entry, rest @ ..] = left {
            if !take(entry) {
                self.first = self.entries.len() - left.len();
                return;
            }
            left = rest;
        }
        self.entries.clear();
        self.first = 0;
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries[self.first..].iter_mut()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn it_is_a_queue_that_stays_within_its_room() {
        let (mut fifo, mut plain) = (Fifo::default(), VecDeque::new());
        let mut random = fastrand::Rng::with_seed(1);
        fifo.reserve(16);
        let capacity = fifo.entries.capacity();
        for number in 0..10_000 {
            fifo.push(number);
            plain.push_back(number);
            let until = number - random.i32(..16).rem_euclid(16);
            fifo.take_while(|&entry| entry <= until && plain.pop_front() == Some(entry));
            assert!(fifo.iter_mut().map(|entry| *entry).eq(plain.iter().copied()));
            assert_eq!((fifo.is_empty(), fifo.entries.capacity()), (plain.is_empty(), capacity));
        }
    }
}
