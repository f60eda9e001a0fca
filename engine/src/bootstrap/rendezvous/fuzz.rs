//! The fuzz target for what strangers and members say at a rendezvous.

use super::*;
use crate::fuzz::{Target, take};

pub(crate) const TARGET: Target = Target { name: "rendezvous", seeds, run };

const OWN: Identity<'_> = Identity { token: "token", rank: 0, size: 4 };

fn seeds() -> Vec<Vec<u8>> {
    let hello =
        |rank| (true, encode(&Hello { nonce: [1; _], rank, size: OWN.size, proof: [0; _] }));
    let other = |bytes| encode(&(false, bytes));
    vec![
        encode(&[hello(1), hello(2), hello(2)]),
        other(encode(&Verdict::Err("a reason".into()))),
        other(encode(&vec![vec![1u8; 3]; 2])),
    ]
}

/// The input is messages, each with whether its sender holds the token.
fn run(mut input: &[u8]) {
    let address = Address::Local(format!(
        "tagwire-fuzz-{:x}",
        u64::from_ne_bytes(process::random().unwrap())
    ));
    let (_listener, mut members) = (Listener::bind(&address).unwrap(), Members::new());
    let messages = std::iter::from_fn(|| take::<(bool, Vec<u8>)>(&mut input));
    for (has_token, mut bytes) in messages.take(8) {
        drop((borsh::from_slice::<Verdict>(&bytes), borsh::from_slice::<Vec<Vec<u8>>>(&bytes)));
        let nonce = process::random().unwrap();
        if has_token && let Ok(hello) = borsh::from_slice::<Hello>(&bytes) {
            bytes = encode(&Hello { proof: OWN.prove(hello.rank, [nonce, hello.nonce]), ..hello });
        }
        let stranger =
            Stranger { stream: Stream::connect(&address).unwrap(), nonce, since: Instant::now() };
        let before = members.len();
        let outcome = admit(stranger, &bytes, &OWN, &mut members);
        assert!(has_token || outcome.is_ok() && members.len() == before);
        assert!(members.keys().all(|rank| (1..OWN.size).contains(rank)));
    }
}
