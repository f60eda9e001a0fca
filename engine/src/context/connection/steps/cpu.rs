//! Steps that our own CPU takes, within a node. They have taken effect when they return.

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use super::{Connection, Resources};
use crate::operation::plan::{Transfer, WordStep};
use crate::transport::cross_process;
use crate::{Error, Result};

/// Bounds how long one copy can hold up the owner's deregistration.
const LONGEST_SYSTEM_COPY: usize = 64 << 20;

impl Connection {
    /// Moves nothing if the copy is denied; the service thread takes over then.
    pub(super) fn copy_by_system_call(
        &mut self,
        transfer: &Transfer<'_>,
        left: usize,
    ) -> Result<Option<usize>> {
        let (Some(outlet), Some(pid)) = (&self.service.outlet, self.pid) else { return Ok(None) };
        let length = left.min(LONGEST_SYSTEM_COPY);
        let (remote, address) = (&transfer.far.remote, transfer.address().address);
        let copied = remote.id.guard_copy(&remote.slot, outlet.ring.copying(), || {
            match (transfer.source(length), transfer.landing(length)) {
                (Some(source), _) => cross_process::write(pid, address, source),
                (_, landing) => landing
                    .map_or(Ok(0), |landing| cross_process::read(pid, address, landing.bytes())),
            }
        });
        match copied.ok_or_else(|| remote.stale())? {
            Ok(copied @ 1..) => Ok(Some(copied)),
            _ => {
                self.pid = None;
                Ok(Some(0))
            }
        }
    }
}

pub(super) fn copy_mapped(transfer: &Transfer<'_>, length: usize) -> Result<usize> {
    let remote = &transfer.far.remote;
    let far = remote
        .mapped()
        .ok_or_else(|| remote.stale())?
        .part(transfer.far.offset + transfer.piece.remote, length);
    transfer.source(length).inspect(|&source| far.copy_from(source));
    transfer.landing(length).inspect(|landing| landing.bytes().copy_from(far.into()));
    Ok(length)
}

pub(super) fn change_mapped(step: &WordStep<'_>) -> Result<u64> {
    let remote = &step.far.remote;
    let value =
        remote.mapped().and_then(|bytes| step.op.apply_at(bytes, step.far.offset, step.width));
    value.inspect(|&value| step.give_result(value)).ok_or_else(|| remote.stale())
}

/// A rank's regions turn stale when it goes, which may be just after a post has found it present.
#[cold]
pub(super) fn blame_owner(error: Error, resources: &Resources) -> Error {
    let Error::StaleHandle { rank } = error else { return error };
    // Its fate is recorded before `Imports::forget_all` blanks its table.
    fence(Acquire);
    resources.core.job.require_present(rank).err().unwrap_or(error)
}
