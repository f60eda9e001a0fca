//! Express operations on verbs: one work request, or two under one doorbell.
//!
//! If the device refuses the post, they return `None` too: the general path then reports that.

use super::{may_signal, require};
use crate::context::connection::{Connection, InPlace, Pending};
use crate::memory::{Readable, View};
use crate::operation::plan::{Ending, Landing};
use crate::operation::{Bytes, SignalKind, Width, WordOp};
use crate::region::Path;
use crate::transport::verbs::{Local, RemoteAddress, Verb, Work};
use crate::{Context, MAX_COPIED, Place, Put, Slice};

/// A put of a word or less that cannot go inline is left to the general path, which keeps the pool
/// out of the code for such puts.
const SHORTEST_POOLED: usize = 9;

impl Context {
    #[inline(always)]
    pub(super) fn put_by_nic<const BATCH: bool, const LEAN: bool>(
        &mut self,
        put: &Put<'_>,
        from: Readable<'_>,
        signal: Option<SignalKind<'_>>,
        gate: u64,
        ending: Option<Ending>,
    ) -> Option<()> {
        let length = from.len();
        let remote = if LEAN && length == 8 {
            put.to.registered_eight()
        } else {
            put.to.registered(length)
        }?;
        let connection = self.connections.get_mut(put.to.remote.rank)?.as_deref_mut()?;
        if let (false, None, Bytes::Borrowed(bytes)) = (BATCH, ending, put.from)
            && let Ok(word) = bytes.try_into()
            && let Some(is_posted) = connection.write_word(remote, word, signal)
        {
            return require(is_posted || LEAN);
        }
        let Connection { main, targets, holds, .. } = connection;
        let queue = main.queue.as_mut()?;
        let has_word = matches!(signal, Some(SignalKind::Word(..)));
        require(length > 0 || has_word)?;
        if LEAN {
            require(length <= queue.inline_limit())?;
            require(!(BATCH && queue.chain().is_full()))?;
        }

        // Plain puts that lie next to each other share one request.
        let may_merge =
            BATCH && signal.is_none() && ending.is_none() && length <= queue.inline_limit();
        if may_merge {
            return queue.admit(
                1,
                #[inline(always)]
                |queue, is_due| {
                    if !queue.chain().join(remote, from) {
                        let work = Work { verb: Verb::Write, local: Local::Inline(from), remote };
                        queue.send::<true>(None, work, is_due);
                    }
                    queue.chain().leave_open(remote.offset(length));
                    Some(())
                },
            );
        }

        let value;
        let (verb, ring, word) = match signal {
            None => (Verb::Write, None, None),
            Some(SignalKind::Notice(record)) => {
                let (outlet, immediate) = (main.outlet.as_mut()?, record.to_immediate()?);
                require(targets.accepts(record) && outlet.has_credit(0))?;
                (Verb::Notify(immediate), Some(&mut outlet.ring), None)
            }
            Some(SignalKind::Word(place, op)) => {
                may_signal(put.to, place)?;
                let local = if let WordOp::Set(word) = op {
                    require(
                        gate == place.remote.by_nic.write && place.remote.set_path == Path::Nic,
                    )?;
                    require(queue.inline_limit() >= 8)?;
                    value = word.to_ne_bytes();
                    Local::Inline(value[..].into())
                } else {
                    require(gate == place.remote.by_nic.atomic)?;
                    queue.discard()
                };
                // Inlined, a constant offset's check often follows from that of the data.
                let word = if LEAN { place.registered_eight() } else { place.registered(8) };
                let word = word.filter(RemoteAddress::is_aligned);
                (Verb::Write, None, Some(Work { verb: op.verb()?, local, remote: word? }))
            }
        };

        queue.admit(
            1 + u64::from(has_word),
            #[inline(always)]
            |queue, is_due| {
                let (mut slot, mut is_signalled) = (None, is_due || ending.is_some());
                let local = match put.from {
                    _ if length <= queue.inline_limit() => Local::Inline(from),
                    Bytes::Region(slice) if length <= queue.max_chunk() => {
                        holds.keep(&slice.region.pinned, queue.posted() + 1);
                        slice.registered()
                    }
                    Bytes::Borrowed(_)
                        if (SHORTEST_POOLED..=MAX_COPIED.min(queue.max_chunk()))
                            .contains(&length) =>
                    {
                        let pool = self.resources.existing_pool()?;
                        let taken = slot.insert(pool.take()?);
                        pool.bytes(taken).copy_from(from);
                        is_signalled |= pool.is_low();
                        pool.local(taken, length)
                    }
                    _ => return require(false),
                };

                if let Some(ring) = ring {
                    ring.skip();
                }
                let data = Work { verb, local, remote };
                let is_posted = match word {
                    None => queue.send::<BATCH>(None, data, is_signalled),
                    Some(word) if length == 0 => queue.send::<BATCH>(None, word, is_signalled),
                    Some(word) => queue.send::<BATCH>(Some(data), word, is_signalled),
                };
                let is_pending = slot.is_some() || ending.is_some();
                if is_pending {
                    let completion = ending.filter(|_| is_posted);
                    let number = queue.posted();
                    main.pending.add(|| Pending { slot, completion, ..Pending::new(number) });
                }
                // The queue remembers a refusal, and the next post or flush reports it.
                require(is_posted || LEAN && !is_pending)
            },
        )
    }

