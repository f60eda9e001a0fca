//! A bootstrap that needs only an address and a token: every rank connects to rank 0.

#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use borsh::{BorshDeserialize, BorshSerialize};

use super::Bootstrap;
use crate::oob::encode;
use crate::oob::stream::{Address, Listener, MOST_STRANGERS, Stream, patience, same_secret};
use crate::{Error, MAX_RANKS, Rank, Result, process};

const LONGEST_HELLO: usize = 256;
const LONGEST_MESSAGE: usize = 1 << 30;
const LONGEST_SLEEP: Duration = Duration::from_millis(200);

type Nonce = [u8; 16];
type Proof = [u8; 32];

/// Who this process is. The token itself is never sent: each side proves that it holds it.
struct Identity<'a> {
    token: &'a str,
    rank: Rank,
    size: usize,
}

impl Identity<'_> {
    fn prove(&self, speaker: Rank, nonces: [Nonce; 2]) -> Proof {
        hmac_sha256::HMAC::mac(encode(&(speaker, nonces)), self.token)
    }
}

/// The answer to the nonce with which rank 0 greets each connection.
#[derive(BorshSerialize, BorshDeserialize)]
struct Hello {
    nonce: Nonce,
    rank: Rank,
    size: usize,
    proof: Proof,
}

/// Rank 0's answer to a hello, once all have come or the start has failed.
type Verdict = Result<Proof, String>;

/// Rank 0's answer in an allgather. The error names the rank that it lost.
type Gathered = Result<Vec<Vec<u8>>, String>;

struct Stranger {
    stream: Stream,
    nonce: Nonce,
    since: Instant,
}

/// Each with the proof that we owe it.
type Members = BTreeMap<Rank, (Stream, Proof)>;

/// Ranks that met at an address. Rank 0 listens there; the others retry until it does.
pub struct Rendezvous {
    rank: Rank,
    size: usize,
    home: Option<IpAddr>,
    timeout: Duration,
    /// Rank 0 has one for each other rank; the others have one for rank 0.
    links: BTreeMap<Rank, Stream>,
}

impl Rendezvous {
    /// Waits up to `timeout` for all ranks. `address` is `HOST:PORT`, or `@NAME` within one node.
    pub fn new(
        rank: Rank,
        size: usize,
        address: &str,
        token: &str,
        timeout: Duration,
    ) -> Result<Self> {
        let token = token.trim();
        Error::check_limit("the number of ranks", size, MAX_RANKS)?;

        if rank >= size {
            return Err(Error::UnknownRank { rank, size });
        }
        if token.is_empty() {
            return Err(Error::Bootstrap("the token is empty".into()));
        }
        let addresses = resolve(address.trim())?;
        let own = Identity { token, rank, size };
        let deadline = Deadline::after(timeout);
        let links = match rank {
            0 => host(&addresses, &own, deadline),
            _ => join(&addresses, &own, deadline).map(|stream| BTreeMap::from([(0, stream)])),
        };
        let links = links.map_err(Error::Bootstrap)?;
        let homes = links
            .values()
            .filter_map(Stream::tcp_address)
            .map(|address| address.ip().to_canonical());
        // Rank 0 may be reached over loopback by its own node and from outside by the others.
        let home = homes.into_iter().find(|ip| !ip.is_loopback());
        Ok(Self { rank, size, home, timeout, links })
    }
}

impl Bootstrap for Rendezvous {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn home(&self) -> Option<IpAddr> {
        self.home
    }

