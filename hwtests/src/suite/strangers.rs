//! Clients without the job's secrets, at the sockets of the test's own job.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{FromRawFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, SocketAddrAny, SocketAddrUnix, SocketType};

use crate::case::{Case, Need};
use crate::job::Job;
use crate::outcome::Outcome;
use crate::pattern::pattern;
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    // The sockets are the same whatever carries the data.
    let pair = |case: Case| case.ranks(2).needs(Need::SharedMemory).once();
    vec![pair(Case::new(at_the_bootstrap_socket)), pair(Case::new(at_each_ranks_listeners))]
}

/// Well under the time that a silent client gets.
const AT_ONCE: Duration = Duration::from_secs(2);
/// The engine waits 5 s, and looks every second.
const IN_THE_END: Duration = Duration::from_secs(8);
/// More than the engine attends to at a time.
const CROWD: usize = 80;

struct Stranger {
    socket: File,
    since: Instant,
}

impl Stranger {
    fn saying(bytes: &[u8], address: &SocketAddrAny) -> std::io::Result<Self> {
        let socket = net::socket(address.address_family(), SocketType::STREAM, None)?;
        net::connect(&socket, address)?;
        sockopt::set_socket_timeout(&socket, Timeout::Recv, Some(IN_THE_END))?;
        let mut stranger = Self { socket: socket.into(), since: Instant::now() };
        match stranger.socket.write_all(bytes) {
            Err(error) if !is_hang_up(&error) => Err(error),
            _ => Ok(stranger),
        }
    }

    fn assert_dropped(mut self, within: Duration, what: &str) {
        if let Err(error) = self.socket.read_to_end(&mut Vec::new()) {
            assert!(is_hang_up(&error), "{what}: {error}");
        }
        let stay = self.since.elapsed();
        assert!(stay < within, "{what}: dropped after {stay:?}");
    }
}

fn is_hang_up(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}

/// A frame as the engine sends it: the length, no descriptors, and the bytes that follow.
fn frame(claimed: u32, bytes: &[u8]) -> Vec<u8> {
    [&claimed.to_le_bytes()[..], &[0], bytes].concat()
}

fn assert_nonsense_is_dropped(address: &SocketAddrAny) -> Outcome {
    let wrong_key = [&pattern("key", 16)[..], &1_u64.to_le_bytes()].concat();
    for (what, bytes) in [
        ("another protocol", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("garbage", pattern("garbage", 1000)),
        ("garbage in a frame", frame(20, &pattern("garbage", 20))),
        ("an empty frame", frame(0, &[])),
        ("rank 1 with a wrong key", frame(24, &wrong_key)),
        ("an oversized message", frame(8 << 20, &vec![1; 8 << 20])),
        ("the start of an endless message", frame(u32::MAX, &[1])),
    ] {
        Stranger::saying(&bytes, address)?.assert_dropped(AT_ONCE, what);
    }
    Ok(())
}

/// One says nothing, and one stops within a frame. A third hangs up at once.
fn silent_clients(address: &SocketAddrAny) -> Outcome<[Stranger; 2]> {
    Stranger::saying(&[], address)?;
    Ok([Stranger::saying(&[], address)?, Stranger::saying(&frame(24, &[1]), address)?])
}

fn crowd(address: &SocketAddrAny) -> Outcome<Vec<Stranger>> {
    Ok((0..CROWD).map(|_| Stranger::saying(&[], address)).collect::<Result<_, _>>()?)
}

fn at_the_bootstrap_socket(run: &Run) -> Outcome {
    let mut waiting = Vec::new();
    if run.rank() == 1 {
        let text = std::env::var("TAGWIRE_ADDRESS")?;
        let address = match text.strip_prefix('@') {
            Some(name) => SocketAddrUnix::new_abstract_name(name.as_bytes())?.into(),
            None => text.parse::<SocketAddr>()?.into(),
        };
        while Stranger::saying(&[], &address).is_err() {
            std::thread::sleep(Duration::from_millis(10));
        }
        let silent = silent_clients(&address)?;
        assert_nonsense_is_dropped(&address)?;
        silent.into_iter().for_each(|client| client.assert_dropped(IN_THE_END, "a silent client"));
        waiting = crowd(&address)?;
    }
    Job::start(run)?.greet(0)?;
    waiting.into_iter().for_each(|client| client.assert_dropped(IN_THE_END, "one of a crowd"));
    Ok(())
}

/// The addresses at which this process listens.
#[allow(unsafe_code)]
fn listeners() -> Outcome<Vec<SocketAddrAny>> {
    let mut found = Vec::new();
    for entry in fs::read_dir("/proc/self/fd")? {
        let number = entry?.file_name().to_string_lossy().parse()?;
        // SAFETY: it takes no pointer, and fails if the descriptor has been closed meanwhile.
        let copy = unsafe { libc::dup(number) };
        // SAFETY: nothing else owns the copy.
        let copy = (copy >= 0).then(|| unsafe { OwnedFd::from_raw_fd(copy) });
        if let Some(socket) = copy.filter(|copy| sockopt::socket_acceptconn(copy) == Ok(true)) {
            found.push(net::getsockname(socket)?);
        }
    }
    Ok(found)
}

fn at_each_ranks_listeners(run: &Run) -> Outcome {
    let inherited = listeners()?;
    let mut job = Job::start(run)?;
    let mut addresses = listeners()?;
    addresses.retain(|address| !inherited.contains(address));
    assert_eq!(addresses.len(), 1 + usize::from(run.spans_nodes()), "{addresses:?}");
    let mut silent = Vec::new();
    for address in &addresses {
        silent.extend(silent_clients(address)?);
        assert_nonsense_is_dropped(address)?;
    }
    job.greet(0)?;
    silent.into_iter().for_each(|client| client.assert_dropped(IN_THE_END, "a silent client"));

    // Links that were idle have closed by now, so a new connection must get past the crowd.
    let _crowds = addresses.iter().map(crowd).collect::<Outcome<Vec<_>>>()?;
    job.context = job.engine.context()?;
    job.greet(1)?;
    assert_eq!(job.engine.acknowledge_deaths(), []);
    Ok(job.barrier()?)
}
