//! A backlog to one peer holds up no post to another.

use std::time::Duration;

use tagwire::simulator::{self, Fault, Simulation, each_seed};
use tagwire::{Atomic, Context, Engine, Error, Message, Poster, Put, Rank, Remote, Result};

use crate::set_up;

const SLOW: Rank = 1;
const FAST: Rank = 2;
/// More than there are credits or send slots.
const FLOOD: u64 = 1200;
/// Far longer than the posts to the fast rank take, and shorter than any timeout.
const HOLD_UP: Duration = Duration::from_millis(200);

const ENDED: u16 = 0;
const FLOODER: u16 = 1;

/// What the slow rank's connection runs out of.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shortage {
    Credits,
    SendSlots,
    /// It waits for the replies to compare-swaps.
    Replies,
}

fn flood(poster: &mut Poster<'_>, slow: &Remote, shortage: Shortage) -> Result<()> {
    (0..FLOOD).try_for_each(|_| match shortage {
        Shortage::Credits => poster.post(Message::new(SLOW, 0, &[1; 8])),
        Shortage::SendSlots => poster.post(Put::new(slow.at(0), &[1; 8])),
        Shortage::Replies => poster.post(Atomic::fetch_or(slow.at(0), 1)),
    })
}

/// Has a handler fill the backlog, as only a handler is never refused.
fn post_past_backlog(context: &mut Context, remotes: &[Remote], shortage: Shortage) -> Result<()> {
    let (ended, fast) = (context.counter(ENDED)?, &remotes[FAST]);
    let handlers = remotes.to_vec();
    context.handler(FLOODER, move |poster, _| {
        flood(poster, &handlers[SLOW], shortage).unwrap();
        poster.post(Put::new(handlers[FAST].at(0), &[1; 8]).on_completion(ENDED, 0)).unwrap();
    })?;
    [SLOW, FAST].into_iter().try_for_each(|rank| context.send(rank, 0, &[]))?;
    context.flush()?;
    let began = simulator::now();
    if shortage != Shortage::Credits {
        simulator::inject(Fault::DropPackets(SLOW, HOLD_UP), Duration::ZERO);
    }
    context.post(Put::new(fast.at(0), &[1; 8]).on_completion(FLOODER, 0))?;
    ended.wait(1, &mut *context)?;
    assert_eq!(context.try_post(Message::new(SLOW, 0, &[])), Err(Error::WouldBlock));

    let before = simulator::usage(0).requests();
    context.try_post(Put::new(fast.at(0), &[2; 8]).on_completion(ENDED, 0))?;
    assert!(simulator::usage(0).requests() > before, "the put is not with the device");
    context.fence()?;
    context.post(Message::new(FAST, 0, &[]).on_completion(ENDED, 0))?;
    assert_eq!(context.swap(fast.at(0), 3)?, u64::from_ne_bytes([2; 8]));
    ended.wait(3, &mut *context)?;
    assert!(simulator::now() - began < HOLD_UP / 2, "they waited for the slow rank");
    context.flush()
}

#[test]
fn a_backlog_to_one_peer_holds_up_no_other() {
    for shortage in [Shortage::Credits, Shortage::SendSlots, Shortage::Replies] {
        let run = |engine: Engine| {
            let _arrivals = engine.inbox(0)?.counter(0)?;
            let (mut context, _region, remotes) = set_up(&engine, 8)?;
            match engine.rank() {
                0 => post_past_backlog(&mut context, &remotes, shortage)?,
                SLOW => simulator::sleep(HOLD_UP),
                _ => {}
            }
            engine.barrier(&mut context)
        };
        each_seed(5, |seed| {
            assert_eq!(Simulation::new(3, seed).run(run), Ok(vec![Some(()); 3]), "{shortage:?}")
        });
    }
}
