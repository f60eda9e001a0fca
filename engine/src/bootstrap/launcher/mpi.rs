//! Asks the host's MPI library, if there is one, how far it has got. It shares our launcher.
#![allow(unsafe_code)]

use std::ffi::c_int;

use libloading::os::unix::Library;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mpi {
    Absent,
    Loaded,
    Initialized,
    Finalized,
}

pub(super) fn state() -> Mpi {
    match (ask(b"MPI_Initialized\0"), ask(b"MPI_Finalized\0")) {
        (_, Some(true)) => Mpi::Finalized,
        (Some(true), _) => Mpi::Initialized,
        (Some(false), _) => Mpi::Loaded,
        (None, _) => Mpi::Absent,
    }
}

/// Open MPI 5 skips `PMIx_Init` if another has called it, and then fails for want of its own name.
/// Letting go of PMIx in between is no cure: `MPI_Init` then hangs now and again.
pub(super) fn must_reach_pmix_first() -> bool {
    // SAFETY: the symbol is only looked up. It came with version 5.
    let is_open_mpi_5 =
        unsafe { Library::this().get::<*const ()>(b"ompi_mpi_instance_init\0").is_ok() };
    is_open_mpi_5 && state() == Mpi::Loaded
}

fn ask(function: &[u8]) -> Option<bool> {
    let (program, mut flag) = (Library::this(), 0);
    // SAFETY: the MPI standard gives both functions this type, and allows them at any time and on
    // any thread.
    unsafe { program.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(function).ok()?(&mut flag) };
    Some(flag != 0)
}