    #[inline(always)]
    pub(super) fn get_by_nic<const BATCH: bool>(
        &mut self,
        from: Place<'_>,
        into: Slice<'_>,
        ending: Option<Ending>,
    ) -> Option<()> {
        let work = Work {
            verb: Verb::Read,
            local: into.registered(),
            remote: from.registered(into.length)?,
        };
        let connection = self.connections.get_mut(from.remote.rank)?.as_deref_mut()?;
        connection.fetch_into_region::<BATCH>(work, into, ending)
    }

    #[inline(always)]
    pub(super) fn atomic_by_nic<const BATCH: bool>(
        &mut self,
        word: Place<'_>,
        op: WordOp,
        result: Option<Slice<'_>>,
        ending: Option<Ending>,
    ) -> Option<()> {
        let (verb, remote) = (op.verb()?, word.registered_word()?);
        let connection = self.connections.get_mut(word.remote.rank)?.as_deref_mut()?;
        let queue = connection.main.queue.as_mut()?;
        match (result, ending) {
            (None, None) => {
                let work = Work { verb, local: queue.discard(), remote };
                queue.admit(
                    1,
                    #[inline(always)]
                    |queue, is_due| require(queue.send::<BATCH>(None, work, is_due)),
                )
            }
            (Some(into), None) => connection.fetch_into_region::<BATCH>(
                Work { verb, local: into.registered(), remote },
                into,
                None,
            ),
            (None, completion) => connection.fetch_value::<BATCH>(verb, remote, completion),
            _ => None,
        }
    }

    /// A get, or with `op` an atomic, whose result goes into the buffer of a call that waits for it.
    #[inline]
    pub(in crate::context) fn fetch_for_caller(
        &mut self,
        place: Place<'_>,
        op: Option<(WordOp, Width)>,
        buffer: &View,
    ) -> Option<()> {
        let (gate, length) = (self.gate.load(), buffer.bytes().len());
        let (pass, verb, remote) = match op {
            Some((_, Width::Narrow)) => return None,
            Some((op, _)) => (place.remote.by_nic.atomic, op.verb()?, place.registered_word()?),
            None => (place.remote.by_nic.read, Verb::Read, place.registered(length)?),
        };
        require(gate == pass)?;
        let connection = self.connections.get_mut(place.remote.rank)?.as_deref_mut()?;
        let queue = connection.main.queue.as_mut()?;
        require(
            queue.admits_signalled(1) && (1..=MAX_COPIED.min(queue.max_chunk())).contains(&length),
        )?;
        let mut slot = None;
        let local = if length == 8 {
            queue.next_result()
        } else {
            let pool = self.resources.existing_pool()?;
            let taken = slot.insert(pool.take()?);
            pool.local(taken, length)
        };
        let landing = Some(Landing::Caller(buffer.clone()));
        connection.fetch::<false>(
            Work { verb, local, remote },
            Some(Pending { slot, landing, ..Pending::new(0) }),
        )
    }
}

impl Connection {
    /// The usual put: a word and at most an immediate, while no completion or credit is due. Says
    /// whether the device took it.
    #[inline(always)]
    pub(super) fn write_word(
        &mut self,
        to: RemoteAddress,
        word: [u8; 8],
        signal: Option<SignalKind<'_>>,
    ) -> Option<bool> {
        let notice = match signal {
            Some(SignalKind::Word(..)) => return None,
            Some(SignalKind::Notice(record)) => Some(record),
            None => None,
        };
        let queue = self.main.queue.as_mut()?;
        require(queue.admits_word())?;
        let mut immediate = None;
        if let Some(record) = notice {
            let ring = &mut self.main.outlet.as_mut()?.ring;
            immediate = Some(record.to_immediate()?);
            require(self.targets.accepts(record))?;
            require(ring.room() > 0)?;
            ring.skip();
        }
        Some(queue.send_word(word, to, immediate))
    }

    /// An atomic whose result goes into its event.
    #[inline(always)]
    pub(super) fn fetch_value<const BATCH: bool>(
        &mut self,
        verb: Verb,
        remote: RemoteAddress,
        completion: Option<Ending>,
    ) -> Option<()> {
        let queue = self.main.queue.as_ref().filter(|queue| queue.admits_signalled(1))?;
        let work = Work { verb, local: queue.next_result(), remote };
        self.fetch::<BATCH>(work, Some(Pending { completion, has_value: true, ..Pending::new(0) }))
    }

    #[inline(always)]
    fn fetch_into_region<const BATCH: bool>(
        &mut self,
        work: Work<'_>,
        into: Slice<'_>,
        completion: Option<Ending>,
    ) -> Option<()> {
        let queue = self.main.queue.as_ref()?;
        require(queue.admits_signalled(1) && (1..=queue.max_chunk()).contains(&into.length))?;
        self.holds.keep(&into.region.pinned, queue.posted() + 1);
        self.fetch::<BATCH>(
            work,
            completion.map(|ending| Pending { completion: Some(ending), ..Pending::new(0) }),
        )
    }

    /// Once admitted. Always signalled, so that a result is known to have come even if the peer
    /// then leaves.
    #[inline(always)]
    pub(super) fn fetch<const BATCH: bool>(
        &mut self,
        work: Work<'_>,
        pending: Option<Pending>,
    ) -> Option<()> {
        let queue = self.main.queue.as_mut()?;
        self.last_result = queue.posted() + 1;
        let is_posted = queue.send::<BATCH>(None, work, true);
        if let Some(pending) = pending {
            let completion = pending.completion.filter(|_| is_posted);
            self.main.pending.add(|| Pending { number: self.last_result, completion, ..pending });
        }
        require(is_posted)
    }
}
