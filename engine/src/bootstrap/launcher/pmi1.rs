//! The PMI-1 wire protocol: lines of `key=value` on a socket that the process inherits.
//!
//! MPICH's mpiexec speaks it, and so does Slurm's `pmi2` plugin.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::process::{Command, Stdio};

use super::client::Client;
use super::mpi::{self, Mpi};
use crate::Rank;

/// Servers read lines of up to 1,024 bytes, whatever they allow for a value alone.
const LONGEST_LINE: usize = 1000;
const LONGEST_KEY: usize = 64;
const LONGEST_REPLY: u64 = 1 << 16;
const USE_CALLBACK: &str = "start the engine from an allgather over MPI (Engine::join)";

pub(super) struct Pmi1 {
    socket: File,
    rank: Rank,
    size: usize,
    is_hydra: bool,
    /// The name of the job's key-value store.
    store: String,
    /// The most bytes in one value, as two digits each.
    chunk: usize,
}

impl Pmi1 {
    pub(super) fn connect(
        descriptor: i32,
        rank: Rank,
        size: usize,
        is_hydra: bool,
    ) -> Result<Self, String> {
        match mpi::state() {
            Mpi::Finalized => {
                return Err("MPI_Finalize has closed the launcher's only channel; start the \
                            engine before it"
                    .into());
            }
            // Hydra answers a second greeting. Slurm leaves whoever sends it waiting.
            Mpi::Loaded | Mpi::Initialized if !is_hydra => {
                return Err(format!(
                    "this program has an MPI library, which needs the launcher's only PMI \
                     descriptor; {USE_CALLBACK}, or launch it with PMIx"
                ));
            }
            _ => {}
        }
        let socket = duplicate(descriptor).map_err(|error| {
            format!("PMI_FD is {descriptor}: {error}; a wrapper must leave that descriptor open")
        })?;
        let mut pmi = Self { socket, rank, size, is_hydra, store: String::new(), chunk: 0 };
        pmi.ask("init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        let limits = pmi.ask("get_maxes", "maxes")?;
        pmi.store = field(&pmi.ask("get_my_kvsname", "my_kvsname")?, "kvsname")?.into();
        let room = LONGEST_LINE
            .saturating_sub("cmd=put kvsname= key= value=".len() + pmi.store.len() + LONGEST_KEY);
        // The limit counts C's final zero.
        let limit = field(&limits, "vallen_max")?.parse::<usize>().unwrap_or(0).saturating_sub(1);
        pmi.chunk = limit.min(room) / 2;
        if pmi.chunk < size_of::<u32>() {
            return Err(format!("the launcher's values are too short: {limits}"));
        }
        Ok(pmi)
    }

    fn ask(&self, command: &str, expected: &str) -> Result<String, String> {
        let mut reply = String::new();
        // The launcher says nothing unasked, so the buffer takes nothing of MPI's.
        let mut reader = BufReader::new((&self.socket).take(LONGEST_REPLY));
        let read = self.send(command).and_then(|()| reader.read_line(&mut reply));
        if !read.is_ok_and(|length| length > 0) {
            return Err("the launcher's PMI channel is closed, as after MPI_Finalize or an \
                        earlier program of this rank"
                .into());
        }
        if field(&reply, "cmd")? != expected || field(&reply, "rc").is_ok_and(|code| code != "0") {
            let name = command.split(' ').next().unwrap_or_default();
            return Err(format!("the launcher answered PMI's {name} with {:?}", reply.trim()));
        }
        Ok(reply)
    }

    /// In one write: Slurm takes each read for a line.
    fn send(&self, command: &str) -> io::Result<()> {
        (&self.socket).write_all(format!("cmd={command}\n").as_bytes())
    }

    /// A rank's bytes follow their length, in as many values as they need.
    fn get(&self, key: &str, rank: Rank) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for part in 0.. {
            let get = format!("get kvsname={} key={key}-{rank}-{part}", self.store);
            let value = from_hex(field(&self.ask(&get, "get_result")?, "value")?);
            bytes.extend(value.ok_or_else(|| format!("rank {rank}'s PMI value is garbled"))?);
            if let Ok(whole) = borsh::from_slice(&bytes) {
                return Ok(whole);
            }
        }
        Err(format!("rank {rank}'s PMI value has no end"))
    }

