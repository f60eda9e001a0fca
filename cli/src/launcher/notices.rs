//! Hears from ranks that have called `end_job`.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use super::ranks::random_hex;

/// Each datagram is `TOKEN RANK STATUS`. A rank sends it before it tells the others, so it is here
/// before any exit that it causes.
pub struct Notices {
    socket: UnixDatagram,
    pub address: String,
    pub token: String,
}

impl Notices {
    pub fn listen() -> io::Result<Self> {
        let name = format!("tagwire-{}", random_hex()?);
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true)?;
        // Any local user can list socket names, so the token is drawn separately.
        Ok(Self { socket, address: format!("@{name}"), token: random_hex()? })
    }

    /// The ranks and statuses that have come since the last call.
    pub fn take(&self) -> Vec<(usize, i32)> {
        let mut buffer = [0; 128];
        let receive = || {
            let length = self.socket.recv(&mut buffer).ok()?;
            Some(self.parse(&buffer[..length]))
        };
        std::iter::from_fn(receive).take(super::MAX_RANKS).flatten().collect()
    }

    fn parse(&self, notice: &[u8]) -> Option<(usize, i32)> {
        let notice = str::from_utf8(notice).ok()?.strip_prefix(&self.token)?;
        let (rank, status) = notice.trim().split_once(' ')?;
        Some((rank.parse().ok()?, status.parse().ok()?))
    }
}
