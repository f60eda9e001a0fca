//! The out-of-band channel over Unix sockets within a node and TCP between nodes.
//!
//! A link carries messages one way. It is opened on first use, begins with the receiver's key, and
//! ends with an empty frame when it has been idle, so a rank holds few sockets in a large job.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};
use rustix::event::{PollFd, PollFlags};

use super::stream::{Address, Listener, MOST_STRANGERS, Stream, patience, same_secret};
use super::{Event, IDLE_LIMIT, OutOfBand, encode};
use crate::{Error, Rank, Result, process};

const LONGEST_MESSAGE: usize = 16 << 20;

type Key = [u8; 16];

#[derive(BorshSerialize, BorshDeserialize)]
struct Contact {
    name: u64,
    /// None for a rank of this node.
    tcp: Option<SocketAddr>,
    key: Key,
}

// Every rank keeps one for each peer.
const _: () = assert!(size_of::<Contact>() <= 64);

impl Contact {
    fn address(&self) -> Address {
        self.tcp.map_or_else(|| Address::Local(format!("tagwire-{:016x}", self.name)), Address::Tcp)
    }
}

struct Outgoing {
    stream: Stream,
    last_used: Duration,
}

struct Incoming {
    stream: Stream,
    from: Option<Rank>,
    since: Duration,
}

pub(crate) struct Sockets {
    rank: Rank,
    own: Contact,
    contacts: Vec<Contact>,
    listeners: Vec<Listener>,
    /// Accepting failed, so the listeners stay readable and must not cut a sleep short.
    cannot_accept: bool,
    outgoing: BTreeMap<Rank, Outgoing>,
    /// Links whose goodbye is queued.
    ending: Vec<Stream>,
    incoming: Vec<Incoming>,
    events: Vec<Event>,
}

impl Sockets {
    /// Listens within the node and, if there may be other nodes, on `home`.
    pub(crate) fn listen(rank: Rank, home: Option<IpAddr>) -> Result<Self> {
        let mut own = Contact {
            name: u64::from_ne_bytes(process::random()?),
            tcp: None,
            key: process::random()?,
        };
        let addresses = [Some(own.address()), home.map(|ip| Address::Tcp((ip, 0).into()))];
        let listeners =
            addresses.iter().flatten().map(Listener::bind).collect::<io::Result<Vec<_>>>();
        let listeners = listeners.map_err(Error::system("listen for peers"))?;
        own.tcp = listeners.iter().find_map(Listener::tcp_address);
        let (contacts, outgoing, ending, incoming, events) = Default::default();
        Ok(Self {
            rank,
            own,
            contacts,
            listeners,
            cannot_accept: false,
            outgoing,
            ending,
            incoming,
            events,
        })
    }

    fn link(&mut self, to: Rank, now: Duration) -> io::Result<&mut Outgoing> {
        let vacant = match self.outgoing.entry(to) {
            Entry::Occupied(link) => return Ok(link.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let contact = &self.contacts[to];
        let mut stream = Stream::connect(&contact.address())?;
        stream.queue(&[&contact.key[..], &(self.rank as u64).to_le_bytes()].concat(), Vec::new());
        Ok(vacant.insert(Outgoing { stream, last_used: now }))
    }

    fn failure(rank: Rank, error: &io::Error) -> Event {
        use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset};
        match error.kind() {
            ConnectionRefused | ConnectionReset | BrokenPipe => Event::Refused(rank),
            _ => Event::Unsent(rank, error.to_string()),
        }
    }

    fn end_links(&mut self, mut should_end: impl FnMut(&Outgoing) -> bool) {
        for (_, mut link) in self.outgoing.extract_if(.., |_, link| should_end(link)) {
            link.stream.queue(&[], Vec::new());
            self.ending.push(link.stream);
        }
        self.ending.retain_mut(|stream| stream.flush().is_ok() && !stream.is_flushed());
    }

    fn accept(&mut self, now: Duration) {
        self.cannot_accept = false;
        for listener in &self.listeners {
            for _ in self.strangers()..MOST_STRANGERS {
                let accepted = listener.accept().inspect_err(|_| self.cannot_accept = true);
                let Ok(Some(stream)) = accepted else { break };
                self.incoming.push(Incoming { stream, from: None, since: now });
            }
        }
    }

    fn strangers(&self) -> usize {
        self.incoming.iter().filter(|link| link.from.is_none()).count()
    }

    /// Returns whether the link stays open.
    fn read(&mut self, link: &mut Incoming) -> bool {
        loop {
            let limit = if link.from.is_some() { LONGEST_MESSAGE } else { size_of::<Key>() + 8 };
            match (link.stream.receive(limit), link.from) {
                (Ok(None), from) => return from.is_some() || !link.stream.holds_files(),
                (Ok(Some(frame)), None) => {
                    link.from = self.admit(&frame.bytes);
                    if link.from.is_none() {
                        return false;
                    }
                }
                (Ok(Some(frame)), Some(_)) if frame.bytes.is_empty() => return false,
                (Ok(Some(frame)), Some(from)) => {
                    self.events.push(Event::Message {
                        from,
                        bytes: frame.bytes,
                        files: frame.files,
                    });
                }
                (Err(_), from) => {
                    self.events.extend(from.map(Event::Lost));
                    return false;
                }
            }
        }
    }

    fn admit(&self, hello: &[u8]) -> Option<Rank> {
        let (key, rank) = hello.split_last_chunk()?;
        let rank = u64::from_le_bytes(*rank) as Rank;
        (same_secret(&self.own.key, key) && rank < self.contacts.len()).then_some(rank)
    }
}

impl OutOfBand for Sockets {
    fn contact(&self) -> Vec<u8> {
        encode(&self.own)
    }

