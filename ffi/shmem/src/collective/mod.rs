//! Collectives, written once for teams and active sets.
//!
//! Members talk only to those at a distance that is a power of two, so each collective takes log n
//! steps. A little data travels through [mailboxes](mailbox). More is fetched by its receiver, once
//! its holder has said that it is ready. So no PE ever writes into another's `dest`.

mod alltoall;
mod broadcast;
mod collect;
mod mailbox;
mod reduce;

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

pub use mailbox::{Links, Mailboxes};

use crate::context::Ctx;
use crate::failure::Routine;
use crate::rma;
use crate::runtime::Runtime;
use crate::team::{Team, WORLD};

/// Up to this many bytes, copying through mailboxes beats the handshakes of a fetch.
const MOST_MAILED: usize = 16 * mailbox::PAYLOAD;

/// As `routines.c` describes one.
#[derive(Clone, Copy)]
#[repr(C)]
struct Members {
    team: usize,
    start: c_int,
    log_stride: c_int,
    size: c_int,
    is_active_set: bool,
}

/// The members of one collective call, numbered from 0.
pub struct Group<'a> {
    runtime: &'static Runtime,
    routine: Routine,
    /// Member i is at `pes[i << log_stride]`.
    pes: &'a [u32],
    log_stride: u32,
    size: usize,
    me: usize,
    links: &'a Links,
}

impl<'a> Group<'a> {
    #[inline]
    pub fn of_team(team: &'a Team, routine: Routine) -> Self {
        let (runtime, Team { pes, me, links, .. }) = (Runtime::get(routine), team);
        Self { runtime, routine, pes, log_stride: 0, size: pes.len(), me: *me, links }.entered()
    }

    #[inline]
    fn new(members: &Members, routine: Routine) -> Self {
        if !members.is_active_set {
            return Self::of_team(Team::get(members.team, routine), routine);
        }
        let (runtime, Members { start, log_stride, size, .. }) = (Runtime::get(routine), *members);
        let fail = |problem| -> ! {
            routine.fail(format_args!(
                "the active set of {size} PEs from {start} at a stride of 2^{log_stride} {problem}"
            ))
        };
        // The stride of a single PE does not matter.
        let (shift, size) = (if size == 1 { 0 } else { log_stride as u32 }, size as usize);
        let pes = Team::get(WORLD, routine).pes.get(start as usize..).unwrap_or_default();
        if !(1..=pes.len()).contains(&size) || shift >= 32 || (size - 1) << shift >= pes.len() {
            fail(format_args!("does not fit a job of {}", runtime.size));
        }
        let distance = runtime.me.wrapping_sub(start as usize);
        let me = distance >> shift;
        if me >= size || me << shift != distance {
            fail(format_args!("does not hold this PE"));
        }
        let links = runtime.mailboxes.links_of_active_sets();
        Self { runtime, routine, pes, log_stride: shift, size, me, links }.entered()
    }

    /// It catches a mistake where it can, and needs no atomic exchange for that.
    #[inline]
    fn entered(self) -> Self {
        if self.links.is_busy.load(Relaxed) {
            self.routine
                .fail("another thread is in a collective on this team, or on an active set");
        }
        self.links.is_busy.store(true, Relaxed);
        self
    }

    #[inline]
    fn rank(&self, member: usize) -> usize {
        self.pes[member << self.log_stride] as usize
    }

    /// The powers of two below the size.
    #[inline]
    fn distances(&self) -> impl DoubleEndedIterator<Item = usize> + Clone + use<> {
        (0..self.size.next_power_of_two().ilog2()).map(|round| 1 << round)
    }

    /// For a distance up to the size.
    #[inline]
    fn after(&self, member: usize, distance: usize) -> usize {
        let sum = member + distance;
        if sum >= self.size { sum - self.size } else { sum }
    }

    #[inline]
    fn before(&self, member: usize, distance: usize) -> usize {
        self.after(member, self.size - distance)
    }

    /// A dissemination barrier.
    #[inline]
    fn sync(&self) {
        for distance in self.distances() {
            self.knock(self.after(self.me, distance));
            self.await_knock(self.before(self.me, distance));
        }
    }

    /// Fills `into` from a symmetric address at a member, now or by the next quiet.
    fn fetch<const BLOCKS: bool>(&self, into: &mut [u8], source: usize, member: usize) {
        if !into.is_empty() {
            rma::get_from::<BLOCKS>(Ctx::DEFAULT, into, (source, self.rank(member)), self.routine);
        }
    }

    /// The program's `dest`, which others may fetch from at the same symmetric address.
    ///
    /// # Safety
    /// No other reference to these bytes is used meanwhile.
    unsafe fn dest<'b>(&self, start: *mut std::ffi::c_void, length: usize) -> &'b mut [u8] {
        self.runtime.memory.require(start.addr(), length, self.routine);
        // SAFETY: they are symmetric memory; the rest is the caller's promise.
        unsafe { rma::bytes_mut(start, length, self.routine) }
    }

    /// The team's last collective. It leaves the mailboxes as new.
    pub fn dissolve(self) {
        Ctx::DEFAULT.quiet(self.routine);
        self.sync();
        self.wipe();
    }
}

impl Drop for Group<'_> {
    #[inline]
    fn drop(&mut self) {
        self.links.is_busy.store(false, Relaxed);
    }
}

/// Copies the program's `source`, which may overlap `into`.
///
/// # Safety
/// `source` is valid for as many bytes.
unsafe fn copy_in(into: &mut [u8], source: *const std::ffi::c_void, routine: Routine) {
    if !into.is_empty() && into.as_ptr() != source.cast() {
        let source = rma::require_buffer(source, into.len(), routine);
        // SAFETY: the caller's promise.
        unsafe { into.as_mut_ptr().copy_from(source, into.len()) };
    }
}

pub fn barrier_all(routine: Routine) {
    Ctx::DEFAULT.quiet(routine);
    Group::of_team(Team::get(WORLD, routine), routine).sync();
}

#[unsafe(no_mangle)]
extern "C" fn tws_sync(members: &Members, quiets: bool, routine: Routine) -> c_int {
    if quiets {
        Ctx::DEFAULT.quiet(routine);
    }
    Group::new(members, routine).sync();
    0
}
