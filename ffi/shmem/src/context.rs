//! Contexts: an engine's context, and the PE numbers of its team.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_long, c_void};
use std::sync::Mutex;

use tagwire::{Context, Place};

use crate::failure::Routine;
use crate::handles::{INVALID, Table};
use crate::memory::Route;
use crate::runtime::{Runtime, locked};
use crate::team::{self, Team};

const MAX_CONTEXTS: usize = 4096;
const SERIALIZED_OR_PRIVATE: c_long = 1 | 2;

static CONTEXTS: Table<Entry, MAX_CONTEXTS> = Table::new();
static SPARE: Mutex<Vec<Context>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ctx(usize);

/// It is marked in the table if several threads may use it at once, and so must take the lock.
struct Entry {
    lock: Mutex<()>,
    context: UnsafeCell<Context>,
    route: Route,
    team: usize,
}

// SAFETY: the context is used under the lock, or by one thread at a time as the program promised.
unsafe impl Sync for Entry {}

/// Defines an entry point that first tries `$quick`, and leaves all else to a twin with the same
/// arguments. That call is a jump, so the usual case pays for none of the twin's stack frame.
macro_rules! entry_point {
($name:expr, fn($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?, $quick:expr, $general:expr) => {
#[allow(unused_variables, reason = "not every atomic has both operands")]
const _: () = {
#[unsafe(export_name = $name)]
unsafe extern "C" fn quick($($argument: $type),*) $(-> $result)? {
match $quick {
Some(done) => done,
// SAFETY: it has the same contract.
None => unsafe { general($($argument),*) },
}
}

#[inline(never)]
unsafe extern "C" fn general($($argument: $type),*) $(-> $result)? {
$general
}
};
};
}
pub(crate) use entry_point;

impl Ctx {
    pub const DEFAULT: Self = Self(1);

    /// Runs `work` if the context needs no lock, and the address is in one of the usual segments.
    #[inline(always)]
    pub fn at_once<T>(
        self,
        address: *const c_void,
        pe: c_int,
        work: impl FnOnce(&mut Context, Place<'static>, &Route) -> Option<T>,
    ) -> Option<T> {
        // SAFETY: a program may not use a context while it destroys it.
        let Entry { context, route, .. } = unsafe { CONTEXTS.get_unmarked(self.0) }?;
        // SAFETY: one thread at a time uses it.
        work(unsafe { &mut *context.get() }, route.usual_place(address, pe)?, route)
    }

    /// Runs `work` with the context to itself.
    #[inline(always)]
    pub fn with<T>(self, routine: Routine, work: impl FnOnce(&mut Context, &Route) -> T) -> T {
        // SAFETY: a program may not use a context while it destroys it.
        let unshared = unsafe { CONTEXTS.get_unmarked(self.0) };
        let entry = unshared.unwrap_or_else(|| self.entry(routine));
        let _turn = unshared.is_none().then(|| locked(&entry.lock));
        // SAFETY: we hold the lock, or one thread at a time uses it. `work` never gets here again.
        work(unsafe { &mut *entry.context.get() }, &entry.route)
    }

    fn entry(self, routine: Routine) -> &'static Entry {
        // SAFETY: a program may not use a context while it destroys it.
        unsafe { CONTEXTS.get(self.0) }.unwrap_or_else(|| {
            Runtime::get(routine);
            routine.fail(match self.0 {
                INVALID => "the context is SHMEM_CTX_INVALID",
                _ => "the context has been freed, or was never created",
            })
        })
    }

    #[inline]
    pub fn quiet(self, routine: Routine) {
        self.with(routine, |context, _| routine.check(context.flush()));
    }
}

fn create(handle: usize, options: c_long, routine: Routine) -> Result<Ctx, String> {
    let (runtime, team) = (Runtime::get(routine), Team::get(handle, routine));
    let too_many = || format!("a PE can have at most {} contexts", MAX_CONTEXTS - 1);
    let claim = CONTEXTS.claim(0..MAX_CONTEXTS).ok_or_else(too_many)?;
    let context = runtime.new_context(routine).map_err(|error| error.to_string())?;
    Ok(Ctx(claim.fill_marked(
        Entry {
            lock: Mutex::default(),
            context: context.into(),
            route: team.route.clone(),
            team: handle,
        },
        runtime.has_threads && options & SERIALIZED_OR_PRIVATE == 0,
    )))
}

pub fn create_default(routine: Routine) {
    CONTEXTS.start_over();
    create(team::WORLD, 0, routine).unwrap_or_else(|cause| routine.fail(cause));
}

fn destroy(ctx: Ctx, routine: Routine) {
    ctx.quiet(routine);
    // SAFETY: a program may not use a context while it destroys it.
    drop(unsafe { CONTEXTS.remove(ctx.0) });
}

/// For calls that may wait for another thread of this PE.
pub fn with_spare<T>(routine: Routine, work: impl FnOnce(&mut Context) -> T) -> T {
    let spare = locked(&SPARE).pop();
    let mut context =
        spare.unwrap_or_else(|| routine.check(Runtime::get(routine).new_context(routine)));
    let outcome = work(&mut context);
    locked(&SPARE).push(context);
    outcome
}

pub fn destroy_all(routine: Routine) {
    locked(&SPARE).clear();
    CONTEXTS.handles().into_iter().for_each(|handle| destroy(Ctx(handle), routine));
}

pub fn destroy_those_of(team: usize, routine: Routine) {
    // SAFETY: a context that another thread is destroying is of another team, and only that is read.
    let is_its = |&handle: &usize| unsafe { CONTEXTS.get(handle) }.is_some_and(|e| e.team == team);
    CONTEXTS.handles().into_iter().filter(is_its).for_each(|handle| destroy(Ctx(handle), routine));
}

#[unsafe(no_mangle)]
extern "C" fn tws_ctx_create(
    team: usize,
    options: c_long,
    ctx: Option<&mut Ctx>,
    routine: Routine,
) -> c_int {
    let ctx = ctx.unwrap_or_else(|| routine.fail("the pointer to the new context is null"));
    let created = match team {
        INVALID => Err("the team is SHMEM_TEAM_INVALID".into()),
        _ => create(team, options, routine),
    };
    let created = created.inspect_err(|cause| Runtime::get(routine).debug(routine, cause));
    *ctx = created.unwrap_or(Ctx(INVALID));
    (ctx.0 == INVALID).into()
}

#[unsafe(no_mangle)]
extern "C" fn tws_ctx_destroy(ctx: Ctx, routine: Routine) {
    match ctx {
        Ctx(INVALID) => {}
        Ctx::DEFAULT => routine.fail("the default context cannot be destroyed"),
        _ => destroy(ctx, routine),
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_ctx_get_team(ctx: Ctx, team: Option<&mut usize>, routine: Routine) -> c_int {
    let team = team.unwrap_or_else(|| routine.fail("the pointer to the team is null"));
    *team = if ctx.0 == INVALID { INVALID } else { ctx.entry(routine).team };
    (*team == INVALID).into()
}

#[unsafe(no_mangle)]
extern "C" fn tws_fence(routine: Routine, ctx: Ctx) {
    if ctx.0 != INVALID {
        ctx.with(routine, |context, _| routine.check(context.fence()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_quiet(routine: Routine, ctx: Ctx) {
    if ctx.0 != INVALID {
        ctx.quiet(routine);
    }
}
