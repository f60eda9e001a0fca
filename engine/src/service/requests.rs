//! The operations that a peer has our CPU do, because it cannot reach the memory or do the atomic.

use std::sync::atomic::Ordering::Relaxed;

use crate::memory::load_words;
use crate::region::{RegionId, RegionTable};
use crate::transport::RecordKind;
use crate::transport::ring::Delivery;
use crate::wire::WordOp;

/// Leaves the reply in the request's payload.
pub(super) fn serve(regions: &RegionTable, request: &Delivery<'_>) {
    let (region, address) = (RegionId(request.record.tag), request.record.length);
    let payload = request.payload();
    let served = match request.record.kind {
        kind @ (RecordKind::Write | RecordKind::Read) => {
            regions.access(region, address, payload.len(), |bytes| {
                let (to, from) =
                    if kind == RecordKind::Write { (bytes, payload) } else { (payload, bytes) };
                to.copy_from(from.into());
                Some(())
            })
        }
        _ => payload.words::<4>(0).and_then(|words| {
            let (op, width) = WordOp::from_request(load_words(words))?;
            let old = regions
                .access(region, address, width as usize, |word| op.apply_at(word, 0, width))?;
            words[0].store(old, Relaxed);
            Some(())
        }),
    };
    if served.is_none() {
        request.refuse();
    }
}
