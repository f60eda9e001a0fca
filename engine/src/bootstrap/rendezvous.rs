//! A bootstrap that needs only an address and a token: every rank connects to rank 0.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use borsh::{BorshDeserialize, BorshSerialize};

use super::Bootstrap;
use crate::oob::stream::{Address, Listener, Stream, same_secret};
use crate::{Error, MAX_RANKS, Rank, Result, process};

const LONGEST_TOKEN: usize = 1024;
const LONGEST_HELLO: usize = LONGEST_TOKEN + 64;
const LONGEST_MESSAGE: usize = 1 << 30;
/// How long, and how many, connections may stay silent before they have shown the token.
const STRANGER_LIMIT: Duration = Duration::from_secs(5);
const MOST_STRANGERS: usize = 256;
const LONGEST_SLEEP: Duration = Duration::from_millis(200);

#[derive(BorshSerialize, BorshDeserialize)]
struct Hello {
    token: String,
    rank: Rank,
    size: usize,
}

/// Rank 0's answer to a hello, once all have come or the start has failed.
type Verdict = Result<(), String>;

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
        Error::check_limit("the length of the token", token.len(), LONGEST_TOKEN)?;
        if rank >= size {
            return Err(Error::UnknownRank { rank, size });
        }
        if token.is_empty() {
            return Err(Error::Bootstrap("the token is empty".into()));
        }
        let addresses = resolve(address.trim())?;
        let hello = Hello { token: token.into(), rank, size };
        let deadline = Deadline::after(timeout);
        let links = match rank {
            0 => host(&addresses, &hello, deadline),
            _ => join(&addresses, &hello, deadline).map(|stream| BTreeMap::from([(0, stream)])),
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
        let lost = |rank: Rank| {
            move |error| Error::Bootstrap(format!("lost rank {rank} during start-up: {error}"))
        };
        let mut all = vec![mine.to_vec()];
        for (&rank, link) in &mut self.links {
            if rank == 0 {
                return send(link, &all[0], deadline)
                    .and_then(|()| receive(link, deadline))
                    .map_err(lost(0));
            }
            all.push(receive(link, deadline).map_err(lost(rank))?);
        }
        self.links
            .iter_mut()
            .try_for_each(|(&rank, link)| send(link, &all, deadline).map_err(lost(rank)))?;
        Ok(all)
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

fn receive<T: BorshDeserialize>(stream: &mut Stream, deadline: Deadline) -> io::Result<T> {
    loop {
        if let Some(frame) = stream.receive(LONGEST_MESSAGE)? {
            return borsh::from_slice(&frame.bytes);
        }
        process::poll(&mut [stream.interest()], deadline.next_sleep()?);
    }
}

fn join(addresses: &[Address], hello: &Hello, deadline: Deadline) -> Result<Stream, String> {
    let mut pause = Duration::from_micros(50);
    let mut problem = "the address resolves to nothing".to_owned();
    for address in addresses.iter().cycle() {
        let Ok(left) = deadline.next_sleep() else { break };
        let attempt = Stream::connect(address).and_then(|mut stream| {
            send(&mut stream, hello, deadline)?;
            Ok(receive::<Verdict>(&mut stream, deadline)?.map(|()| stream))
        });
        match attempt {
            Ok(verdict) => {
                return verdict.map_err(|reason| format!("rank 0 at {address} says: {reason}"));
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

fn host(
    addresses: &[Address],
    own: &Hello,
    deadline: Deadline,
) -> Result<BTreeMap<Rank, Stream>, String> {
    let mut listener = Err("the address resolves to nothing".to_owned());
    for address in addresses {
        let bind = |_| {
            Listener::bind(address).map_err(|error| format!("cannot listen at {address}: {error}"))
        };
        listener = listener.or_else(bind);
    }
    let mut members = BTreeMap::new();
    // The listener closes before anyone is answered, so a second engine's hello waits for ours.
    let verdict = gather(listener?, own, deadline, &mut members);
    for member in members.values_mut() {
        // A member that has gone is found by the first allgather.
        let _ = send(member, &verdict, Deadline::after(STRANGER_LIMIT));
    }
    verdict.map(|()| members)
}

fn gather(
    listener: Listener,
    own: &Hello,
    deadline: Deadline,
    members: &mut BTreeMap<Rank, Stream>,
) -> Verdict {
    let mut strangers = VecDeque::<(Stream, Deadline)>::new();
    while members.len() + 1 < own.size {
        let sleep = deadline.next_sleep().map_err(|_| {
            let missing: Vec<_> =
                (1..own.size).filter(|rank| !members.contains_key(rank)).take(16).collect();
            format!("ranks {missing:?} did not come within {:?}", deadline.1)
        })?;
        let waiting = strangers.iter().map(|(stream, _)| stream.interest());
        process::poll(&mut waiting.chain([listener.interest()]).collect::<Vec<_>>(), sleep);
        let accepted =
            listener.accept().map_err(|error| format!("cannot accept another rank: {error}"))?;
        strangers.extend(accepted.map(|stream| (stream, Deadline::after(STRANGER_LIMIT))));
        strangers.drain(..strangers.len().saturating_sub(MOST_STRANGERS));
        for (mut stream, patience) in std::mem::take(&mut strangers) {
            match stream.receive(LONGEST_HELLO) {
                Ok(Some(frame)) => admit(stream, &frame.bytes, own, members)?,
                Ok(None) if patience.next_sleep().is_ok() => {
                    strangers.push_back((stream, patience))
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// A stranger is turned away. A holder of the token that does not fit fails the whole start.
fn admit(
    mut stream: Stream,
    hello: &[u8],
    own: &Hello,
    members: &mut BTreeMap<Rank, Stream>,
) -> Verdict {
    let Ok(Hello { token, rank, size }) = borsh::from_slice(hello) else { return Ok(()) };
    let is_member = same_secret(own.token.as_bytes(), token.as_bytes());
    let refusal = if !is_member {
        "wrong token; all ranks need the same TAGWIRE_TOKEN".to_owned()
    } else if size != own.size || rank >= size {
        format!("rank {rank} expects {size} ranks, and rank 0 expects {}", own.size)
    } else if rank == 0 || members.contains_key(&rank) {
        format!("two processes claim rank {rank}")
    } else {
        members.insert(rank, stream);
        return Ok(());
    };
    // A courtesy that must not hold us up.
    let _ = send(&mut stream, &Verdict::Err(refusal.clone()), Deadline::after(Duration::ZERO));
    if is_member { Err(refusal) } else { Ok(()) }
}
