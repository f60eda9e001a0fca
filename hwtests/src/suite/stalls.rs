//! A send queue that has missed its wake-up goes on by itself.

use std::mem::offset_of;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use tagwire::Compare;

use crate::case::{Case, Need};
use crate::job::{Job, Memory};
use crate::outcome::Outcome;
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![Case::new(a_lost_doorbell).ranks(2).needs(Need::Device).once()]
}

/// Leaves a request as soft-RoCE does when it loses a wake-up: posted, with no packet outstanding.
/// Its context is not even polled. On hardware, whose doorbell is no system call, nothing is lost.
fn a_lost_doorbell(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    job.context.connect(1)?;
    job.settle()?;
    if job.rank == 0 {
        let put = || {
            lose_doorbells();
            job.context.put(remotes[1].at(0), &1_u64.to_ne_bytes())
        };
        std::thread::scope(|scope| scope.spawn(put).join()).map_err(|_| "it panicked")??;
    } else {
        region.wait_until(0, Compare::Equal, 1, ())?;
    }
    job.gather(0)?;
    Ok(job.settle()?)
}

/// From now on this thread's writes of a doorbell's length do nothing, and seem to succeed.
#[allow(unsafe_code)]
fn lose_doorbells() {
    const DOORBELL: u32 = 32;
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0);
    let skip_unless = |value, steps| step(BPF_JMP | BPF_JEQ | BPF_K, value, steps);
    let mut filter = [
        load(offset_of!(seccomp_data, nr)),
        skip_unless(libc::SYS_write as u32, 3),
        load(offset_of!(seccomp_data, args) + 2 * 8),
        skip_unless(DOORBELL, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).expect("a thread may give up privileges");
    // SAFETY: the kernel copies the program, and `errno` is this thread's own.
    unsafe {
        let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program), 0);
        // The provider returns it after a short write.
        *libc::__errno_location() = 0;
    }
}
