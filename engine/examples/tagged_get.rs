// Each rank offers a series of tiles to its neighbour through one buffer. The tag of the
// neighbour's get tells it when the buffer may be filled again.

use tagwire::{Arrival, Engine, Get, Message, Rank, Target};

const OFFERED: Target = 0;
const FETCHED: Target = 1;
const TILES: u64 = 10;
const SIZE: usize = 64 << 10;

fn tile(owner: Rank, number: u64) -> Vec<u8> {
    vec![(owner as u64 * TILES + number) as u8; SIZE]
}

fn main() -> tagwire::Result<()> {
    let engine = Engine::start()?;
    let (mut context, inbox) = (engine.context()?, engine.inbox(0)?);
    let (rank, next) = (engine.rank(), (engine.rank() + 1) % engine.size());

    // Targets come before the exchange, so that they exist when a peer names them.
    let (mut offered, mut fetched) = (inbox.queue(OFFERED, 4)?, inbox.queue(FETCHED, 4)?);
    let (buffer, copy) = (engine.allocate(SIZE)?, engine.allocate(SIZE)?);
    let buffers = engine.exchange(&buffer, &mut context)?;

    for number in 0..TILES {
        buffer.write(0, &tile(rank, number))?;
        context.post(Message::new(next, OFFERED, &[]).tag(number))?;

        // As the reader: fetch the tile that the previous rank offers.
        let offer = offered.wait(&mut context)?;
        let get = Get::new(buffers[offer.rank].at(0), &copy);
        context.post(get.tagged(FETCHED, offer.tag).metadata(b"thanks"))?;
        context.flush()?;
        let mut bytes = vec![0; SIZE];
        copy.read(0, &mut bytes)?;
        assert!(bytes == tile(offer.rank, number), "the tile changed while it was read");

        // As the owner: after this, the buffer is ours again.
        let receipt = fetched.receive(&mut context)?;
        assert_eq!((receipt.arrival(), receipt.rank), (Some(Arrival::Get), next));
        assert_eq!((receipt.tag, receipt.length, receipt.bytes()), (number, SIZE, &b"thanks"[..]));
    }
    println!("rank {rank} passed {TILES} tiles through one buffer");
    engine.barrier(&mut context)
}
