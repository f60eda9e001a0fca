// Each rank puts a greeting into its neighbour's memory, and signals that it has arrived.

use tagwire::{Compare, Engine, Signal};

const SIGNAL: usize = 0;
const TEXT: usize = 8;

fn main() -> tagwire::Result<()> {
    let engine = Engine::start()?;
    let mut context = engine.context()?;

    // Every rank exposes a region and imports everyone else's.
    let region = engine.allocate(4096)?;
    let regions = engine.exchange(&region, &mut context)?;
    let next = &regions[(engine.rank() + 1) % engine.size()];

    // The signal, here the length of the text, is never visible before the text.
    let greeting = format!("hello from rank {}", engine.rank());
    let signal = Signal::set(next.at(SIGNAL), greeting.len() as u64);
    context.put_signal(next.at(TEXT), greeting.as_bytes(), signal)?;

    let length = region.wait_until(SIGNAL, Compare::NotEqual, 0, &mut context)?;
    let mut text = vec![0; length as usize];
    region.read(TEXT, &mut text)?;

    let previous = (engine.rank() + engine.size() - 1) % engine.size();
    assert_eq!(text, format!("hello from rank {previous}").as_bytes());
    println!("rank {} got: {}", engine.rank(), String::from_utf8_lossy(&text));
    context.flush()
}
