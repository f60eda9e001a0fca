//! Calls that move no data, and are timed for their own sake.

use tagwire::Result;

use super::payload::Word;
use super::transfer::{Put, SILENT, Transfer, Turn};
use super::{Pace, Station, Work};
use crate::Op;

impl Work<'_> {
    pub(super) fn chore(&mut self, pace: &mut Pace) -> Result<()> {
        let (engine, &Station { case, target, .. }) = (self.engine, &*self.station);
        let Work { lane, station, .. } = self;
        let options = case.shape.region_options();
        match case.op {
            Op::Barrier => repeat(pace, || engine.barrier(())),
            Op::Allocate => repeat(pace, || engine.allocate_with(case.size, options).map(drop)),
            Op::Register => {
                // Its pages have been touched, as those of a buffer in use would have.
                let mut bytes = Some(vec![1; case.size]);
                repeat(pace, || {
                    let region = engine.register(bytes.take().unwrap_or_default(), options)?;
                    bytes = region.deregister()?;
                    Ok(())
                })
            }
            Op::FirstContact => repeat(pace, || {
                let (mut context, ends) =
                    (engine.context_for(lane.thread)?, station.links[0].ends(target));
                Put::<_, SILENT>(Word::<false>).post(&mut context, ends, Turn::in_burst(0, 0))?;
                context.flush()
            }),
            _ => repeat(pace, || lane.context.progress().map(drop)),
        }
    }
}

#[inline(always)]
fn repeat(pace: &mut Pace, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    pace.run(&mut |mut numbers| numbers.try_for_each(|_| call()))
}
