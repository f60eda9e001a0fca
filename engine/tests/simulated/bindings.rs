//! The calls that only bindings use.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tagwire::simulator::{self, Fault, Simulation, each_seed};
use tagwire::{Error, Get, Put};

use crate::set_up;

#[test]
fn a_lean_put_that_the_device_refuses_fails_the_flush() {
    let lost = AtomicUsize::new(0);
    each_seed(30, |seed| {
        let outcome = Simulation::new(2, seed).run(|engine| {
            let (mut context, _region, remotes) = set_up(&engine, 8)?;
            let put = Put::new(remotes[1].at(0), &[1; 8]);
            let mut was_lost = false;
            if engine.rank() == 0 {
                context.post(put)?;
                context.flush()?;
                simulator::inject(Fault::RefusePost(0), Duration::ZERO);
                simulator::sleep(Duration::from_millis(1));
                if context.put_at_once(put) {
                    was_lost = matches!(context.flush(), Err(Error::ConnectionFailed { .. }));
                    assert!(was_lost);
                } else {
                    let _ = (context.post(put), context.flush());
                }
                context.post(put)?;
                context.flush()?;
            }
            engine.barrier(&mut context).map(|()| was_lost)
        });
        lost.fetch_add(usize::from(outcome.unwrap()[0] == Some(true)), Relaxed);
    });
    assert!(lost.load(Relaxed) > 0);
}

#[test]
fn a_rung_fetch_that_the_device_refuses_is_reported_at_once() {
    let refused = AtomicUsize::new(0);
    each_seed(30, |seed| {
        let outcome = Simulation::new(2, seed).run(|engine| {
            let (mut context, region, remotes) = set_up(&engine, 8)?;
            let (from, into) = (remotes[1].at(0), region.slice(0, 8));
            if engine.rank() == 0 {
                context.post(Get::new(from, into))?;
                context.flush()?;
                // This one holds the region, as the next requires.
                context.post(Get::new(from, into))?;
                simulator::inject(Fault::RefusePost(0), Duration::ZERO);
                simulator::sleep(Duration::from_millis(1));
                match context.ring_get(from, into) {
                    Some(false) => {
                        let error = context.report_refusal(1);
                        assert!(matches!(error, Err(Error::ConnectionFailed { .. })));
                        refused.fetch_add(1, Relaxed);
                    }
                    _ => drop(context.post(Get::new(from, into))),
                }
                let _ = context.flush();
                context.post(Get::new(from, into))?;
                context.flush()?;
            }
            engine.barrier(&mut context)
        });
        outcome.unwrap();
    });
    assert!(refused.load(Relaxed) > 0);
}
