//! For bindings, whose every post is a call: the usual cases on verbs, outside a batch.
//!
//! These call nothing but the device, and do not need the operation afterwards, so their callers
//! save few registers. After `None` nothing has been done, and [`Context::post`] must be called.

use super::require;
use crate::clock::turn;

use crate::transport::verbs::{RemoteAddress, Verb, Work};
use crate::{Context, Place, Put, Rank, Region, Result, Slice, Target};

impl Context {
    /// A tagged put of one word. A refusal by the device is reported as after [`Self::put_at_once`].
    #[inline(always)]
    pub fn ring_tagged(
        &mut self,
        to: Place<'_>,
        word: &[u8; 8],
        target: Target,
        tag: u64,
    ) -> Option<()> {
        turn::offer();
        require(!self.is_batching)?;
        require(self.gate.load() == to.remote.by_nic.write)?;
        let put = Put::new(to, word).tagged(target, tag);
        let connection = self.connections.get_mut(to.remote.rank)?.as_deref_mut()?;
        // Next to the test of the gate, the compiler would merge the two into flag arithmetic.
        let remote = to.registered_eight()?;
        connection.write_word(remote, *word, put.extras.resolved(put.labels).signal).map(drop)
    }

    /// A plain get. After `Some(false)`, call [`Self::report_refusal`].
    #[inline(always)]
    pub fn ring_get(&mut self, from: Place<'_>, into: Slice<'_>) -> Option<bool> {
        turn::offer();
        require(!self.is_batching)?;
        let gate = self.gate.load();
        require(gate == from.remote.by_nic.read)?;
        into.of_engine(gate)?;
        self.ring_fetch(from.remote.rank, Verb::Read, from.registered(into.length)?, into)
    }

    /// A 64-bit fetch-add into a region. After `Some(false)`, call [`Self::report_refusal`].
    #[inline(always)]
    pub fn ring_fetch_add(
        &mut self,
        word: Place<'_>,
        value: u64,
        region: &Region,
        offset: usize,
    ) -> Option<bool> {
        turn::offer();
        require(!self.is_batching)?;
        let gate = self.gate.load();
        require(gate == word.remote.by_nic.atomic)?;
        let into = region.slice(offset, 8);
        into.of_engine(gate)?.word(0)?;
        self.ring_fetch(word.remote.rank, Verb::FetchAdd(value), word.registered_word()?, into)
    }

    /// The error that a post would have returned when the device refused its request to `rank`.
    #[cold]
    pub fn report_refusal(&mut self, rank: Rank) -> Result<()> {
        self.attend()?;
        let (connection, resources) = self.connection(rank);
        let outcome = connection.report_posts(resources);
        self.track(rank);
        outcome
    }

    /// Only into the region that the last fetch used, since holding another is a call.
    #[inline(always)]
    fn ring_fetch(
        &mut self,
        rank: Rank,
        verb: Verb,
        remote: RemoteAddress,
        into: Slice<'_>,
    ) -> Option<bool> {
        let work = Work { verb, local: into.registered(), remote };
        let connection = self.connections.get_mut(rank)?.as_deref_mut()?;
        let queue = connection.main.queue.as_ref()?;
        require(queue.admits_signalled(1))?;
        require(!matches!(verb, Verb::Read) || (1..=queue.max_chunk()).contains(&into.length))?;
        let number = queue.posted() + 1;
        require(connection.holds.prolong(&into.region.pinned, number))?;
        Some(connection.fetch::<false>(work, None).is_some())
    }
}
