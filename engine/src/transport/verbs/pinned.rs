//! Memory together with its registration.

use std::sync::Arc;

use super::{Local, RemoteAddress};
use crate::device::work::Segment;
use crate::device::{Keys, Registration};
use crate::memory::Memory;
use crate::tool::Share;

pub(crate) struct Pinned {
    /// None in a job without a device, and for empty memory.
    _registration: Option<(Registration, Share)>,
    pub keys: Keys,
    /// Of the first byte, in handles and segments. Without a registration it is the address.
    pub iova: u64,
    pub memory: Arc<Memory>,
}

impl Pinned {
    pub(crate) fn new(memory: Arc<Memory>, registration: Option<(Registration, Share)>) -> Self {
        let (keys, iova) = match &registration {
            Some((registration, _)) => (registration.keys, registration.iova),
            None => (Keys::default(), memory.bytes().address()),
        };
        Self { _registration: registration, keys, iova, memory }
    }

    pub(crate) fn remote_address(&self) -> RemoteAddress {
        RemoteAddress { address: self.iova, key: self.keys.remote }
    }

    #[inline]
    pub(crate) fn segment(&self, offset: usize, length: usize) -> Segment {
        Segment { address: self.iova + offset as u64, length: length as u32, key: self.keys.local }
    }

    /// These bytes as the source of a write: inline if they fit.
    #[inline]
    pub(crate) fn source(&self, offset: usize, length: usize, inline_limit: usize) -> Local<'_> {
        if length <= inline_limit {
            Local::Inline(self.memory.bytes().part(offset, length).into())
        } else {
            Local::Registered(self.segment(offset, length))
        }
    }

    /// Deregisters.
    pub(crate) fn into_memory(self) -> Arc<Memory> {
        self.memory
    }
}
