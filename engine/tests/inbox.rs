//! What an inbox's short cuts must not change, on a rank's operations on itself.

use std::time::Duration;

use tagwire::{Context, Engine, Message, Result, Settings, Solo};

fn start() -> Result<Engine> {
    Engine::join(&mut Solo, Settings::default())
}

/// Long enough for every ring but one to be let go.
fn idle(context: &mut Context) -> Result<()> {
    (0..1000).try_for_each(|_| context.progress().map(|count| assert_eq!(count, 0)))
}

fn send(context: &mut Context, tag: u64) -> Result<()> {
    context.try_post(Message::new(0, 0, &[]).tag(tag))?;
    context.fence()
}

/// One poll, or a second if the service thread had the inbox's lock just then.
fn poll(mut progress: impl FnMut() -> Result<usize>) -> Result<usize> {
    match progress()? {
        0 => std::thread::sleep(Duration::from_millis(200)),
        count => return Ok(count),
    }
    progress()
}

fn connected(engine: &Engine) -> Result<Context> {
    let mut context = engine.context()?;
    context.connect(0).map(|()| context)
}

#[test]
fn the_poll_after_any_number_of_empty_ones_delivers() -> Result<()> {
    let engine = start()?;
    let (mut queue, mut poller) = (engine.inbox(0)?.queue(0, 4)?, engine.context()?);
    let mut senders = Vec::new();
    for tag in 0..200 {
        if tag % 50 == 0 {
            idle(&mut poller)?;
            senders.push(connected(&engine)?);
        }
        for _ in 0..tag * 7 % 400 {
            assert_eq!(poller.progress()?, 0);
        }
        let sender = tag as usize / 3 % senders.len();
        send(&mut senders[sender], tag)?;
        assert_eq!(poll(|| poller.progress())?, 1);
        assert_eq!(queue.pop().map(|event| event.tag), Some(tag));
    }
    Ok(())
}

#[test]
fn what_another_drain_left_behind_is_delivered_by_the_next_poll() -> Result<()> {
    let engine = start()?;
    let inbox = engine.inbox(0)?;
    let (mut queue, mut poller) = (inbox.queue(0, 1)?, engine.context()?);
    let mut senders = [connected(&engine)?, connected(&engine)?];
    for (round, sender) in [0, 1, 1, 0].into_iter().enumerate() {
        idle(&mut poller)?;
        (0..round).try_for_each(|_| poller.progress().map(drop))?;
        (0..2).try_for_each(|tag| send(&mut senders[sender], tag))?;
        // It answers the doorbell, and the full queue holds up the second.
        assert_eq!(poll(|| inbox.progress())?, 1);
        assert_eq!(queue.pop().map(|event| event.tag), Some(0));
        assert_eq!(poll(|| poller.progress())?, 1);
        assert_eq!(queue.pop().map(|event| event.tag), Some(1));
    }
    Ok(())
}

#[test]
fn copied_and_lent_messages_mix_in_a_queue_of_any_capacity() -> Result<()> {
    let engine = start()?;
    let mut context = engine.context()?;
    for (target, capacity) in (0..).zip([16, 2048, 16384]) {
        let mut queue = engine.inbox(0)?.queue(target, capacity)?;
        let bytes = |number: usize| vec![number as u8; [513, 8, 65, 40, 257, 200, 512][number % 7]];
        for first in (0..500).step_by(10) {
            (first..first + 10).try_for_each(|number| context.send(0, target, &bytes(number)))?;
            for number in first..first + 10 {
                let received = queue.receive(())?;
                assert_eq!(received.bytes(), bytes(number), "message {number} of {capacity}");
                if number % 3 == 0 {
                    std::mem::forget(received);
                }
            }
        }
    }
    Ok(())
}
