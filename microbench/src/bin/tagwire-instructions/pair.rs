//! The two ranks, which take each burst in step.

use anyhow::{Result, ensure};
use tagwire::{Context, Engine, Queue, Rank, Region, Target};

use crate::area::{self, Effect};
use crate::meter::{BURST, Meter, await_device, counted, meet};

pub const ARRIVALS: Target = 0;

pub struct Pair<'a> {
    pub context: Context,
    arrivals: Queue,
    region: &'a Region,
    rank: Rank,
    meter: Meter,
}

impl<'a> Pair<'a> {
    pub fn new(engine: &Engine, region: &'a Region, meter: Meter) -> Result<Self> {
        let arrivals = engine.inbox(0)?.queue(ARRIVALS, 4 * BURST)?;
        Ok(Self { context: engine.context()?, arrivals, region, rank: engine.rank(), meter })
    }

    /// Counts what `burst` costs its sender, or in a row named `receive-...` its receiver.
    pub fn row(
        &mut self,
        name: &str,
        (effect, size): (Effect, usize),
        burst: &mut dyn FnMut(&mut Context) -> tagwire::Result<()>,
    ) -> Result<()> {
        let Self { context, arrivals, region, rank, meter } = self;
        if *rank == Rank::from(name.starts_with("receive-")) {
            return meter.measure(name, || {
                area::fill_near(region)?;
                meet()?;
                counted(|| burst(context))?;
                effect.check_near(region, size)?;
                meet()
            });
        }
        let source = area::source();
        let message = &source[..if effect == Effect::Sends { size } else { 0 }];
        meter.measure(name, || {
            area::fill_far(region)?;
            meet()?;
            meet()?;
            if effect.notifies() {
                counted(|| receive(arrivals, message))?;
            }
            // Credit may be on its way back.
            await_device();
            effect.check_far(region, size)
        })
    }
}

#[inline(never)]
fn receive(arrivals: &mut Queue, message: &[u8]) -> Result<()> {
    for index in 0..BURST {
        let arrival = arrivals.receive(())?;
        ensure!(arrival.tag == area::slot(index) as u64, "the wrong tag arrived");
        ensure!(index > 0 || arrival.bytes() == message, "the wrong message arrived");
    }
    Ok(())
}
