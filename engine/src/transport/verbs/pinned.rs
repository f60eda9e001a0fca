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
    pub memory: Arc<Memory>,
}

impl Pinned {
    pub(crate) fn new(memory: Arc<Memory>, registration: Option<(Registration, Share)>) -> Self {
        let keys =
            registration.as_ref().map_or_else(Keys::default, |(registration, _)| registration.keys);
        Self { _registration: registration, keys, memory }
    }

    pub(crate) fn remote_address(&self) -> RemoteAddress {
        RemoteAddress { address: self.memory.bytes().address(), key: self.keys.remote }
    }

    #[inline]
    pub(crate) fn segment(&self, offset: usize, length: usize) -> Segment {
        Segment {
            address: self.memory.bytes().address() + offset as u64,
            length: length as u32,
            key: self.keys.local,
        }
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
