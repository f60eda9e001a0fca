//! PMIx, through the site's libpmix. The types are those of `pmix_common.h` since version 2.
//!
//! The library counts its users, so MPI may start and finish beside us.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::client::{Client, GRACE};
use crate::Rank;

const SONAME: &str = "libpmix.so.2";
const ALL_RANKS: u32 = u32::MAX - 1;
const SCOPE_GLOBAL: u8 = 3;
const BOOL: u16 = 1;
const UINT32: u16 = 14;
const BYTE_OBJECT: u16 = 27;

type Status = c_int;

#[repr(C)]
#[derive(Clone, Copy)]
struct Proc {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    uint32: u32,
    bytes: Bytes,
    /// The largest member, `pmix_envar_t`.
    whole: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Bytes {
    start: *mut u8,
    length: usize,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<Value>() == 32 && size_of::<Info>() == 552);

struct Functions {
    init: unsafe extern "C" fn(*mut Proc, *mut Info, usize) -> Status,
    finalize: unsafe extern "C" fn(*const Info, usize) -> Status,
    abort: unsafe extern "C" fn(c_int, *const c_char, *mut Proc, usize) -> Status,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> Status,
    commit: unsafe extern "C" fn() -> Status,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> Status,
    get: unsafe extern "C" fn(
        *const Proc,
        *const c_char,
        *const Info,
        usize,
        *mut *mut Value,
    ) -> Status,
    describe: unsafe extern "C" fn(Status) -> *const c_char,
}

impl Functions {
    fn load(name: &str) -> Result<Self, libloading::Error> {
        // SAFETY: the library is the site's libpmix, whose functions have these types. It is never
        // unloaded. The plugins of older versions look for its symbols in the global scope.
        unsafe {
            let library = Box::leak(Box::new(Library::open(Some(name), RTLD_NOW | RTLD_GLOBAL)?));
            Ok(Self {
                init: *library.get(b"PMIx_Init\0")?,
                finalize: *library.get(b"PMIx_Finalize\0")?,
                abort: *library.get(b"PMIx_Abort\0")?,
                put: *library.get(b"PMIx_Put\0")?,
                commit: *library.get(b"PMIx_Commit\0")?,
                fence: *library.get(b"PMIx_Fence\0")?,
                get: *library.get(b"PMIx_Get\0")?,
                describe: *library.get(b"PMIx_Error_string\0")?,
            })
        }
    }
}

pub(super) struct Pmix {
    library: Functions,
    own: Proc,
    size: usize,
    is_slurm: bool,
}

impl Pmix {
    pub(super) fn connect(library: Option<&str>, is_slurm: bool) -> Result<Self, String> {
        if crate::process::is_privileged() {
            return Err("a set-uid program cannot use PMIx, whose library loads any plugins that \
                        the environment names; use srun --mpi=pmi2 or MPICH's mpiexec, or start \
                        the engine from an allgather"
                .into());
        }
        let library = Functions::load(library.unwrap_or(SONAME)).map_err(|error| {
            let otherwise = if is_slurm { ", or use srun --mpi=pmi2" } else { "" };
            format!(
                "the launcher speaks PMIx, but libpmix cannot be loaded ({error}); install it, or \
                 set TAGWIRE_PMIX_LIBRARY to the launcher's {SONAME}{otherwise}"
            )
        })?;
        let mut pmix =
            Self { library, own: Proc { namespace: [0; 256], rank: 0 }, size: 0, is_slurm };
        // SAFETY: it fills in `own`, and there are no options.
        let status = unsafe { (pmix.library.init)(&mut pmix.own, null_mut(), 0) };
        pmix.check("PMIx_Init", status).map_err(|error| {
            format!("{error}; if the launcher is running, set TAGWIRE_PMIX_LIBRARY to its {SONAME}")
        })?;
        let size = pmix.get(ALL_RANKS, c"pmix.job.size", UINT32)?;
        // SAFETY: `get` has checked the type.
        pmix.size = unsafe { size.uint32 } as usize;
        Ok(pmix)
    }

