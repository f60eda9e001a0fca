//! A verified transfer in both directions between the two ranks of a job.

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tagwire::{Compare, Context, Engine, Error, Region, Remote, Signal, Transport, Wait};

/// Below any MTU.
const SMALL: usize = 8;
pub const LARGE: usize = 1 << 20;
/// Longer than the device takes to give up, so that its error is the one reported.
const PATIENCE: Duration = Duration::from_secs(30);

const SIGNAL: usize = 0;
const COUNTER: usize = 8;
const DATA: usize = 64;

pub type Outcome = Result<Success, Failure>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Success {
    /// What carried the data.
    pub route: String,
    /// Why this process may not copy from the other, if both are on this node and it may not.
    pub copy_refusal: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
}

/// In rising order of how much it explains.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// No engine started.
    Start,
    /// Not even a small packet got through.
    Unreachable,
    /// Small packets got through, and large ones did not.
    LargePackets,
    WrongData,
    LockedMemory,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { cause: Cause::Start, message: message.to_string() }
    }

    /// For `map_err`: blames the step, unless the error says more.
    fn during(step: Cause) -> impl Fn(Error) -> Self {
        move |error| {
            let is_limit = matches!(error, Error::LockedMemory { .. });
            Self { cause: if is_limit { Cause::LockedMemory } else { step }, ..Self::new(error) }
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::during(Cause::Start)(error)
    }
}

/// Both ranks call it.
pub fn run(engine: &Engine) -> Outcome {
    let peer = 1 - engine.rank();
    let (mut context, region) = (engine.context()?, engine.allocate(DATA + LARGE)?);
    context.set_timeout(Some(PATIENCE));
    let remotes = engine.exchange(&region, patiently(&mut context));
    let remote = remotes.map_err(Failure::during(Cause::Unreachable))?.swap_remove(peer);
    let mut ends = Ends { engine, context, region, remote };
    for (round, (length, step)) in
        (0..).zip([(SMALL, Cause::Unreachable), (LARGE, Cause::LargePackets)])
    {
        if !ends.swap(round, length).map_err(Failure::during(step))? {
            let message = format!("{length} bytes arrived, but not as they were sent");
            return Err(Failure { cause: Cause::WrongData, message });
        }
    }
    let route = match engine.nic() {
        Some(nic) if engine.transport_to(peer)? == Transport::Verbs => {
            let (device, gid) = (&nic.device.name, nic.gid.address.to_canonical());
            format!("verbs ({device} port {}, GID {gid})", nic.port.number)
        }
        _ => "shared memory".into(),
    };
    Ok(Success { route, copy_refusal: None })
}

struct Ends<'a> {
    engine: &'a Engine,
    context: Context,
    region: Region,
    remote: Remote,
}

impl Ends<'_> {
    /// Puts a pattern, gets it back and adds to a word, as the peer does. Says whether both ranks
    /// found everything right.
    fn swap(&mut self, round: u64, length: usize) -> tagwire::Result<bool> {
        let Self { engine, context, region, remote } = self;
        let (ours, theirs) = (pattern(engine.rank(), length), pattern(remote.rank(), length));
        let (mut arrived, mut fetched) = (vec![0; length], vec![0; length]);
        context.put_signal(
            remote.at(DATA),
            &ours[..],
            Signal::set(remote.at(SIGNAL), round + 1),
        )?;
        context.flush()?;
        region.wait_until(SIGNAL, Compare::Equal, round + 1, patiently(context))?;
        region.read(DATA, &mut arrived)?;
        context.get(remote.at(DATA), &mut fetched)?;
        let count = context.fetch_add(remote.at(COUNTER), 1)?;
        let is_right = arrived == theirs && fetched == ours && count == round;
        let verdicts = engine.allgather(&[is_right.into()], patiently(context))?;
        Ok(verdicts.iter().all(|verdict| verdict == &[1]))
    }
}

fn patiently(context: &mut Context) -> Wait<'_> {
    Wait::default().driving(context).timeout(PATIENCE)
}

/// Never zero, and with a prime period, so that a misplaced packet shows.
fn pattern(rank: usize, length: usize) -> Vec<u8> {
    (0..length).map(|offset| ((offset + length + 100 * rank) % 251 + 1) as u8).collect()
}
