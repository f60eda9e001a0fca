//! What a notification costs its receiver: the poll, the delivery, the caller's read, posting the
//! receive again, and returning credit. A rank sends to itself, uncounted.

use std::ffi::CString;
use std::hint::black_box;

use anyhow::{Result, ensure};
use tagwire::{Context, Engine, Queue, Target};
use tagwire_microbench::BURST;

use crate::{COUNTED, Counter, UNTIL_IDLE, WARM_UP, callgrind};

const QUEUE: Target = 901;
const COUNTER: Target = 902;

pub fn count(engine: &Engine) -> Result<()> {
    let (mut context, region, inbox) = (engine.context()?, engine.allocate(8)?, engine.inbox(0)?);
    let (mut queue, counter) = (inbox.queue(QUEUE, 4 * BURST)?, inbox.counter(COUNTER)?);
    let (far, rank, context) = (engine.import(region.handle())?, engine.rank(), &mut context);
    let far = &far;
    let put_to =
        |target| move |on: &mut Context, tag| on.tagged_put(far.at(0), &[1; 8], target, tag);
    row("receive/queue", context, put_to(QUEUE), || read_tags(&mut queue))?;
    let mut sent = 0;
    row("receive/counter", context, put_to(COUNTER), || {
        sent += BURST as u64;
        Ok(counter.wait(sent, ())? == sent)
    })?;
    let send =
        |on: &mut Context, tag| on.post(tagwire::Message::new(rank, QUEUE, &[1; 8]).tag(tag));
    row("receive/message", context, send, || read_tags(&mut queue))
}

/// `receive` takes a burst, and says whether it was as sent.
fn row(
    name: &str,
    context: &mut Context,
    send: impl Fn(&mut Context, u64) -> tagwire::Result<()>,
    mut receive: impl FnMut() -> tagwire::Result<bool>,
) -> Result<()> {
    for count in [WARM_UP, COUNTED] {
        callgrind::zero();
        for _ in 0..count / BURST as u64 {
            // A burst fits the send queue, so only the first drives progress, and with it the inbox.
            (0..BURST as u64).try_for_each(|tag| send(context, tag))?;
            std::thread::sleep(UNTIL_IDLE);
            ensure!(Counter::add(&mut receive)?, "{name}: the wrong tags arrived");
            context.flush()?;
        }
    }
    callgrind::dump(&CString::new(format!("{name} {COUNTED}"))?);
    Ok(())
}

#[inline(never)]
fn read_tags(queue: &mut Queue) -> tagwire::Result<bool> {
    let (count, mut sum) = (black_box(BURST as u64), 0);
    for _ in 0..count {
        sum += queue.wait(())?.tag;
    }
    Ok(sum == count * (count - 1) / 2)
}
