// A tool watches each rank send tagged puts to its neighbour. Its events, its performance variables
// and the program's own counts must agree.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tagwire::tool::{Detail, EventType, PerformanceVariable, Safety};
use tagwire::{Engine, Opcode, Target};

const ARRIVED: Target = 0;
const PUTS: u64 = 1000;

fn main() -> tagwire::Result<()> {
    let engine = Engine::start()?;
    let (mut context, tools) = (engine.context()?, engine.tools());
    let (arrived, region) = (engine.inbox(0)?.counter(ARRIVED)?, engine.allocate(8)?);

    // Attach before the exchange: after it, a neighbour's puts may arrive at any time.
    let session = tools.session()?;
    let puts = session.handle(PerformanceVariable::find("tagged_put_operations")?)?;
    let bytes = session.handle(PerformanceVariable::find("tagged_put_bytes")?)?;
    session.start()?;
    let count = |name| -> tagwire::Result<_> {
        let (registration, count) =
            (tools.register(EventType::find(name)?)?, Arc::<AtomicU64>::default());
        let seen = count.clone();
        // A thread-safe callback suits every moment, so no event is dropped.
        registration.set_callback(Safety::ThreadSafe, move |event| match event.detail() {
            Detail::Post { operation: Opcode::TaggedPut, .. }
            | Detail::Completion { operation: Opcode::TaggedPut, failed: false, .. }
            | Detail::Notification { target: ARRIVED, .. } => _ = seen.fetch_add(1, Relaxed),
            _ => {}
        })?;
        Ok((registration, count))
    };
    let counts = [count("post")?, count("completion")?, count("notification")?];

    // This callback is safe only at set-up, so every post is dropped, and reported in the end.
    let (careless, dropped) =
        (tools.register(EventType::find("post")?)?, Arc::<AtomicU64>::default());
    let reported = dropped.clone();
    careless.set_dropped_handler(move |drops| _ = reported.fetch_add(drops.count, Relaxed))?;

    let regions = engine.exchange(&region, &mut context)?;
    let next = &regions[(engine.rank() + 1) % engine.size()];
    careless.set_callback(Safety::None, |_| unreachable!("a post is not set-up"))?;
    for tag in 0..PUTS {
        context.tagged_put(next.at(0), &tag.to_ne_bytes(), ARRIVED, tag)?;
    }
    careless.free(|| {})?;
    context.flush()?;
    arrived.wait(PUTS, &mut context)?;

    let counts = counts.map(|(_registration, count)| count.load(Relaxed));
    assert_eq!(counts, [PUTS; 3], "posts, completions and notifications");
    assert_eq!((puts.read()?, bytes.read()?, dropped.load(Relaxed)), (PUTS, 8 * PUTS, PUTS));
    println!("rank {} saw {PUTS} posts, completions and notifications", engine.rank());
    engine.barrier(&mut context)
}
