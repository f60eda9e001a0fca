//! Handles: reading, slicing, importing, and operations on what was imported.

use std::sync::Arc;

use super::{LoneRank, Target, take};
use crate::memory::Memory;
use crate::oob::encode;
use crate::region::Import;
use crate::{Atomic, Context, Get, Handle, Put, Region, RegionOptions, Signal};

pub(super) const TARGET: Target = Target { name: "handles", seeds, run };

const LENGTH: usize = 100;

/// Whether to map the region and to mend the checksum, the bits to flip in its handle, a slice of
/// that, and where to operate.
type Input = (bool, bool, [u8; Handle::SIZE], Option<(usize, usize)>, usize);

fn seeds() -> Vec<Vec<u8>> {
    let seed = |is_mapped, slice| encode::<Input>(&(is_mapped, true, [0; _], slice, 8));
    vec![
        seed(true, None),
        seed(false, None),
        seed(true, Some((8, 32))),
        seed(false, Some((84, 16))),
    ]
}

fn run(mut input: &[u8]) {
    let _ = Handle::from_bytes(input).inspect(|handle| assert_eq!(handle.to_bytes(), input));
    take(&mut input).and_then(import_and_use);
}

fn import_and_use((is_mapped, is_mended, flips, slice, offset): Input) -> Option<()> {
    let mut rank = LoneRank::start();
    let core = rank.core.clone();
    let memory = if is_mapped {
        Memory::shared(LENGTH, false).unwrap()
    } else {
        Memory::from_vec(vec![0; LENGTH])
    };
    let region = Region::expose(&core, &Arc::new(memory), RegionOptions::default()).unwrap();
    let real = region.handle().to_bytes();
    let flipped: Vec<_> = real.iter().zip(flips).map(|(byte, flip)| byte ^ flip).collect();
    let mut handle = Handle::from_bytes(&flipped).unwrap();
    if is_mended {
        handle = handle.mended(core.job_key);
    }
    if let Some((offset, length)) = slice {
        handle = handle.slice(offset, length).ok()?;
    }

    let mut import = Import::new(&core, handle).ok()?;
    import.step(&core).ok()?;
    rank.step(None);
    let id = region.handle().contents(core.job_key).unwrap().id;
    let remote = import.step(&core).ok()?.filter(|remote| remote.memory.id() == id.0)?;
    let start = remote.memory.start.address.checked_sub(region.view.bytes().address());
    assert!(start.unwrap() as usize + remote.len() <= LENGTH);

    let (mut context, place) = (Context::new(&core, 0, 0).unwrap(), remote.at(offset));
    for _ in 0..3 {
        let _ = context.try_post(Put::new(place, &[1; 9]).signal(Signal::set(place, 1)));
        let _ = context.try_post(Get::new(place, region.slice(0, 16)));
        let _ = context.try_post(Atomic::fetch_add(place, 1).result_to(&region, 0));
        rank.step(None);
        let _ = context.progress();
    }
    Some(())
}
