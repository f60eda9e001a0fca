//! Another rank's greeting, contact and report.

use super::rank::newcomer;
use super::{Target, take};
use crate::Result;
use crate::oob::{OutOfBand, Sockets, encode};

pub(super) const TARGET: Target = Target { name: "start-up", seeds, run };

#[derive(Clone, Copy, borsh::BorshSerialize, borsh::BorshDeserialize)]
enum Part {
    Greeting,
    Report,
    /// Of a rank on another node.
    Contact,
}

/// Their service is never stepped, so nothing is sent to the contacts.
fn sockets() -> Box<Sockets> {
    Box::new(Sockets::listen(0, None).unwrap())
}

/// Starts rank 0 of two. `edit` turns what it says itself into what rank 1 says.
fn start(mut edit: impl FnMut(Part, Vec<u8>) -> Vec<u8>) -> Result<()> {
    let newcomer = newcomer(sockets());
    let greetings = [newcomer.greeting(), edit(Part::Greeting, newcomer.greeting())];
    let equipped = newcomer.equip(&greetings)?;
    let reports = [equipped.report(), edit(Part::Report, equipped.report())];
    equipped.finish(Ok(&reports)).map(drop)
}

fn seeds() -> Vec<Vec<u8>> {
    let contact = (0u64, Some(std::net::SocketAddr::from(([127, 0, 0, 1], 0))), [0u8; 16]);
    let failure = Err::<(), _>("a reason".to_owned());
    let mut seeds = vec![encode(&(Part::Contact, contact)), encode(&(Part::Report, failure))];
    let keep = |part, bytes: Vec<u8>| {
        seeds.push([encode(&part), bytes.clone()].concat());
        bytes
    };
    start(keep).unwrap();
    seeds
}

fn run(mut input: &[u8]) {
    let outcome = match take(&mut input) {
        None => return,
        Some(Part::Contact) => sockets().introduce(&[(input, false)]),
        Some(fuzzed) => {
            start(|part, valid| if part as u8 == fuzzed as u8 { input.to_vec() } else { valid })
        }
    };
    drop(outcome.map_err(|error| error.to_string()));
}
