//! Notifications that go straight from the device's completions to their target.
//!
//! An immediate then never enters its ring, and a message's record is read there without a stamp.

use super::ring::{self, Delivery, Reader};
use super::{Immediate, Record};
use crate::device::Receives;
use crate::{Rank, Target};

/// Notifications of one kind, from one sender to one target, with no record ahead of them.
pub(crate) struct Run<'a, R, const OF_MESSAGES: bool> {
    /// All but its tag and its lengths hold for the whole run.
    first: Record,
    immediate: Immediate,
    /// Those that have not been read, of this run and of later ones.
    left: R,
    ring: &'a mut Reader,
}

/// A closure for every kind of run. What it leaves unread is delivered through the ring.
pub(crate) trait TakeRuns {
    fn take<const OF_MESSAGES: bool>(
        &mut self,
        rank: Rank,
        run: &mut Run<'_, impl Receives, OF_MESSAGES>,
    );
}

/// Reads nothing.
impl TakeRuns for () {
    fn take<const OF_MESSAGES: bool>(&mut self, _: Rank, _: &mut Run<impl Receives, OF_MESSAGES>) {}
}

/// Offers the run that `left` begins with, if any, and returns how many receives were read.
#[inline(always)]
pub(super) fn offer<R: Receives>(
    left: R,
    (rank, ring): (Rank, &mut Reader),
    taker: &mut impl TakeRuns,
) -> Option<usize> {
    let (immediate, length) = left.get(0).filter(|_| ring.position == ring.arrived)?;
    let unread = if immediate == Immediate::MESSAGE {
        let first = Record::from_words(ring.message_words(ring.position))?;
        let mut run = Run::<R, true> { first, immediate, left, ring };
        taker.take(rank, &mut run);
        run.left
    } else {
        let first = immediate.to_notification(length)?;
        let mut run = Run::<R, false> { first, immediate, left, ring };
        taker.take(rank, &mut run);
        run.left
    };
    Some(left.most() - unread.most())
}

impl<R: Receives, const OF_MESSAGES: bool> Run<'_, R, OF_MESSAGES> {
    #[inline(always)]
    pub(crate) fn target(&self) -> Target {
        self.first.target
    }

    /// Delivers up to `most` to `take`, each with its number, and returns how many.
    #[inline(always)]
    pub(crate) fn read(
        &mut self,
        most: usize,
        mut take: impl FnMut(usize, &Delivery<'_>),
    ) -> usize {
        // In locals, which the stores of `take` cannot be suspected of changing.
        let Self { first, immediate, left, ref mut ring } = *self;
        let (most, mut count, mut position) = (most.min(left.most()), 0, ring.position);
        while count < most
            && let Some((next, length)) = left.get(count)
            && let Some(record) = match OF_MESSAGES {
                // The payload differs if a batch has packed several records into the write.
                true if next == Immediate::MESSAGE => {
                    first.like(ring.message_words(position), ring::message_payload(length))
                }
                true => None,
                false => next.tag_if_like(immediate).map(|tag| Record {
                    tag,
                    payload: 0,
                    length: length.into(),
                    ..first
                }),
            }
        {
            let delivery = ring.delivery(position, record);
            take(count, &delivery);
            if delivery.is_lent() {
                std::hint::cold_path();
                ring.hold_back(position);
            }
            position += ring::units(record.payload as usize);
            count += 1;
        }
        ring.pass_to(position);
        self.left.skip(count);
        count
    }
}