    fn introduce(&mut self, ranks: &[(&[u8], bool)]) -> Result<()> {
        for (rank, &(bytes, is_near)) in ranks.iter().enumerate() {
            let contact = borsh::from_slice::<Contact>(bytes)
                .ok()
                .filter(|contact| is_near || contact.tcp.is_some());
            let contact = contact.ok_or_else(|| {
                Error::Bootstrap(format!(
                    "rank {rank} has no address that other nodes reach; do not start over loopback"
                ))
            })?;
            self.contacts.push(Contact { tcp: contact.tcp.filter(|_| !is_near), ..contact });
        }
        if self.contacts.iter().all(|contact| contact.tcp.is_none()) {
            self.listeners.truncate(1);
        }
        Ok(())
    }

    fn send(&mut self, to: Rank, message: &[u8], files: Vec<OwnedFd>, now: Duration) {
        let sent = self.link(to, now).and_then(|link| {
            link.last_used = now;
            link.stream.queue(message, files);
            link.stream.flush()
        });
        if let Err(error) = sent {
            self.outgoing.remove(&to);
            self.events.push(Self::failure(to, &error));
        }
    }

    fn flush(&mut self) {
        self.outgoing.retain(|&rank, link| {
            link.stream
                .flush()
                .inspect_err(|error| self.events.push(Self::failure(rank, error)))
                .is_ok()
        });
    }

    fn poll(&mut self, now: Duration) -> Vec<Event> {
        self.flush();
        self.end_links(|link| link.stream.is_flushed() && now > link.last_used + IDLE_LIMIT);

        let incoming = self.incoming.iter().map(|link| link.stream.interest());
        let mut interests: Vec<_> =
            incoming.chain(self.listeners.iter().map(Listener::interest)).collect();
        process::poll(&mut interests, Duration::ZERO);
        let ready: Vec<_> =
            interests.iter().map(|interest| !interest.revents().is_empty()).collect();
        let (links_ready, listeners_ready) = ready.split_at(self.incoming.len());
        if listeners_ready.contains(&true) {
            self.accept(now);
        }
        let mut links = std::mem::take(&mut self.incoming);
        let mut links_ready = links_ready.iter();
        links.retain_mut(|link| links_ready.next() == Some(&false) || self.read(link));
        self.incoming = links;
        let patience = patience(self.strangers());
        self.incoming.retain(|link| link.from.is_some() || now <= link.since + patience);
        std::mem::take(&mut self.events)
    }

    fn sleep(&mut self, wakers: &[BorrowedFd<'_>], timeout: Duration) {
        let sending = self.outgoing.values().map(|link| &link.stream).chain(&self.ending);
        let streams = sending
            .filter(|stream| !stream.is_flushed())
            .chain(self.incoming.iter().map(|link| &link.stream));
        let listeners = self
            .listeners
            .iter()
            .filter(|_| !self.cannot_accept && self.strangers() < MOST_STRANGERS)
            .map(Listener::interest);
        let wakers = wakers.iter().map(|waker| PollFd::new(waker, PollFlags::IN));
        let mut interests: Vec<_> =
            streams.map(Stream::interest).chain(listeners).chain(wakers).collect();
        process::poll(
            &mut interests,
            if self.events.is_empty() { timeout } else { Duration::ZERO },
        );
    }

    fn close(&mut self) -> bool {
        self.end_links(|_| true);
        self.ending.is_empty()
    }
}
