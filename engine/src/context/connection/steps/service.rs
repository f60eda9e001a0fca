//! Steps that are requests to the peer's service thread.

use super::{Connection, Pending, Resources};
use crate::memory::Readable;
use crate::operation::plan::{Far, Landing, Transfer, WordStep};
use crate::region::Path;
use crate::transport::{Record, RecordKind, ring};
use crate::{Error, Place, Result};

impl Connection {
    pub(super) fn request_chunk(&mut self, transfer: &Transfer<'_>, left: usize) -> Option<usize> {
        let length = left.min(ring::MAX_PAYLOAD);
        let source = transfer.source(length);
        let kind = if source.is_some() { RecordKind::Write } else { RecordKind::Read };
        let record = request(kind, &transfer.far, transfer.piece.remote, length);
        self.request(record, source.unwrap_or([][..].into()))?.landing =
            transfer.landing(length).map(Landing::into_owned);
        Some(length)
    }

    /// Sends a service request if there is room.
    fn request(&mut self, record: Record, payload: Readable<'_>) -> Option<&mut Pending> {
        let (outlet, queue) = (self.service.outlet.as_mut()?, self.service.queue.as_mut());
        if self.service.pending.len() == self.service.pending.capacity()
            || outlet.ring.room() < ring::units(record.payload as usize)
            || queue.as_ref().is_some_and(|queue| queue.room() == 0)
        {
            return None;
        }
        self.service.pending.push_back(Pending::new(outlet.ring.position()));
        outlet.send(record, payload, queue);
        self.service.pending.back_mut()
    }

    fn request_words(
        &mut self,
        kind: RecordKind,
        far: &Far<'_>,
        words: [u64; 4],
    ) -> Option<&mut Pending> {
        let words = words.map(u64::to_ne_bytes);
        self.request(request(kind, far, 0, size_of_val(&words)), words.as_flattened().into())
    }

    pub(super) fn request_word(&mut self, step: &WordStep<'_>, has_value: bool) -> bool {
        let Some(pending) =
            self.request_words(RecordKind::Word, &step.far, step.op.to_request(step.width))
        else {
            return false;
        };
        pending.landing = step.result.clone().map(Landing::into_owned);
        pending.has_value = has_value;
        true
    }

    /// Sends a part of a wait-then-set, in its turn. False if it must be tried again.
    pub(in crate::context) fn request_wait(
        &mut self,
        kind: RecordKind,
        word: Place<'_>,
        words: [u64; 4],
        resources: &mut Resources,
    ) -> Result<bool> {
        // A withdrawal has no turn to wait for.
        let may_go = kind == RecordKind::Withdraw || {
            self.report_failure()?;
            self.backlog.is_empty()
                && self.service.open(resources, &mut self.targets)?
                && self.fence_allows(Path::Service)
        };
        let is_sent = may_go && self.request_words(kind, &word.into(), words).is_some();
        self.ring(resources);
        Ok(is_sent)
    }

    /// Fails if the lane has been closed since the connection had this many failures.
    pub(in crate::context) fn verdict(
        &mut self,
        number: u64,
        failures: u64,
    ) -> Result<Option<[u64; 2]>> {
        self.read_verdict();
        if self.last_verdict.0 == number {
            return Ok(Some(self.last_verdict.1));
        }
        match self.failures.none_closed_since(failures) {
            // It is another operation's, and would say that this one did nothing.
            Err(stale @ Error::StaleHandle { .. }) => Err(self.service.failed(stale)),
            outcome => outcome.map(|()| None),
        }
    }

    /// Also before the lane is closed: a verdict that has come holds, even if its sender has gone.
    pub(in crate::context) fn read_verdict(&mut self) {
        let verdict = self.service.outlet.as_ref().map(|outlet| outlet.ring.verdict());
        self.last_verdict = verdict.filter(|verdict| verdict.0 > 0).unwrap_or(self.last_verdict);
    }
}

fn request(kind: RecordKind, far: &Far<'_>, offset: usize, payload: usize) -> Record {
    Record {
        kind,
        target: 0,
        payload: payload as u32,
        tag: far.remote.id.0,
        length: far.address().offset(offset).address,
    }
}
