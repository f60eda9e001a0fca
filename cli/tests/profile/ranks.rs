//! What the ranks do.

use std::time::Duration;

use tagwire::{Engine, Error, Get, Message, Put, Signal};

pub const ROUNDS: usize = 20;
pub const FLOOD: usize = 400_000;

/// Does nothing unless another test has started it.
#[test]
fn rank() -> tagwire::Result<()> {
    let Ok(scenario) = std::env::var("SCENARIO") else { return Ok(()) };
    let engine = Engine::start().unwrap_or_else(|error| panic!("{error}"));
    let (mut context, inbox) = (engine.context()?, engine.inbox(0)?);
    let (arrived, slot, region) = (inbox.counter(0)?, inbox.counter(1)?, engine.allocate(64)?);
    let next = (engine.rank() + 1) % engine.size();
    let remote = engine.exchange(&region, &mut context)?.swap_remove(next);
    for tag in 0..ROUNDS as u64 {
        context.put(remote.at(0), b"plain")?;
        context.tagged_put(remote.at(0), b"tagged", 0, tag)?;
        context.post(Get::new(remote.at(0), &region).tagged(0, u64::MAX - tag))?;
        context.post(Message::new(next, 0, b"message").tag(tag))?;
        context.post(Put::new(remote.at(0), b"signal").signal(Signal::add_to_slot(1, 1)))?;
    }
    context.flush()?;
    arrived.wait(3 * ROUNDS as u64, &mut context)?;
    slot.wait(ROUNDS as u64, &mut context)?;
    engine.barrier(&mut context)?;

    match scenario.as_str() {
        "drop" => {}
        "exit" => std::process::exit(0),
        "fork" => {
            fork_and_exit();
            context.put(remote.at(0), b"after")?;
        }
        "flood" => {
            for _ in 0..FLOOD {
                context.send(next, 0, b"")?;
            }
            arrived.wait((3 * ROUNDS + FLOOD) as u64, &mut context)?;
        }
        "endless" => loop {
            context.put(remote.at(0), b"again")?;
        },
        "blocked" => {
            let mut queue = inbox.queue(2, 1)?;
            let message = || Message::new(next, 2, b"");
            context.set_timeout(Some(Duration::from_millis(200)));
            let sent = (0..).take_while(|_| context.post(message()).is_ok()).count();
            (0..100).for_each(|_| assert_eq!(context.try_post(message()), Err(Error::WouldBlock)));
            (0..sent).try_for_each(|_| queue.wait(&mut context).map(drop))?;
            context.post(message().tag(77))?;
            queue.wait(&mut context)?;
        }
        "abandoned" if engine.rank() == 0 => {
            assert_eq!(engine.try_barrier(), Err(Error::WouldBlock));
            context.send(next, 0, b"go")?;
            assert_eq!(slot.wait(u64::MAX, &mut context), Err(Error::PeerDead { rank: 1 }));
        }
        "abandoned" => {
            arrived.wait(3 * ROUNDS as u64 + 1, &mut context)?;
            std::process::exit(0);
        }
        other => panic!("no scenario {other}"),
    }
    Ok(())
}

#[allow(unsafe_code)]
fn fork_and_exit() {
    let mut status = -1;
    // SAFETY: the child only runs the exit handlers, which is what is being tested.
    unsafe {
        match libc::fork() {
            0 => libc::exit(0),
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!(status, 0);
}
