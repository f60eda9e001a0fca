//! Bytes on the service thread's socket: frames, and the key that admits a link.

use std::io::Write;
use std::net::SocketAddr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixStream};
use std::time::Duration;

use super::{Target, take};
use crate::oob::{Event, OutOfBand, Sockets, encode};

pub(super) const TARGET: Target = Target { name: "sockets", seeds, run };

/// A socket takes this much without blocking.
const LONGEST: usize = 1 << 15;

fn frame(payload: &[u8]) -> Vec<u8> {
    [&encode(&(payload.len() as u32, 0u8)), payload].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let frames = [frame(&[0; 24]), frame(b"message"), frame(&[])].concat();
    let seed =
        |key: bool, piece: u8| [encode(&(key.then_some(1u64), piece)), frames.clone()].concat();
    vec![seed(true, 255), seed(true, 2), seed(false, 255)]
}

/// The input starts with the rank that a holder of the key claims, and the size of each write.
fn run(mut input: &[u8]) {
    let Some((claim, piece)) = take::<(Option<u64>, u8)>(&mut input) else { return };
    let mut sockets = Sockets::listen(0, None).unwrap();
    let contact = sockets.contact();
    sockets.introduce(&[(&contact[..], true); 2]).unwrap();
    let (name, _, key) = take::<(u64, Option<SocketAddr>, [u8; 16])>(&mut &contact[..]).unwrap();
    let address = net::SocketAddr::from_abstract_name(format!("tagwire-{name:016x}")).unwrap();
    let mut client = UnixStream::connect_addr(&address).unwrap();

    let hello = claim.map(|rank| frame(&encode(&(key, rank)))).unwrap_or_default();
    let bytes = [&hello, &input[..input.len().min(LONGEST)]].concat();
    let mut events = Vec::new();
    for piece in bytes.chunks(usize::from(piece).pow(2) + 1) {
        // It fails once we have been dropped.
        let _ = client.write_all(piece);
        events.extend(sockets.poll(Duration::ZERO));
    }
    drop(client);
    events.extend(sockets.poll(Duration::ZERO));
    for event in events {
        let (Event::Message { from, .. } | Event::Lost(from)) = event else {
            panic!("nothing was sent")
        };
        assert!(from < 2 && claim == Some(from as u64));
    }
}
