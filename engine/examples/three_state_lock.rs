// A lock at rank 0 that is free, held, or held and wanted. Its holder keeps it from one piece of
// work to the next, until the third state shows that another rank is waiting.

use std::time::Duration;

use tagwire::{Compare, Context, Engine, Place, Result};

const FREE: u64 = 0;
const HELD: u64 = 1;
const WANTED: u64 = 2;
const ROUNDS: u64 = 50;

fn acquire(context: &mut Context, lock: Place<'_>) -> Result<()> {
    // The swap tells the holder about us, or takes a lock that has just become free.
    if context.compare_swap(lock, FREE, HELD)? != FREE && context.swap(lock, WANTED)? != FREE {
        await_turn(context, lock)?;
    }
    Ok(())
}

// One request and one reply, however long it takes. It leaves WANTED for those behind us.
fn await_turn(context: &mut Context, lock: Place<'_>) -> Result<()> {
    context.wait_then_set(lock, Compare::Equal, FREE, WANTED).map(|_| ())
}

fn release(context: &mut Context, lock: Place<'_>) -> Result<()> {
    // The next holder must see our work.
    context.flush()?;
    assert_ne!(context.swap(lock, FREE)?, FREE);
    Ok(())
}

fn read(context: &mut Context, count: Place<'_>) -> Result<u64> {
    let mut bytes = [0; 8];
    context.get(count, &mut bytes).map(|()| u64::from_ne_bytes(bytes))
}

fn main() -> Result<()> {
    let engine = Engine::start()?;
    let mut context = engine.context()?;
    let region = engine.allocate(16)?;
    let regions = engine.exchange(&region, &mut context)?;
    let (lock, count) = (regions[0].at(0), regions[0].at(8));

    let mut turns = 1;
    acquire(&mut context, lock)?;
    for _ in 0..ROUNDS {
        // A get, some work and a put, which would lose counts without the lock.
        let value = read(&mut context, count)?;
        std::thread::sleep(Duration::from_millis(1));
        context.put(count, &(value + 1).to_ne_bytes())?;
        context.fence()?;
        if context.fetch(lock)? == WANTED {
            release(&mut context, lock)?;
            // To the back of the line, since `acquire` could take it past the waiters.
            await_turn(&mut context, lock)?;
            turns += 1;
        }
    }
    release(&mut context, lock)?;

    engine.barrier(&mut context)?;
    assert_eq!(read(&mut context, count)?, ROUNDS * engine.size() as u64);
    println!("rank {} counted {ROUNDS} times in {turns} turns", engine.rank());
    // Rank 0's region must outlive everyone's last get.
    engine.barrier(&mut context)
}
