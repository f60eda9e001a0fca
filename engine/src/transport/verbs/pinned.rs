//! Memory together with its registration.

use std::sync::Arc;

use crate::device::work::Segment;
use crate::device::{Keys, Local, Registration};
use crate::memory::{Exposed, Memory, Readable, View};
use crate::tool::Share;
use crate::wire::RemoteAddress;

pub(crate) struct Pinned {
    /// None in a job without a device, and for empty memory.
    _registration: Option<(Registration, Share)>,
    pub keys: Keys,
    /// Of the first byte, in handles and segments. Without a registration it is the address.
    pub iova: u64,
    /// What turns an address into an iova.
    to_iova: u64,
    view: View,
    pub memory: Arc<Memory>,
}

impl Pinned {
    pub(crate) fn new(memory: Arc<Memory>, registration: Option<(Registration, Share)>) -> Self {
        let (keys, iova) = match &registration {
            Some((registration, _)) => (registration.keys, registration.iova),
            None => (Keys::default(), memory.bytes().address()),
        };
        let to_iova = iova.wrapping_sub(memory.bytes().address());
        Self { _registration: registration, keys, iova, to_iova, view: View::of(&memory), memory }
    }

    pub(crate) fn remote_address(&self) -> RemoteAddress {
        RemoteAddress { address: self.iova, key: self.keys.remote }
    }

    #[inline]
    pub(crate) fn segment(&self, offset: usize, length: usize) -> Segment {
        Segment { address: self.iova + offset as u64, length: length as u32, key: self.keys.local }
    }

    /// Of bytes that lie in it.
    pub(crate) fn offset_of(&self, bytes: Readable<'_>) -> usize {
        (bytes.address() - self.view.bytes().address()) as usize
    }

    /// Of bytes that lie in it.
    #[inline(always)]
    pub(crate) fn segment_of(&self, bytes: Readable<'_>) -> Segment {
        let address = bytes.address().wrapping_add(self.to_iova);
        Segment { address, length: bytes.len() as u32, key: self.keys.local }
    }

    #[inline(always)]
    pub(crate) fn range(&self, offset: usize, length: usize) -> Option<Exposed<'_>> {
        self.view.bytes().range(offset, length)
    }

    #[inline(always)]
    pub(crate) fn bytes(&self, offset: usize, length: usize) -> Exposed<'_> {
        self.view.bytes().part(offset, length)
    }

    /// These bytes as the source of a write: inline if they fit.
    #[inline(always)]
    pub(crate) fn source(&self, offset: usize, length: usize, inline_limit: usize) -> Local<'_> {
        if length <= inline_limit {
            Local::Inline(self.bytes(offset, length).into())
        } else {
            Local::Registered(self.segment(offset, length))
        }
    }

    /// Deregisters.
    pub(crate) fn into_memory(self) -> Arc<Memory> {
        self.memory
    }
}
