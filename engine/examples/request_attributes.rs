// Two libraries hang attributes on requests that the application waits for. One gets its staging
// buffers back when their puts end. The other, a tool, counts what ends by its kind.

use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use tagwire::{Class, Context, Engine, Key, Place, Put, Region, Request, Result, Status};

const BLOCK: usize = 4096;
const BLOCKS: usize = 12;
const BUFFERS: usize = 3;

/// Sends bytes through a few registered buffers, and never waits for a request itself.
struct Stager {
    free: Receiver<Region>,
    buffer: Key<Region>,
}

impl Stager {
    fn new(engine: &Engine) -> Result<Self> {
        let (give_back, free) = channel();
        for _ in 0..BUFFERS {
            give_back.send(engine.allocate(BLOCK)?).expect("the receiver is here");
        }
        // The device has finished with the buffer when this runs, whatever became of the request.
        Ok(Self { free, buffer: Key::new(move |buffer, _| _ = give_back.send(buffer)) })
    }

    /// None if all buffers are in use.
    fn put(&self, context: &mut Context, to: Place<'_>, bytes: &[u8]) -> Result<Option<Request>> {
        let Ok(buffer) = self.free.try_recv() else { return Ok(None) };
        buffer.write(0, bytes)?;
        let mut request = context.request(Put::new(to, &buffer))?;
        request.set_attribute(&self.buffer, buffer)?;
        Ok(Some(request))
    }
}

fn block(rank: usize, number: usize) -> [u8; BLOCK] {
    [(rank * BLOCKS + number + 1) as u8; BLOCK]
}

fn main() -> Result<()> {
    let engine = Engine::start()?;
    let (rank, size) = (engine.rank(), engine.size());
    let (mut context, region) = (engine.context()?, engine.allocate(BLOCKS * BLOCK)?);
    let next = engine.exchange(&region, &mut context)?.swap_remove((rank + 1) % size);

    let stager = Stager::new(&engine)?;
    let ended = Arc::new(Mutex::new(Vec::new()));
    let log = ended.clone();
    let tool = Key::new(move |(), status: Option<&Status>| {
        log.lock().unwrap().extend(status.map(|status| status.kind().class()))
    });

    let (mut requests, mut number) = (Vec::new(), 0);
    while number < BLOCKS {
        match stager.put(&mut context, next.at(number * BLOCK), &block(rank, number))? {
            Some(mut request) => {
                request.set_attribute(&tool, ())?;
                // Every third request is dropped at once. Its destructors run all the same.
                requests.extend((number % 3 != 0).then_some(request));
                number += 1;
            }
            None => match Request::wait_any(&mut requests, &mut context)? {
                Some((_, status)) => status.result()?,
                None => _ = context.progress()?,
            },
        }
    }

    // The flush must end before the barrier begins, so that the barrier publishes the puts.
    requests.push(context.request_flush());
    requests.last_mut().expect("it was just added").set_attribute(&tool, ())?;
    Request::wait_all(&mut requests, &mut context, |_, status| status.result())?;
    let mut barrier = engine.request_barrier(&mut context)?;
    barrier.set_attribute(&tool, ())?;
    barrier.wait(&mut context)?.result()?;

    let mut found = [0; BLOCK];
    for number in 0..BLOCKS {
        region.read(number * BLOCK, &mut found)?;
        assert_eq!(found, block((rank + size - 1) % size, number));
    }
    let count = |class| ended.lock().unwrap().iter().filter(|&&other| other == class).count();
    assert_eq!([Class::Rma, Class::Synchronisation, Class::Collective].map(count), [BLOCKS, 1, 1]);
    assert_eq!(stager.free.try_iter().count(), BUFFERS);
    println!("rank {rank}: {BLOCKS} puts through {BUFFERS} buffers, all given back");
    Ok(())
}