    fn allgather(&mut self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        let deadline = Deadline::after(self.timeout);
        let lost = |rank: Rank| move |error| format!("lost rank {rank} during start-up: {error}");
        if let Some(link) = self.links.get_mut(&0) {
            // If rank 0 has hung up, it may have said why first.
            let _ = send(link, &mine, deadline);
            let answer: Gathered =
                receive(link, LONGEST_MESSAGE, deadline).map_err(lost(0)).flatten();
            return answer.map_err(Error::Bootstrap);
        }
        let theirs = self
            .links
            .iter_mut()
            .map(|(&rank, link)| receive(link, LONGEST_MESSAGE, deadline).map_err(lost(rank)));
        let all: Gathered = std::iter::once(Ok(mine.to_vec())).chain(theirs).collect();
        for link in self.links.values_mut() {
            // One that has gone must not keep the rest from their answer. The next allgather finds
            // it, or the heartbeats do.
            let _ = send(link, &all, deadline);
        }
        all.map_err(Error::Bootstrap)
    }
}

#[derive(Clone, Copy)]
struct Deadline(Instant, Duration);

impl Deadline {
    fn after(timeout: Duration) -> Self {
        Self(Instant::now(), timeout)
    }

    fn next_sleep(self) -> io::Result<Duration> {
        let left = self.1.checked_sub(self.0.elapsed()).ok_or(io::ErrorKind::TimedOut)?;
        Ok(left.min(LONGEST_SLEEP))
    }
}

fn resolve(text: &str) -> Result<Vec<Address>> {
    if let Some(name) = text.strip_prefix('@') {
        return Ok(vec![Address::Local(name.into())]);
    }
    let problem = |error| Error::Bootstrap(format!("cannot use {text:?} as HOST:PORT: {error}"));
    Ok(text.to_socket_addrs().map_err(problem)?.map(Address::Tcp).collect())
}

fn send(stream: &mut Stream, message: &impl BorshSerialize, deadline: Deadline) -> io::Result<()> {
    stream.queue(&borsh::to_vec(message)?, Vec::new());
    stream.flush()?;
    while !stream.is_flushed() {
        process::poll(&mut [stream.interest()], deadline.next_sleep()?);
        stream.flush()?;
    }
    Ok(())
}

fn receive<T: BorshDeserialize>(
    stream: &mut Stream,
    limit: usize,
    deadline: Deadline,
) -> io::Result<T> {
    loop {
        if let Some(frame) = stream.receive(limit)? {
            return borsh::from_slice(&frame.bytes);
        }
        process::poll(&mut [stream.interest()], deadline.next_sleep()?);
    }
}

fn join(addresses: &[Address], own: &Identity<'_>, deadline: Deadline) -> Result<Stream, String> {
    let mut pause = Duration::from_micros(50);
    let mut problem = "the address resolves to nothing".to_owned();
    for address in addresses.iter().cycle() {
        let Ok(left) = deadline.next_sleep() else { break };
        match knock(address, own, deadline) {
            Ok(verdict) => {
                return verdict.map_err(|reason| format!("rank 0 at {address}: {reason}"));
            }
            Err(error) => {
                problem = format!("no job formed at {address} within {:?}: {error}", deadline.1)
            }
        }
        std::thread::sleep(pause.min(left));
        pause = (pause * 3 / 2).min(LONGEST_SLEEP);
    }
    Err(problem)
}

