//! Loops of compare-swaps that overlap on one connection.

use tagwire::simulator::{Simulation, each_seed};
use tagwire::{Atomic, Engine, Put};

use crate::set_up;

#[test]
fn a_handlers_loop_and_its_callers_both_end() {
    let overlap = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, 24)?;
        let (own, handlers) = (&remotes[0], remotes[0].clone());
        context.handler(0, move |poster, event| {
            poster.post(Atomic::fetch_xor(handlers.at(8), 1 << event.user_data)).unwrap();
        })?;
        for bit in 0..16 {
            context.post(Put::new(own.at(16), &[1; 8]).on_completion(0, bit))?;
            context.fetch_xor(own.at(0), 1 << bit)?;
        }
        context.flush().and_then(|()| context.flush())?;
        Ok([region.load(0)?, region.load(8)?])
    };
    each_seed(100, |seed| {
        assert_eq!(Simulation::new(1, seed).run(overlap), Ok(vec![Some([0xffff; 2])]))
    });
}
