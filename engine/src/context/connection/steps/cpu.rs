//! Steps that our own CPU takes, within a node. They have taken effect when they return.

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use super::{Connection, Resources};
use crate::operation::plan::{Transfer, WordStep};
use crate::transport::cross_process;
use crate::{Error, Piece, Result, Stride};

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
        let (remote, offset) = (&transfer.far.remote, transfer.far.offset + transfer.piece.remote);
        let address = remote.owner_address.wrapping_add(offset as u64);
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

/// Moves the current piece, and with it all later blocks of a stride.
pub(super) fn copy_mapped(transfer: &mut Transfer<'_>) -> Result<usize> {
    let (Piece { length, remote: offset, .. }, remote) = (transfer.piece, &transfer.far.remote);
    let Stride { count, remote_step, local_step, .. } = transfer.later.take_blocks();
    let extent = |step: usize| step * count + length;
    let far = remote
        .mapped()
        .ok_or_else(|| remote.stale())?
        .part(transfer.far.offset + offset, extent(remote_step));
    let blocks = (length, count + 1);
    match (transfer.source(extent(local_step)), transfer.landing(extent(local_step))) {
        (Some(source), _) => far.copy_blocks(source, blocks, [remote_step, local_step]),
        (_, landing) => landing.and_then(|landing| {
            landing.bytes().copy_blocks(far.into(), blocks, [local_step, remote_step])
        }),
    }
    .expect("the extents were checked");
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
