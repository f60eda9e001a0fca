//! Joining a job.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::net::IpAddr;

use tagwire::abi::{invalid, required, text, tw_error_t};
use tagwire::{Bootstrap, Engine, Error, Result, Settings};

use crate::arguments::{create, sized};

/// Gives every rank the `length` bytes of every rank, in rank order, as `MPI_Allgather` does, and
/// returns 0 on success. All ranks give the same length. The bytes hold the keys to the ranks'
/// sockets, so only members of the job may see them.
pub type tw_allgather_t = Option<
    extern "C" fn(mine: *const c_void, all: *mut c_void, length: usize, data: *mut c_void) -> c_int,
>;

/// A job that the host runtime has formed.
#[repr(C)]
pub struct tw_host_t {
    /// Its sizeof.
    pub size: usize,
    /// This process's rank.
    pub rank: usize,
    /// The number of ranks.
    pub ranks: usize,
    /// Called a few times, on the calling thread, and only during `tw_join`.
    pub allgather: tw_allgather_t,
    /// Its last argument.
    pub data: *mut c_void,
    /// An IP address of this node that the other nodes can reach, or null: the engine chooses.
    pub address: *const c_char,
}

/// Far more than a rank sends at start-up.
const LONGEST_PART: usize = 1 << 16;

struct Host<'a>(&'a tw_host_t, Option<IpAddr>);

impl Host<'_> {
    fn gather_equal(&self, mine: &[u8]) -> Result<Vec<u8>> {
        let (allgather, mut all) =
            (required(self.0.allgather, "allgather")?, vec![0; mine.len() * self.0.ranks]);
        match allgather(mine.as_ptr().cast(), all.as_mut_ptr().cast(), mine.len(), self.0.data) {
            0 => Ok(all),
            status => Err(Error::Bootstrap(format!("the host's allgather returned {status}"))),
        }
    }
}

impl Bootstrap for Host<'_> {
    fn rank(&self) -> usize {
        self.0.rank
    }

    #[expect(clippy::misnamed_getters, reason = "the struct's `size` is its sizeof")]
    fn size(&self) -> usize {
        self.0.ranks
    }

    fn home(&self) -> Option<IpAddr> {
        self.1
    }

    fn allgather(&mut self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        let lengths = self.gather_equal(&mine.len().to_le_bytes())?;
        let lengths = lengths.as_chunks().0.iter().map(|&length| usize::from_le_bytes(length));
        let longest = lengths.clone().fold(1, usize::max);
        // Allocating for a garbled length would abort the host.
        if longest > LONGEST_PART {
            return Err(Error::Bootstrap("the host's allgather returned garbled bytes".into()));
        }
        let mut padded = mine.to_vec();
        padded.resize(longest, 0);
        let all = self.gather_equal(&padded)?;
        Ok(all
            .chunks(padded.len())
            .zip(lengths)
            .map(|(bytes, length)| bytes[..length].to_vec())
            .collect())
    }
}

pub(crate) fn given_or_from_env(settings: Option<&Settings>) -> Result<Settings> {
    settings.cloned().map_or_else(Settings::from_env, Ok)
}

/// Joins the job of the launcher that started this process, or without one a job of one rank. Every
/// rank calls it. `settings` is optional: null reads them from the environment. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_start(
    settings: Option<&Settings>,
    engine: Option<&mut MaybeUninit<Option<Box<Engine>>>>,
) -> tw_error_t {
    create(engine, "engine", || Engine::start_with(given_or_from_env(settings)?))
}

/// As `tw_start`, for the job that `host` describes. A process may hold several engines.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_join(
    host: *const tw_host_t,
    settings: Option<&Settings>,
    engine: Option<&mut MaybeUninit<Option<Box<Engine>>>>,
) -> tw_error_t {
    create(engine, "engine", || {
        // SAFETY: the header's contract.
        let host = required(unsafe { sized(host, "host") }?, "host")?;
        // SAFETY: the header's contract.
        let address = (!host.address.is_null()).then(|| unsafe { text(host.address, "address") });
        let home = address.transpose()?.map(str::parse).transpose();
        let home = home.map_err(|_| invalid("address", "is not an IP address"))?;
        Engine::join(&mut Host(host, home), given_or_from_env(settings)?)
    })
}
