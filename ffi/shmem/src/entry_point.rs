//! The entry points that reach one symmetric address at one PE.
//!
//! Each has one body, which is compiled twice. Loads and stores need no stack frame, and a function has
//! one on all its paths or on none. So the entry point has only those, and jumps to the other copy.

use tagwire::abi::Binding;
use tagwire::{Atomic, Context, Operation, Place};

use crate::context::Entry;
use crate::failure::Routine;

/// What a body works with. With `MAPPED`, each call does nothing and gives `None` unless it is only
/// loads and stores. Without, none gives `None`.
pub struct Via<'a, const MAPPED: bool> {
    pub context: &'a mut Context,
    pub entry: &'a Entry,
    pub routine: Routine,
}

impl<'a, const MAPPED: bool> Via<'a, MAPPED> {
    /// # Safety
    /// As for [`Entry::context`].
    #[inline(always)]
    pub unsafe fn new(entry: &'a Entry, routine: Routine) -> Self {
        // SAFETY: the caller's promise.
        Self { context: unsafe { entry.context() }, entry, routine }
    }

    /// Ends the job, with the cause that `fail` gives. The mapped copy leaves that to the other.
    #[inline(always)]
    pub fn require<T>(&self, value: Option<T>, fail: impl FnOnce(Routine) -> T) -> Option<T> {
        if MAPPED { value } else { Some(value.unwrap_or_else(|| fail(self.routine))) }
    }

    #[inline(always)]
    pub fn post(self, operation: impl Operation) -> Option<()> {
        match MAPPED {
            true => Binding::of(self.context).post_mapped(operation).map(drop),
            false => self.routine.check(self.context.post(operation).map(Some)),
        }
    }

    #[inline(always)]
    pub fn get(self, from: Place<'_>, into: &mut [u8]) -> Option<()> {
        match MAPPED {
            true => Binding::of(self.context).get_mapped(from, into),
            false => self.routine.check(self.context.get(from, into).map(Some)),
        }
    }

    /// Returns the word's old bits.
    #[inline(always)]
    pub fn fetch(self, atomic: Atomic<'_>) -> Option<u64> {
        match MAPPED {
            true => Binding::of(self.context).post_mapped(atomic),
            false => Some(self.routine.check(Binding::of(self.context).fetch(atomic))),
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
        const _: () = {
            use tagwire::{Place, Remote};
            use $crate::context::Entry;
            use $crate::entry_point::Via;

            #[unsafe(export_name = $name)]
            unsafe extern "C" fn entry_point($($argument: $type),*) -> $result {
                // SAFETY: the entry needs no lock, and the others have the same contract.
                unsafe {
                    let usual = $ctx.unshared().and_then(|entry| Some((entry, entry.route.usual_place($address, $pe)?)));
                    let Some((entry, place)) = usual else { return unusual($($argument),*) };
                    if place.remote().is_mapped() && let Some(result) = body::<true>(Via::new(entry, $routine), place $(, $used)*) {
                        return result;
                    }
                    any_link(entry, place.remote(), place.offset(), $routine $(, $used)*)
                }
            }

            /// For a context with a lock, and for other addresses.
            #[inline(never)]
            unsafe extern "C" fn unusual($($argument: $type),*) -> $result {
                $ctx.with_entry($routine, |entry| match (&entry.route, entry.route.try_place($address, $pe)) {
                    // SAFETY: it is our turn, and the other has the same contract.
                    (_, Some(place)) => unsafe { any_link(entry, place.remote(), place.offset(), $routine $(, $used)*) },
                    ($route, None) => $otherwise,
                })
            }

            #[inline(never)]
            unsafe extern "C" fn any_link(entry: &Entry, remote: &'static Remote, offset: usize, routine: Routine $(, $used: $used_type)*) -> $result {
                // SAFETY: it has the same contract.
                unsafe { body::<false>(Via::new(entry, routine), remote.at(offset) $(, $used)*).unwrap_or_default() }
            }

            #[inline(always)]
            unsafe fn body<const MAPPED: bool>($via: Via<'_, MAPPED>, $place: Place<'static> $(, $used: $used_type)*) -> Option<$result> {
                $body
            }
        };
    };
}
pub(crate) use entry_point;
