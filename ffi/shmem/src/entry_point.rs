//! The entry points that reach one symmetric address at one PE.
//!
//! Each has one body, which is compiled once for each link, since a function saves every register that
//! any of its branches needs. If that first attempt does nothing, a last copy makes the call in full.

use tagwire::abi::Binding;
use tagwire::{Atomic, Context, Operation, Place, Remote};

use crate::context::Entry;
use crate::failure::Routine;

/// Which copy of a body it is.
pub type Mode = u8;
pub const MAPPED: Mode = 0;
pub const DIRECT: Mode = 1;
pub const PORTABLE: Mode = 2;
pub const IN_FULL: Mode = 3;

/// That of the first attempt.
///
/// # Safety
/// As for [`Entry::context`].
#[inline(always)]
pub unsafe fn mode_for(entry: &Entry, remote: &Remote) -> Mode {
    // SAFETY: the caller's promise.
    match Binding::of(unsafe { entry.context() }).nic_mode() {
        _ if remote.is_mapped() => MAPPED,
        Binding::DIRECT => DIRECT,
        _ => PORTABLE,
    }
}

/// What a body works with. In a first attempt, a call that gives `None` has done nothing. In full, none does.
pub struct Via<'a, const MODE: Mode> {
    pub context: &'a mut Context,
    pub entry: &'a Entry,
    pub routine: Routine,
}

impl<'a, const MODE: Mode> Via<'a, MODE> {
    /// # Safety
    /// As for [`Entry::context`].
    #[inline(always)]
    pub unsafe fn new(entry: &'a Entry, routine: Routine) -> Self {
        // SAFETY: the caller's promise.
        Self { context: unsafe { entry.context() }, entry, routine }
    }

    /// Ends the job, with the cause that `fail` gives. A first attempt leaves that to the full call.
    #[inline(always)]
    pub fn require<T>(&self, value: Option<T>, fail: impl FnOnce(Routine) -> T) -> Option<T> {
        if MODE != IN_FULL { value } else { Some(value.unwrap_or_else(|| fail(self.routine))) }
    }

    #[inline(always)]
    pub fn post(self, operation: impl Operation) -> Option<()> {
        match MODE {
            MAPPED => Binding::of(self.context).post_mapped(operation).map(drop),
            DIRECT => Binding::of(self.context).post_by_nic::<{ Binding::DIRECT }>(operation),
            PORTABLE => Binding::of(self.context).post_by_nic::<{ Binding::PORTABLE }>(operation),
            _ => self.routine.check(Binding::of(self.context).post(operation, true).map(Some)),
        }
    }

    #[inline(always)]
    pub fn get(self, from: Place<'_>, into: &mut [u8]) -> Option<()> {
        match MODE {
            MAPPED => Binding::of(self.context).get_mapped(from, into),
            DIRECT | PORTABLE => None,
            _ => self.routine.check(self.context.get(from, into).map(Some)),
        }
    }

    /// Returns the word's old bits.
    #[inline(always)]
    pub fn fetch(self, atomic: Atomic<'_>) -> Option<u64> {
        match MODE {
            MAPPED => Binding::of(self.context).post_mapped(atomic),
            DIRECT | PORTABLE => None,
            _ => Some(self.routine.check(Binding::of(self.context).fetch(atomic))),
        }
    }
}

/// `$body` gets a [`Via`], the place of `$address` at the PE, and the arguments that it lists. If that
/// address is not symmetric or there is no such PE, `$otherwise` gets the route instead.
macro_rules! entry_point {
    (
        $name:expr,
        fn($($argument:ident: $type:ty),* $(,)?) -> $result:ty,
        at($address:expr, $pe:ident, $routine:ident, $ctx:ident),
        |$via:ident, $place:ident $(, $used:ident: $used_type:ty)*| $body:expr,
        |$route:ident| $otherwise:expr $(,)?
    ) => {
        #[allow(unused_variables, reason = "not every atomic has both operands")]
        #[allow(clippy::too_many_arguments, reason = "they are those of the routine")]
        const _: () = {
            use tagwire::{Place, Remote};
            use $crate::context::Entry;
            use $crate::entry_point::{DIRECT, IN_FULL, MAPPED, Mode, PORTABLE, Via, mode_for};

            #[unsafe(export_name = $name)]
            unsafe extern "C" fn entry_point($($argument: $type),*) -> $result {
                // SAFETY: the entry needs no lock, and the others have the same contract.
                unsafe {
                    let usual = $ctx.unshared().and_then(|entry| Some((entry, entry.route.usual_place($address, $pe)?)));
                    let Some((entry, place)) = usual else { return unusual($($argument),*) };
                    by_link(entry, place $(, $used)*, $routine)
                }
            }

            /// For a context with a lock, and for other addresses.
            #[inline(never)]
            unsafe extern "C" fn unusual($($argument: $type),*) -> $result {
                $ctx.with_entry($routine, |entry| match (&entry.route, entry.route.try_place($address, $pe)) {
                    // SAFETY: it is our turn, and the other has the same contract.
                    (_, Some(place)) => unsafe {
                        by_link(entry, place $(, $used)*, $routine)
                    },
                    ($route, None) => $otherwise,
                })
            }

            #[inline(always)]
            unsafe fn by_link(entry: &Entry, place: Place<'static> $(, $used: $used_type)*, routine: Routine) -> $result {
                let (remote, offset) = (place.remote(), place.offset());
                // SAFETY: they have the same contract.
                unsafe {
                    match mode_for(entry, remote) {
                        MAPPED => attempt::<MAPPED>(entry $(, $used)*, remote, routine, offset),
                        DIRECT => attempt::<DIRECT>(entry $(, $used)*, remote, routine, offset),
                        _ => attempt::<PORTABLE>(entry $(, $used)*, remote, routine, offset),
                    }
                }
            }

            /// In this order, most arguments are still in the registers in which they came.
            #[inline(never)]
            unsafe extern "C" fn attempt<const MODE: Mode>(
                entry: &Entry $(, $used: $used_type)*, remote: &'static Remote, routine: Routine, offset: usize,
            ) -> $result {
                // SAFETY: they have the same contract.
                unsafe {
                    match body::<MODE>(Via::new(entry, routine), remote.at(offset) $(, $used)*) {
                        Some(result) => result,
                        None => in_full(entry $(, $used)*, remote, routine, offset),
                    }
                }
            }

            #[inline(never)]
            unsafe extern "C" fn in_full(
                entry: &Entry $(, $used: $used_type)*, remote: &'static Remote, routine: Routine, offset: usize,
            ) -> $result {
                // SAFETY: it has the same contract.
                unsafe { body::<IN_FULL>(Via::new(entry, routine), remote.at(offset) $(, $used)*).unwrap_or_default() }
            }

            #[inline(always)]
            unsafe fn body<const MODE: Mode>($via: Via<'_, MODE>, $place: Place<'static> $(, $used: $used_type)*) -> Option<$result> {
                $body
            }
        };
    };
}
pub(crate) use entry_point;
