//! Steps that are requests to the peer's service thread.

use super::{Connection, Pending};
use crate::memory::Readable;
use crate::operation::plan::{Far, Landing, Transfer, WordStep};
use crate::transport::{Record, RecordKind, ring};

impl Connection {
    pub(super) fn request_chunk(&mut self, transfer: &Transfer<'_>, left: usize) -> Option<usize> {
        let length = left.min(ring::MAX_PAYLOAD);
        let source = transfer.source(length);
        let kind = if source.is_some() { RecordKind::Write } else { RecordKind::Read };
        let record = request(kind, &transfer.far, transfer.done, length);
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

    pub(super) fn request_word(&mut self, step: &WordStep<'_>, has_value: bool) -> bool {
        let (kind, operands) = step.op.to_request();
        let operands = operands.map(u64::to_ne_bytes);
        let record = request(kind, &step.far, 0, size_of_val(&operands));
        let Some(pending) = self.request(record, operands.as_flattened().into()) else {
            return false;
        };
        pending.landing = step.result.clone().map(Landing::into_owned);
        pending.has_value = has_value;
        true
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
