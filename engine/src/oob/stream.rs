//! Non-blocking sockets that carry length-prefixed frames and, within a node, descriptors.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;
use std::{fmt, iter};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
/// The length, then the number of descriptors.
const PREFIX: usize = 5;
const MOST_FILES: usize = 3;
type Control = [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(MOST_FILES))];

#[derive(Clone, Debug)]
pub(crate) enum Address {
    /// An abstract Unix socket, which leaves nothing in the file system.
    Local(String),
    Tcp(SocketAddr),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(name) => write!(f, "@{name}"),
            Self::Tcp(address) => address.fmt(f),
        }
    }
}

fn socket(family: AddressFamily) -> io::Result<OwnedFd> {
    Ok(net::socket_with(family, SocketType::STREAM, FLAGS, None)?)
}

pub(crate) struct Listener(OwnedFd);

impl Listener {
    pub(crate) fn bind(address: &Address) -> io::Result<Self> {
        let socket = match address {
            Address::Local(name) => {
                let socket = socket(AddressFamily::UNIX)?;
                net::bind(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
                socket
            }
            Address::Tcp(address) => TcpListener::bind(address)?.into(),
        };
        rustix::io::ioctl_fionbio(&socket, true)?;
        // The kernel cuts this to its own limit.
        net::listen(&socket, i32::MAX)?;
        Ok(Self(socket))
    }

    pub(crate) fn tcp_address(&self) -> Option<SocketAddr> {
        tcp_address(&self.0)
    }

    pub(crate) fn accept(&self) -> io::Result<Option<Stream>> {
        match net::accept_with(&self.0, FLAGS) {
            Ok(socket) => Ok(Some(Stream::new(socket))),
            Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.0, PollFlags::IN)
    }
}

fn tcp_address(socket: &OwnedFd) -> Option<SocketAddr> {
    net::getsockname(socket).ok()?.try_into().ok()
}

pub(crate) struct Frame {
    pub bytes: Vec<u8>,
    pub files: Vec<OwnedFd>,
}

pub(crate) struct Stream {
    socket: OwnedFd,
    unsent: VecDeque<Frame>,
    /// Of the first unsent frame.
    sent: usize,
    /// The last send met a shortage, whose end no poll would show.
    is_stalled: bool,
    received: Vec<u8>,
    received_files: VecDeque<OwnedFd>,
}

impl Stream {
    fn new(socket: OwnedFd) -> Self {
        let (unsent, received, received_files) = Default::default();
        Self { socket, unsent, sent: 0, is_stalled: false, received, received_files }
    }

    /// Starts to connect. A TCP refusal shows in a later [`Self::flush`].
    pub(crate) fn connect(address: &Address) -> io::Result<Self> {
        let (socket, started) = match address {
            Address::Local(name) => {
                let socket = socket(AddressFamily::UNIX)?;
                let started =
                    net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?);
                (socket, started)
            }
            Address::Tcp(address) => {
                let family =
                    if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
                let socket = TcpStream::from(socket(family)?);
                socket.set_nodelay(true)?;
                let started = net::connect(&socket, address);
                (socket.into(), started)
            }
        };
        match started {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(Self::new(socket)),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn tcp_address(&self) -> Option<SocketAddr> {
        tcp_address(&self.socket)
    }

    pub(crate) fn queue(&mut self, payload: &[u8], files: Vec<OwnedFd>) {
        let prefix =
            (payload.len() as u32).to_le_bytes().into_iter().chain(iter::once(files.len() as u8));
        self.unsent
            .push_back(Frame { bytes: prefix.chain(payload.iter().copied()).collect(), files });
    }

    /// Whether descriptors have come for a frame that has not.
    pub(crate) fn holds_files(&self) -> bool {
        !self.received_files.is_empty()
    }

    pub(crate) fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }

    /// Sends as much as the socket takes.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.is_stalled = false;
        while let Some(frame) = self.unsent.front_mut() {
            let files: Vec<BorrowedFd<'_>> = frame.files.iter().map(AsFd::as_fd).collect();
            let mut space: Control = [MaybeUninit::uninit(); _];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if !files.is_empty() {
                control.push(SendAncillaryMessage::ScmRights(&files));
            }
            let bytes = [IoSlice::new(&frame.bytes[self.sent..])];
            match net::sendmsg(&self.socket, &bytes, &mut control, SendFlags::NOSIGNAL) {
                Ok(count) => self.sent += count,
                Err(Errno::AGAIN | Errno::INTR) => break,
                // Shortages pass, and dropping the link would look like our death.
                Err(Errno::NOBUFS | Errno::NOMEM | Errno::TOOMANYREFS) => {
                    self.is_stalled = true;
                    break;
                }
                Err(error) => return Err(error.into()),
            }
            frame.files.clear();
            if self.sent == frame.bytes.len() {
                self.unsent.pop_front();
                self.sent = 0;
            }
        }
        Ok(())
    }

    /// The next frame, if it has all arrived. The end of the stream is an error, as is a frame
    /// longer than `limit`.
    pub(crate) fn receive(&mut self, limit: usize) -> io::Result<Option<Frame>> {
        loop {
            if let Some((&[length @ .., files], rest)) = self.received.split_first_chunk::<PREFIX>()
            {
                let length = u32::from_le_bytes(length) as usize;
                if length > limit {
                    return Err(io::ErrorKind::InvalidData.into());
                }
                if let Some(bytes) = rest.get(..length).map(<[u8]>::to_vec) {
                    self.received.drain(..PREFIX + length);
                    // Fewer arrive if this process has run out of descriptors.
                    let files = usize::from(files).min(self.received_files.len());
                    return Ok(Some(Frame {
                        bytes,
                        files: self.received_files.drain(..files).collect(),
                    }));
                }
            }
            if !self.read()? {
                return Ok(None);
            }
        }
    }

    fn read(&mut self) -> io::Result<bool> {
        let mut bytes = [0; 16 << 10];
        let mut space: Control = [MaybeUninit::uninit(); _];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let slices = &mut [IoSliceMut::new(&mut bytes)];
        let count = match net::recvmsg(&self.socket, slices, &mut control, RecvFlags::CMSG_CLOEXEC)
        {
            Ok(message) if message.bytes == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(message) => message.bytes,
            Err(Errno::AGAIN | Errno::INTR) => return Ok(false),
            Err(error) => return Err(error.into()),
        };
        self.received.extend(&bytes[..count]);
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(files) = message {
                self.received_files.extend(files);
            }
        }
        if self.received_files.len() > 2 * MOST_FILES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(true)
    }

    /// Ready when it can send what is queued or, with nothing queued, when something arrives.
    pub(crate) fn interest(&self) -> PollFd<'_> {
        PollFd::new(
            &self.socket,
            if self.is_flushed() || self.is_stalled { PollFlags::IN } else { PollFlags::OUT },
        )
    }
}

/// Connections that have not shown who they are. Further ones wait in the listener's backlog.
pub(crate) const MOST_STRANGERS: usize = 64;

/// How long one of that many strangers may stay.
pub(crate) fn patience(strangers: usize) -> Duration {
    Duration::from_millis(if strangers < MOST_STRANGERS { 5000 } else { 2000 })
}

/// Compares secrets in a time that does not depend on where they differ.
pub(crate) fn same_secret(ours: &[u8], theirs: &[u8]) -> bool {
    ours.len() == theirs.len() && ours.iter().zip(theirs).fold(0, |all, (a, b)| all | (a ^ b)) == 0
}