/// The outer error is worth another try.
fn knock(
    address: &Address,
    own: &Identity<'_>,
    deadline: Deadline,
) -> io::Result<Result<Stream, String>> {
    let mut stream = Stream::connect(address)?;
    // With nobody listening, the kernel may give us that very port and connect us to ourselves.
    if matches!(address, Address::Tcp(target) if stream.tcp_address() == Some(*target)) {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    let nonce = process::random().map_err(io::Error::other)?;
    let nonces = [receive(&mut stream, LONGEST_HELLO, deadline)?, nonce];
    send(
        &mut stream,
        &Hello { nonce, rank: own.rank, size: own.size, proof: own.prove(own.rank, nonces) },
        deadline,
    )?;
    Ok(receive::<Verdict>(&mut stream, 4096, deadline)?.and_then(|proof| {
        same_secret(&own.prove(0, nonces), &proof)
            .then_some(stream)
            .ok_or("it does not hold the token".into())
    }))
}

fn host(
    addresses: &[Address],
    own: &Identity<'_>,
    deadline: Deadline,
) -> Result<BTreeMap<Rank, Stream>, String> {
    let mut listener = Err("the address resolves to nothing".to_owned());
    for address in addresses {
        let bind = |_| {
            Listener::bind(address).map_err(|error| format!("cannot listen at {address}: {error}"))
        };
        listener = listener.or_else(bind);
    }
    let mut members = Members::new();
    // The listener closes before anyone is answered, so a second engine's hello waits for ours.
    let outcome = gather(listener?, own, deadline, &mut members);
    let answer = |(rank, (mut stream, proof))| {
        // A member that has gone is found by the first allgather.
        send_at_once(&mut stream, &outcome.clone().map(|()| proof));
        (rank, stream)
    };
    let links = members.into_iter().map(answer).collect();
    outcome.map(|()| links)
}

/// For a message that any socket has room for. A failure shows in the next receive.
fn send_at_once(stream: &mut Stream, message: &impl BorshSerialize) {
    let _ = send(stream, message, Deadline::after(Duration::ZERO));
}

fn gather(
    listener: Listener,
    own: &Identity<'_>,
    deadline: Deadline,
    members: &mut Members,
) -> Result<(), String> {
    let mut strangers = Vec::<Stranger>::new();
    while members.len() + 1 < own.size {
        let sleep = deadline.next_sleep().map_err(|_| {
            let missing: Vec<_> =
                (1..own.size).filter(|rank| !members.contains_key(rank)).take(16).collect();
            format!("ranks {missing:?} did not come within {:?}", deadline.1)
        })?;
        let door = Some(&listener).filter(|_| strangers.len() < MOST_STRANGERS);
        let waiting = strangers.iter().map(|stranger| stranger.stream.interest());
        process::poll(&mut waiting.chain(door.map(Listener::interest)).collect::<Vec<_>>(), sleep);
        let accepted = door.map_or(Ok(None), Listener::accept);
        if let Some(mut stream) =
            accepted.map_err(|error| format!("cannot accept another rank: {error}"))?
        {
            let nonce = process::random().map_err(|error| error.to_string())?;
            send_at_once(&mut stream, &nonce);
            strangers.push(Stranger { stream, nonce, since: Instant::now() });
        }
        let patience = patience(strangers.len());
        for mut stranger in std::mem::take(&mut strangers) {
            match stranger.stream.receive(LONGEST_HELLO) {
                Ok(Some(frame)) => admit(stranger, &frame.bytes, own, members)?,
                Ok(None)
                    if stranger.since.elapsed() < patience && !stranger.stream.holds_files() =>
                {
                    strangers.push(stranger)
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// A stranger is turned away. A holder of the token that does not fit fails the whole start.
fn admit(
    mut stranger: Stranger,
    hello: &[u8],
    own: &Identity<'_>,
    members: &mut Members,
) -> Result<(), String> {
    let Ok(Hello { nonce, rank, size, proof }) = borsh::from_slice(hello) else { return Ok(()) };
    let nonces = [stranger.nonce, nonce];
    let is_member = same_secret(&own.prove(rank, nonces), &proof);
    let refusal = if !is_member {
        "wrong token; all ranks need the same TAGWIRE_TOKEN".to_owned()
    } else if size != own.size || rank >= size {
        format!("rank {rank} expects {size} ranks, and rank 0 expects {}", own.size)
    } else if rank == 0 || members.contains_key(&rank) {
        format!("two processes claim rank {rank}")
    } else {
        members.insert(rank, (stranger.stream, own.prove(0, nonces)));
        return Ok(());
    };
    send_at_once(&mut stranger.stream, &Verdict::Err(refusal.clone()));
    if is_member { Err(refusal) } else { Ok(()) }
}
