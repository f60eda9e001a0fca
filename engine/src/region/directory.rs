//! An engine's regions by address.
//!
//! Registrations may overlap, so the nearest start below an address need not be its region's. This
//! is an interval tree: a treap ordered by start, whose nodes know the highest end below them.

use std::cmp::{Ordering, Reverse};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::RegionId;

/// A region's addresses. Of those that hold a range, the greatest in this order is the innermost.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    start: usize,
    end: Reverse<usize>,
    id: u64,
}

impl Span {
    pub(super) fn new(start: usize, length: usize, id: RegionId) -> Self {
        Self { start, end: Reverse(start + length), id: id.0 }
    }
}

pub(super) struct Directory<T>(Option<Box<Node<T>>>);

struct Node<T> {
    span: Span,
    value: T,
    /// No lower than its children's. Being a hash, it keeps the depth logarithmic.
    priority: u64,
    highest_end: usize,
    before: Directory<T>,
    after: Directory<T>,
}

impl<T: Copy> Directory<T> {
    pub(super) const EMPTY: Self = Self(None);

    pub(super) fn insert(&mut self, span: Span, value: T) {
        let priority = BuildHasherDefault::<DefaultHasher>::new().hash_one(span);
        let (before, after) = (Self::EMPTY, Self::EMPTY);
        let node = Box::new(Node { span, value, priority, highest_end: 0, before, after });
        let (before, after) = self.take().split(span);
        *self = before.join(Self::rooted_at(node)).join(after);
    }

    pub(super) fn remove(&mut self, span: Span) {
        let (before, after) = self.take().split(span);
        *self = before.join(after);
    }

    /// The innermost region that holds `start..end`, and the offset of `start` in it.
    pub(super) fn find(&self, start: usize, end: usize) -> Option<(T, usize)> {
        let node = self.0.as_ref().filter(|node| node.highest_end >= end)?;
        let Some(offset) = start.checked_sub(node.span.start) else {
            return node.before.find(start, end);
        };
        // All of `before` starts early enough, so that search fails at its root or not at all.
        (node.after.find(start, end))
            .or_else(|| (node.span.end.0 >= end).then_some((node.value, offset)))
            .or_else(|| node.before.find(start, end))
    }

    fn take(&mut self) -> Self {
        Self(self.0.take())
    }

    fn rooted_at(mut node: Box<Node<T>>) -> Self {
        let children = node.before.0.iter().chain(&node.after.0);
        node.highest_end = children.fold(node.span.end.0, |end, child| end.max(child.highest_end));
        Self(Some(node))
    }

    /// What comes before `span` and what comes after it, without `span` itself.
    fn split(self, span: Span) -> (Self, Self) {
        let Some(mut node) = self.0 else { return (Self::EMPTY, Self::EMPTY) };
        match span.cmp(&node.span) {
            Ordering::Equal => (node.before, node.after),
            Ordering::Less => {
                let before;
                (before, node.before) = node.before.take().split(span);
                (before, Self::rooted_at(node))
            }
            Ordering::Greater => {
                let after;
                (node.after, after) = node.after.take().split(span);
                (Self::rooted_at(node), after)
            }
        }
    }

    /// All of `later` comes after all of `self`.
    fn join(self, later: Self) -> Self {
        match (self.0, later.0) {
            (None, only) | (only, None) => Self(only),
            (Some(mut first), Some(second)) if first.priority >= second.priority => {
                first.after = first.after.take().join(Self(Some(second)));
                Self::rooted_at(first)
            }
            (first, Some(mut second)) => {
                second.before = Self(first).join(second.before.take());
                Self::rooted_at(second)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut directory, mut live) = (Directory::EMPTY, Vec::new());
        for id in 0..5000 {
            let longest = 1 << random.u32(..8);
            let span = Span::new(random.usize(..300), random.usize(..longest), RegionId(id));
            directory.insert(span, id);
            live.push(span);
            while live.len() > random.usize(..400) {
                let gone = live.swap_remove(random.usize(..live.len()));
                // A region is removed by its deregistration, and again by its drop.
                (0..2).for_each(|_| directory.remove(gone));
            }
            let start = random.usize(..400);
            let end = start + random.usize(..longest);
            let holders = live.iter().filter(|span| span.start <= start && end <= span.end.0);
            let expected = holders.max().map(|span| (span.id, start - span.start));
            assert_eq!(directory.find(start, end), expected, "step {id}");
        }
    }

    #[test]
    fn stays_shallow_when_regions_come_in_order() {
        fn depth(tree: &Directory<()>) -> usize {
            tree.0.as_ref().map_or(0, |node| 1 + depth(&node.before).max(depth(&node.after)))
        }
        let mut directory = Directory::EMPTY;
        for index in 0..100_000 {
            directory.insert(Span::new(index * 4096, 8192, RegionId(index as u64)), ());
        }
        assert!(depth(&directory) < 60, "{}", depth(&directory));
    }
}