    /// An abort kills every rank, so it should follow our exit, and `_exit` runs no handler. So a
    /// shell outlives us, with the socket, and sees its input close.
    fn abort_after_exit(&self, status: i32) -> io::Result<()> {
        let (input, our_life) = io::pipe()?;
        let grace = self.abort_delay().as_secs();
        // A set-uid program's caller must not choose what `sleep` is. The shell has a default.
        let path = std::env::var_os("PATH").filter(|_| !crate::process::is_privileged());
        Command::new("/bin/sh")
            .args(["-c", &format!("read _; sleep {grace}; echo cmd=abort exitcode={status}")])
            .env_clear()
            .envs(path.map(|path| ("PATH", path)))
            .stdin(input)
            .stdout(self.socket.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;
        let _ = our_life.into_raw_fd();
        Ok(())
    }
}

impl Client for Pmi1 {
    fn place(&self) -> (Rank, usize) {
        (self.rank, self.size)
    }

    fn kills_hide_status(&self) -> bool {
        !self.is_hydra
    }

    fn allgather(&self, key: &str, mine: &[u8]) -> Result<Vec<Vec<u8>>, String> {
        let Self { store, rank, .. } = self;
        for (part, bytes) in crate::oob::encode(&mine).chunks(self.chunk).enumerate() {
            let value: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            let put = format!("put kvsname={store} key={key}-{rank}-{part} value={value}");
            self.ask(&put, "put_result")?;
        }
        self.ask("barrier_in", "barrier_out")?;
        (0..self.size).map(|rank| self.get(key, rank)).collect()
    }

    fn finalize(&self) {
        // MPI says its own farewell, perhaps later than this, and would find the socket closed.
        if matches!(mpi::state(), Mpi::Absent | Mpi::Loaded) {
            let _ = self.ask("finalize", "finalize_ack");
        }
    }

    fn prepare_end(&self, status: i32, _: bool) -> bool {
        self.abort_after_exit(status).is_ok()
    }

    fn abort(&self, status: i32) {
        let _ = self.send(&format!("abort exitcode={status}"));
    }
}

/// A copy of our own, since MPI closes the original and its number is then used again.
#[allow(unsafe_code)]
fn duplicate(descriptor: i32) -> io::Result<File> {
    // SAFETY: the call takes any number, and on success returns a descriptor that nobody else owns.
    let copy = File::from(unsafe {
        match libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) {
            -1 => return Err(io::Error::last_os_error()),
            copy => OwnedFd::from_raw_fd(copy),
        }
    });
    let is_socket = copy.metadata()?.file_type().is_socket();
    is_socket.then_some(copy).ok_or_else(|| io::Error::other("not a socket"))
}

fn field<'a>(line: &'a str, name: &str) -> Result<&'a str, String> {
    let value = |pair: &'a str| pair.strip_prefix(name)?.strip_prefix('=');
    let found = line.split_whitespace().find_map(value);
    found.ok_or_else(|| format!("the launcher's answer {:?} has no {name}", line.trim()))
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let byte = |start| u8::from_str_radix(text.get(start..start + 2)?, 16).ok();
    (0..text.len().max(1)).step_by(2).map(byte).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::os::fd::AsRawFd;
    use std::os::unix::net::UnixStream;

    use super::*;

    /// A launcher of one rank, with values of up to 63 characters.
    fn serve(socket: &UnixStream) {
        let mut store = HashMap::new();
        for line in BufReader::new(socket).lines().map_while(Result::ok) {
            let get = |name| field(&line, name).unwrap().to_owned();
            let reply = match &*get("cmd") {
                "init" => "response_to_init rc=0".into(),
                "get_maxes" => "maxes kvsname_max=256 keylen_max=64 vallen_max=64".into(),
                "get_my_kvsname" => "my_kvsname kvsname=job".into(),
                "barrier_in" => "barrier_out".into(),
                "get" => format!("get_result rc=0 value={}", store[&get("key")]),
                _ => {
                    store.insert(get("key"), get("value"));
                    format!("put_result rc={}", get("value").len() / 64)
                }
            };
            writeln!(&*socket, "cmd={reply}").unwrap();
        }
    }

    #[test]
    fn long_values_are_split_to_the_launchers_limit() {
        let (ours, theirs) = UnixStream::pair().unwrap();
        std::thread::spawn(move || serve(&theirs));
        let pmi = Pmi1::connect(ours.as_raw_fd(), 0, 1, true).unwrap();
        for length in [0, 26, 27, 28, 58, 3000] {
            let bytes: Vec<_> = (0..length).map(|index| index as u8).collect();
            assert_eq!(pmi.allgather(&format!("key{length}"), &bytes), Ok(vec![bytes]));
        }
    }
}
