//! Tells `tagwire run` that this rank has ended the job.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use super::detect::variable;
use crate::Rank;

pub(super) struct Supervisor {
    socket: String,
    token: String,
    rank: Rank,
}

impl Supervisor {
    pub(super) fn from_env(rank: Rank) -> Option<Self> {
        let socket = variable("TAGWIRE_SUPERVISOR")?.strip_prefix('@')?.to_owned();
        Some(Self { socket, token: variable("TAGWIRE_TOKEN")?, rank })
    }

    pub(super) fn end_job(&self, status: i32) {
        // If it is gone, so is the job; if its queue is full, others have said the same.
        let _ = self.send(&format!("{} {} {status}", self.token, self.rank));
    }

    fn send(&self, notice: &str) -> io::Result<usize> {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(notice.as_bytes(), &SocketAddr::from_abstract_name(&self.socket)?)
    }
}
