//! One case, set up on both ranks, and its trials.

use std::ops::ControlFlow;

use anyhow::{Context as _, Result};
use tagwire::{Remote, Target};

use crate::arena::Arena;
use crate::meter::Stopwatch;
use crate::payload::Ends;
use crate::reader::Reader;
use crate::transfer::ARRIVALS;
use crate::workload::Workload;
use crate::{Case, Length, Measurement, Meter, Op, Pair, Size, machine};

/// A case that is ready to run.
pub struct Bench<'a> {
    pair: &'a mut Pair,
    arena: Arena,
    remote: Remote,
    /// Where messages go.
    target: Target,
    reader: Option<Reader>,
    /// Whether every trial so far was right on both ranks.
    verified: bool,
}

impl<'a> Bench<'a> {
    /// Follows: allocates and exchanges the case's memory. The leader does so in [`Pair::propose`].
    pub fn set_up(pair: &'a mut Pair, case: Case) -> Result<Self> {
        Self::new(pair, case, false)
    }

    pub(crate) fn new(pair: &'a mut Pair, case: Case, leads: bool) -> Result<Self> {
        machine::require_memory(case, 1)?;
        let arena = Arena::new(&pair.engine, case)
            .with_context(|| format!("cannot allocate for a size of {}", Size(case.size)))?;
        let is_handled = case.op == Op::MessageHandled;
        let target = if is_handled { pair.next_target() } else { ARRIVALS };
        // A handler adds to each later poll of its inbox, so the measured rank gets none.
        let reader = (is_handled && !leads)
            .then(|| Reader::new(pair.engine.inbox(0)?, target, pair.peer(), arena.layout))
            .transpose()?;
        let remote = pair.engine.exchange(&arena.region, ())?.swap_remove(pair.peer());
        Ok(Self { pair, arena, remote, target, reader, verified: true })
    }

    /// Leads: warms up, times the case and ends it.
    ///
    /// `watch` is called between trials, outside the timed part, with the fraction of the row that
    /// is done. If it breaks, the row ends with what it has, marked `interrupted`.
    pub fn measure(
        mut self,
        length: Length,
        mut watch: impl FnMut(f64) -> ControlFlow<()>,
    ) -> Result<Measurement> {
        let (iterations, elapsed) = length.run(|iterations| {
            let mut stopwatch = Stopwatch::default();
            self.lead(iterations, &mut stopwatch).map(|()| stopwatch.0)
        })?;
        let measurement = Measurement::new(self.pair, &self.arena, iterations, elapsed)?;
        let interrupted = watch(1.0).is_break();
        Ok(Measurement { interrupted, verified: self.finish()?, ..measurement })
    }

    /// Leads: runs one trial under `meter`.
    pub fn lead(&mut self, iterations: u64, meter: &mut impl Meter) -> Result<()> {
        self.pair.tell(&Some(iterations))?;
        self.trial(iterations, true, meter)
    }

    /// Leads: ends the case. True if every trial was verified.
    pub fn finish(self) -> Result<bool> {
        self.pair.tell(&None::<u64>).map(|()| self.verified)
    }

    /// Follows until the leader ends the case. True if every trial was verified.
    pub fn follow(mut self) -> Result<bool> {
        while let Some(iterations) = self.pair.listen()? {
            self.trial(iterations, false, &mut Stopwatch::default())?;
        }
        Ok(self.verified)
    }

    fn trial(&mut self, iterations: u64, leads: bool, meter: &mut impl Meter) -> Result<()> {
        let Self { pair, arena, remote, target, reader, .. } = self;
        arena.reset()?;
        pair.line_up()?;
        let workload = Workload {
            case: arena.case,
            iterations,
            leads,
            ends: Ends { local: &arena.region, remote, rank: arena.rank },
            context: &mut pair.context,
            arrivals: &mut pair.arrivals,
            target: *target,
            reader: reader.as_ref(),
        };
        let went_right = workload.run(meter)?;
        pair.context.flush()?;
        pair.doze_in_barrier()?;

        pair.context.progress()?;
        let extra_events = std::iter::from_fn(|| pair.arrivals.pop()).count();
        let was_read = reader.as_ref().is_none_or(|reader| reader.has_read(iterations));
        let is_right =
            went_right && was_read && extra_events == 0 && arena.is_right(iterations, leads)?;
        self.verified &= pair.swap::<bool>(&is_right)? && is_right;
        Ok(())
    }
}
