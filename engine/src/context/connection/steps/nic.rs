//! Steps that are work requests. They are staged here, and posted when the connection rings.

use super::{Connection, Pending, Resources};
use crate::device::work::Segment;
use crate::operation::plan::{Landing, Near, Transfer, WordStep};
use crate::operation::{Pieces, WordOp};
use crate::transport::Record;
use crate::transport::verbs::{Local, RemoteAddress, SendQueue, Verb, Work};
use crate::{MAX_COPIED, Piece, Result};

impl Connection {
    /// A transfer that is one request takes a small notice along as its immediate.
    #[inline]
    pub(super) fn post_chunk(
        &mut self,
        transfer: &Transfer<'_>,
        left: usize,
        notice: &mut Option<Record>,
        resources: &mut Resources,
    ) -> Result<Option<usize>> {
        let Some(queue) = self.main.queue.as_mut().filter(|queue| queue.room() > 0) else {
            return Ok(None);
        };
        let number = queue.posted() + 1;
        let is_get = transfer.is_get();
        let mut is_signalled = is_get;
        let (local, length) = match (&transfer.near, transfer.source(left)) {
            (_, Some(source)) if left <= queue.inline_limit() => (Local::Inline(source), left),
            (Near::FromRegion(held) | Near::Into(Landing::Region(held)), _) => {
                let length = left.min(queue.max_chunk());
                self.holds.keep(&held.pinned, number);
                (
                    Local::Registered(
                        held.pinned.segment(held.offset + transfer.piece.local, length),
                    ),
                    length,
                )
            }
            (_, source) => {
                let (pool, length) =
                    (resources.pool()?, left.min(MAX_COPIED).min(queue.max_chunk()));
                let Some(slot) = pool.take() else { return Ok(None) };
                source.inspect(|source| pool.bytes(&slot).copy_from(source.part(0, length)));
                let (local, landing) =
                    (pool.local(&slot, length), transfer.landing(length).map(Landing::into_owned));
                is_signalled |= pool.is_low();
                self.main.pending.push_back(Pending {
                    slot: Some(slot),
                    landing,
                    ..Pending::new(number)
                });
                (local, length)
            }
        };
        let immediate = notice.filter(|_| length == transfer.length).and_then(Record::to_immediate);
        let verb = match (immediate, &mut self.main.outlet) {
            _ if is_get => {
                self.last_result = number;
                Verb::Read
            }
            (Some(immediate), Some(outlet)) if outlet.ring.room() > 0 => {
                outlet.ring.skip();
                *notice = None;
                Verb::Notify(immediate)
            }
            _ => Verb::Write,
        };
        queue.stage(Work { verb, local, remote: transfer.address() });
        if is_signalled {
            queue.signal_last(verb);
        }
        Ok(Some(length))
    }

    /// After a transfer's first request: stages the pieces before the last, for as long as each is one
    /// request that needs no pool. The last one's completion covers them.
    #[inline(never)]
    pub(super) fn post_middle_pieces(&mut self, transfer: &mut Transfer<'_>) {
        let Some(queue) = &mut self.main.queue else { return };
        let (is_get, Transfer { far, near, piece, later, .. }) = (transfer.is_get(), transfer);
        let (start, inline_limit, longest) =
            (far.address(), queue.inline_limit(), queue.max_chunk());
        let mut pieces = (piece, later);
        match near {
            Near::FromBytes(bytes) => {
                stage_each(queue, &mut pieces, (Verb::Write, start), inline_limit, |piece| {
                    Local::Inline(bytes[piece.local..][..piece.length].into())
                })
            }
            Near::FromRegion(held) | Near::Into(Landing::Region(held)) => {
                let all = held.pinned.segment(held.offset, 0);
                let local = |Piece { local, length, .. }| {
                    Local::Registered(Segment {
                        address: all.address + local as u64,
                        length: length as u32,
                        ..all
                    })
                };
                let before = queue.posted();
                match is_get {
                    true => stage_each(queue, &mut pieces, (Verb::Read, start), longest, local),
                    false => stage_each(queue, &mut pieces, (Verb::Write, start), longest, local),
                }
                if queue.posted() > before {
                    self.holds.keep(&held.pinned, queue.posted());
                }
            }
            Near::Into(Landing::Caller(_)) => {}
        }
    }

    #[inline]
    pub(super) fn post_word(&mut self, step: &WordStep<'_>, has_value: bool) -> bool {
        let queue = self.main.queue.as_mut().filter(|queue| queue.room() > 0);
        let (Some(queue), Some(verb)) = (queue, step.op.verb()) else {
            return false;
        };
        let (number, remote) = (queue.posted() + 1, step.far.address());
        if let WordOp::Set(value) = step.op {
            queue.stage_word(value, remote);
        } else if step.is_fetching {
            let landing = step.result.clone().map(Landing::into_owned);
            self.main.pending.push_back(Pending { landing, has_value, ..Pending::new(number) });
            self.last_result = number;
            queue.stage(Work { verb, local: queue.next_result(), remote });
            queue.signal_last(verb);
        } else {
            queue.stage(Work { verb, local: queue.discard(), remote });
        }
        true
    }
}

#[inline(always)]
fn stage_each<'a>(
    queue: &mut SendQueue,
    (current, later): &mut (&mut Piece, &mut Pieces<'_>),
    (verb, start): (Verb, RemoteAddress),
    longest: usize,
    local: impl Fn(Piece) -> Local<'a>,
) {
    let mut piece = **current;
    for _ in 0..queue.room() {
        let Some(next) = (piece.length <= longest).then(|| later.next()).flatten() else { break };
        queue.stage(Work { verb, local: local(piece), remote: start.offset(piece.remote) });
        piece = next;
    }
    **current = piece;
}