    fn check(&self, function: &str, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns a static string for any number.
        let text = unsafe { CStr::from_ptr((self.library.describe)(status)) };
        Err(format!("{function} failed: {}", text.to_string_lossy()))
    }

    /// What the data points to is the caller's to free.
    fn get(&self, rank: u32, key: &CStr, kind: u16) -> Result<Data, String> {
        let (owner, mut place) = (Proc { rank, ..self.own }, null_mut());
        // SAFETY: all pointers outlive the call, and there are no options.
        let status = unsafe { (self.library.get)(&owner, key.as_ptr(), null(), 0, &mut place) };
        self.check(&format!("PMIx_Get of {key:?}"), status)?;
        // SAFETY: on success the value is ours, and comes from `malloc`.
        let value = (!place.is_null()).then(|| unsafe {
            let value = place.read();
            libc::free(place.cast());
            value
        });
        let data = value.filter(|value| value.kind == kind).map(|value| value.data);
        data.ok_or_else(|| format!("PMIx's {key:?} has an unexpected type"))
    }

    fn get_bytes(&self, rank: u32, key: &CStr) -> Result<Vec<u8>, String> {
        let data = self.get(rank, key, BYTE_OBJECT)?;
        // SAFETY: `get` has checked the type. The bytes are ours, and come from `malloc`.
        unsafe {
            let Bytes { start, length } = data.bytes;
            let copy =
                (!start.is_null()).then(|| std::slice::from_raw_parts(start, length).to_vec());
            libc::free(start.cast());
            Ok(copy.unwrap_or_default())
        }
    }
}

impl Client for Pmix {
    fn place(&self) -> (Rank, usize) {
        (self.own.rank as Rank, self.size)
    }

    fn kills_hide_status(&self) -> bool {
        self.is_slurm
    }

    fn allgather(&self, key: &str, mine: &[u8]) -> Result<Vec<Vec<u8>>, String> {
        let key = CString::new(key).map_err(|error| error.to_string())?;
        let mut value = Value { kind: BYTE_OBJECT, data: Data { whole: [0; 3] } };
        value.data.bytes = Bytes { start: mine.as_ptr().cast_mut(), length: mine.len() };
        // The fence brings every rank's bytes to each node, so that the gets are local.
        let yes = Value { kind: BOOL, data: Data { flag: true } };
        let mut collect = Info { key: [0; 512], flags: 0, value: yes };
        collect.key[..12].copy_from_slice(b"pmix.collect");
        let all = Proc { rank: ALL_RANKS, ..self.own };
        // SAFETY: all pointers outlive the calls, and the put only copies the bytes.
        unsafe {
            self.check("PMIx_Put", (self.library.put)(SCOPE_GLOBAL, key.as_ptr(), &mut value))?;
            self.check("PMIx_Commit", (self.library.commit)())?;
            self.check("PMIx_Fence", (self.library.fence)(&all, 1, &collect, 1))?;
        }
        (0..self.size as u32).map(|rank| self.get_bytes(rank, &key)).collect()
    }

    fn finalize(&self) {
        // SAFETY: there are no options. The session calls this once.
        unsafe { (self.library.finalize)(null(), 0) };
    }

    fn prepare_end(&self, status: i32, is_first: bool) -> bool {
        if !is_first {
            // Now, since `_exit` may follow, and without a farewell it would count as a failure.
            self.finalize();
            if status != 0 && !self.is_slurm {
                // mpirun kills the job at the first such exit, and others may still be flushing.
                std::thread::sleep(GRACE / 2);
            }
        }
        !is_first
    }

    fn abort(&self, status: i32) {
        // Slurm takes an abort with 0 for no status, and reports our own SIGKILL. It also ends the
        // step when a rank exits with no farewell.
        if !(self.is_slurm && status == 0) {
            // SAFETY: the message is a C string, and no list of processes means all.
            unsafe {
                (self.library.abort)(status, c"a rank ended the job".as_ptr(), null_mut(), 0)
            };
        }
    }
}
